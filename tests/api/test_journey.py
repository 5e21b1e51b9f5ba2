import gzip

import numpy as np
import pytest

ROW = {
    "island": "Biscoe",
    "bill_length_mm": 46.1,
    "bill_depth_mm": 13.2,
    "flipper_length_mm": 211,
    "body_mass_g": 4500,
    "sex": "female",
    "year": 2007,
}
TINY = {
    "dataset": {"rows": [[0], [1], [5], [6]], "labels": [10, 10, 2, 2]},
    "strategy": "softmax",
    "validation": "none",
}


def predict(server, **request):
    reply = server.client.post("/predict", json=request)
    assert reply.status_code == 200, reply.text
    return reply.json()


def test_raw_gzipped_and_multipart_uploads_agree(server, penguins, penguins_csv):
    stored = server.client.get(f"/datasets/{penguins}").json()
    assert stored["rows"] == 344
    for body in (penguins_csv, gzip.compress(penguins_csv), iter([penguins_csv[:99], penguins_csv[99:]])):
        reply = server.client.post("/datasets", content=body)
        assert (reply.status_code, reply.json()["columns"]) == (201, stored["columns"])


def test_the_file_name_gives_the_format_and_never_a_path(server):
    dataset = server.upload(b'[{"a": 1}, {"a": 2}]', filename="../x.json")
    assert server.client.get(f"/datasets/{dataset}").json()["rows"] == 2
    assert not list(server.data_dir.parent.rglob("x.json"))


@pytest.mark.parametrize("strategy", ["auto", "softmax", "one_vs_rest", "one_vs_one"])
def test_train_report_and_predict(server, penguins, strategy):
    model = server.train(dataset=penguins, target="species", strategy=strategy)
    metrics = server.client.get(f"/models/{model}/metrics").json()
    assert metrics["accuracy"] > 0.95
    reply = predict(server, model=model, rows=[ROW], scores=True)
    assert (reply["model_id"], reply["labels"]) == (model, ["Gentoo"])
    assert np.argmax(reply["probabilities"]) == np.argmax(reply["scores"]) == reply["classes"].index("Gentoo")
    assert len(server.client.get(f"/models/{model}/parameters").json()["intercepts"]) == 3


def test_rows_dataset_and_file_get_the_same_answer(server, penguin_model, penguins, penguins_csv):
    stored = predict(server, model=penguin_model, dataset=penguins)
    raw = server.client.post("/predict", params={"model": penguin_model}, content=penguins_csv)
    form = server.client.post("/predict", params={"model": penguin_model}, files={"file": penguins_csv})
    assert raw.json()["probabilities"] == form.json()["probabilities"] == stored["probabilities"]
    for count in (1, 1000):
        rows = predict(server, model=penguin_model, rows=[ROW] * count)
        np.testing.assert_allclose(rows["probabilities"], [stored["probabilities"][152]] * count, atol=1e-5)


def test_evaluate_counts_what_predict_answers(server, penguin_model, penguins, penguins_csv):
    truth = [line.split(",")[0] for line in penguins_csv.decode().splitlines()[1:]]
    labels = predict(server, model=penguin_model, dataset=penguins)["labels"]
    report = server.client.post(f"/models/{penguin_model}/evaluate", json={"dataset": penguins}).json()
    assert report["correct"] == np.sum(np.array(truth) == labels)
    assert report["rows_seen_in_training"] == 344


def test_the_resolved_spec_trains_the_same_model(server, penguin_model):
    again = server.train(**server.client.get(f"/models/{penguin_model}").json()["spec"])
    first, second = (predict(server, model=model, rows=[ROW]) for model in (penguin_model, again))
    np.testing.assert_allclose(first["probabilities"], second["probabilities"], atol=1e-4)


def test_a_name_means_its_newest_version_and_versions_are_never_reused(server):
    def meaning(reference):
        return predict(server, model=reference, rows=[[0]])["model_id"]

    first = server.train(**TINY, name="tiny")
    assert meaning("tiny") == first
    second = server.train(**TINY, name="tiny")
    assert (meaning("tiny"), meaning("tiny@1"), meaning("tiny@2")) == (second, first, second)
    assert server.client.delete("/models/tiny@2").status_code == 204
    assert meaning("tiny") == first
    assert server.client.post("/predict", json={"model": second, "rows": [[0]]}).status_code == 404
    server.train(**TINY, name="tiny")
    assert [model["version"] for model in server.client.get("/models?name=tiny").json()["items"]] == [3, 1]


def test_an_idempotency_key_gives_the_first_job_even_after_its_dataset_is_gone(server, penguins_csv):
    def post(request):
        return server.client.post("/train?wait=60", json=request, headers={"Idempotency-Key": "once"})

    request = {"dataset": server.upload(penguins_csv), "target": "species"}
    first = post(request).json()
    server.client.delete(f"/datasets/{request['dataset']}")
    assert post(dict(reversed(request.items()))).json() == first
    assert post(request | {"seed": 1}).status_code == post(TINY).status_code == 409
    assert predict(server, model=first["model_id"], rows=[ROW])["labels"] == ["Gentoo"]
    assert server.client.post(f"/jobs/{first['job_id']}/cancel").json()["code"] == "job_ended"


@pytest.mark.parametrize("path", ["/datasets", "/jobs", "/models"])
def test_pages_add_up_to_the_whole_list(server, path):
    for _ in range(3):
        server.train(dataset=server.upload(b"x,y\n0,a\n1,a\n5,b\n6,b\n"), target="y")
    pages = [server.client.get(path, params={"limit": 2}).json()]
    while pages[-1]["next"]:
        pages.append(server.client.get(path, params={"limit": 2, "cursor": pages[-1]["next"]}).json())
    assert len(pages) > 1
    whole = server.client.get(path, params={"limit": 1000}).json()["items"]
    assert [item for page in pages for item in page["items"]] == whole
