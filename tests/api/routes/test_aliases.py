from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.server import TINY


def meant_by(server, reference):
    reply = server.client.post("/predict", json={"model": reference, "rows": [[1]]})
    return reply.json().get("model_id") or reply.json()["code"]


def test_an_alias_moves_and_guards_its_model(server):
    first, second = (server.train(**TINY, name="aliased") for _ in range(2))
    assert meant_by(server, "aliased") == second
    assert server.client.put("/models/aliased@1/aliases/production").json()["previous"] is None
    assert meant_by(server, "aliased") == meant_by(server, "aliased@production") == first
    assert server.client.get(f"/models/{first}").json()["aliases"] == ["production"]
    assert server.client.delete(f"/models/{first}").json()["code"] == "model_has_alias"
    assert server.client.put(f"/models/{second}/aliases/production").json()["previous"] == first
    assert server.client.delete(f"/models/{first}").status_code == 204
    assert server.client.delete("/models/aliased/aliases/production").json()["previous"] == second
    assert meant_by(server, "aliased@production") == "model_not_found"
    assert server.client.delete("/models/aliased/aliases/production").json()["code"] == "alias_not_found"


@pytest.mark.parametrize(
    ("name", "alias", "code"), [("a", "3", "invalid_alias"), (None, "best", "model_has_no_name")]
)
def test_bad_aliases_are_refused(server, name, alias, code):
    assert (
        server.client.put(f"/models/{server.train(**TINY, name=name)}/aliases/{alias}").json()["code"] == code
    )


def test_no_prediction_falls_between_two_models_of_an_alias(server):
    models = [server.train(**TINY, name="busy") for _ in range(2)]
    server.client.put(f"/models/{models[0]}/aliases/live")
    with ThreadPoolExecutor(3) as threads:
        seen = threads.map(lambda _: meant_by(server, "busy@live"), range(300))
        for model in models * 15:
            server.client.put(f"/models/{model}/aliases/live")
            assert meant_by(server, "busy@live") == model
        assert set(seen) <= set(models)
