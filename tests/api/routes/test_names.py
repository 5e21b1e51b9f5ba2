"""A name keeps its target."""

import sqlite3
from contextlib import closing

from tests.server import TINY

REFUSED = (409, "name_has_other_target")


def train(server, name, labels=None, **fields):
    request = TINY | {"name": name, **fields}
    if labels:
        request["dataset"] = {"rows": [[number] for number in range(len(labels))], "labels": labels}
    reply = server.client.post("/train?wait=60", json=request)
    return reply.status_code, reply.json().get("code")


def test_another_column_is_refused_before_training(server, penguins):
    first = server.train(dataset=penguins, target="species", strategy="softmax", name="kept")
    reply = server.client.post("/train", json={"dataset": penguins, "target": "sex", "name": "kept"})
    assert (reply.status_code, reply.json()["code"]) == REFUSED
    assert server.client.get("/models/kept").json()["id"] == first


def test_another_column_with_the_same_classes_is_refused(server):
    dataset = server.upload(b"x,churn,fraud\n1,0,1\n2,0,0\n3,1,1\n4,1,0\n")
    assert train(server, "binary", dataset=dataset, target="churn")[0] == 200
    assert train(server, "binary", dataset=dataset, target="fraud") == REFUSED


def test_classes_may_change_but_not_all_at_once(server):
    for labels in ([0, 0, 1, 1], [0, 0, 1, 1, 2, 2], ["0", "0", "1", "1", "other", "other"], [0, 0, 1, 1]):
        assert train(server, "growing", labels)[0] == 200
    assert train(server, "growing", ["male", "male", "female", "female"]) == REFUSED


def test_an_import_keeps_the_target(server, penguin_model):
    file = server.client.get(f"/models/{penguin_model}/export").content
    only = server.train(**TINY, name="taken")
    reply = server.client.post("/models/import?name=taken", content=file)
    assert (reply.status_code, reply.json()["code"]) == REFUSED
    server.client.delete(f"/models/{only}")
    for version in (2, 3):
        assert server.client.post("/models/import?name=taken", content=file).json()["version"] == version
    assert train(server, "taken") == REFUSED


def test_one_of_two_rival_jobs_gets_the_name(server):
    name = "raced"
    rivals = [TINY, TINY | {"dataset": TINY["dataset"] | {"labels": list("ccdd")}}]
    first, second = (server.client.post("/train", json=each | {"name": name}).json() for each in rivals)
    if "code" not in second:  # Else the first had already finished.
        second = server.client.get(f"/jobs/{second['job_id']}?wait=60").json()["error"]
    assert (second["status"], second["code"]) == REFUSED
    assert server.client.get(f"/models/{name}").json()["id"] == first["model_id"]


def test_a_record_without_its_target_is_judged_by_its_file(server):
    server.train(**TINY, name="older")
    with closing(sqlite3.connect(server.data_dir / "manyway.db")) as database, database:
        database.execute("UPDATE models SET summary = json_remove(summary, '$.target') WHERE name = 'older'")
    assert train(server, "older", [0, 0, 1, 1]) == REFUSED
    assert train(server, "older")[0] == 200
