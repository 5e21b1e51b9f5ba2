import gzip

import pytest

DEEP = "[" * 1000 + "]" * 1000


def assert_problem(reply, status, mention):
    assert reply.headers["content-type"] == "application/problem+json"
    problem = reply.json()
    assert reply.status_code == problem["status"] == status, problem
    assert problem["code"] and problem["title"]
    assert mention in problem["detail"]


@pytest.mark.parametrize(
    ("method", "path", "status", "mention"),
    [
        ("GET", "/nowhere", 404, "/nowhere"),
        ("GET", "/predict", 405, "GET"),
        ("GET", "/datasets/ds_%00", 404, "no dataset"),
        ("DELETE", "/datasets/%ED%A0%80", 404, "no dataset"),
        ("GET", "/jobs/%00?wait=5", 404, "no job"),
        ("POST", "/jobs/x/cancel", 404, "no job"),
        ("GET", "/jobs/x?wait=nan", 422, "wait"),
        ("GET", "/models/a@" + "9" * 30, 404, "no model"),
        ("GET", "/models/a%00/metrics", 404, "no model"),
        ("GET", "/models?cursor=" + "9" * 30, 422, "cursor"),
        ("GET", "/models?limit=0", 422, "limit"),
        ("POST", "/datasets?fromat=csv", 422, "fromat"),
        ("POST", "/predict?scores=true", 422, "model"),
    ],
)
def test_bad_addresses(server, method, path, status, mention):
    assert_problem(server.client.request(method, path), status, mention)


@pytest.mark.parametrize(
    ("fields", "mention"),
    [
        ('"strategy": {"type": "softmax", "C": NaN}', "'C'"),
        ('"strategy": {"type": "softmax", "C": 1e999}', "'C'"),
        ('"strategy": {"type": "softmax", "C": -1}', ".C"),
        ('"strategy": "magic"', "one_vs_rest"),
        ('"strategy": {"type": []}', "strategy"),
        ('"stratgy": "softmax"', "stratgy"),
        ('"target": "specie"', "specie"),
        ('"target": "\\ud800"', "target"),
        ('"target": "a\\u0000"', "column"),
        ('"name": "mdl_1"', "name"),
        ('"name": "a@1"', "name"),
        ('"dataset": {"rows": [1, 2], "labels": [1, 2]}', "rows.0"),
        ('"dataset": {"labels": [1, 2]}', "rows"),
        pytest.param(f'"seed": {DEEP}', "nested", id="deep field"),
        pytest.param(f'"strategy": {{"type": {DEEP}}}', "nested", id="deep tag"),
        pytest.param(f'"dataset": {{"rows": [{DEEP}, [1]], "labels": [1, 2]}}', "", id="deep cell"),
        pytest.param(f'"dataset": {{"rows": [[0], [1]], "labels": [{DEEP}, 2]}}', "", id="deep label"),
    ],
)
def test_bad_training_requests(server, penguins, fields, mention):
    body = f'{{"dataset": "{penguins}", "target": "species", {fields}}}'
    assert_problem(server.client.post("/train", content=body), 422, mention)


@pytest.mark.parametrize("path", ["/train", "/predict", "/models/any/evaluate"])
@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff", pytest.param(b"[" * 100_000, id="deep")])
def test_malformed_json(server, path, body):
    assert_problem(server.client.post(path, content=body), 422, "JSON")


@pytest.mark.parametrize(
    ("fields", "mention"),
    [
        ('"scores": true', "rows and dataset"),
        ('"rows": [], "dataset": "x"', "rows and dataset"),
        ('"rows": [{"island": "Dream"}]', "bill_length_mm"),
        ('"rows": {"island": "Dream"}', "rows"),
        ('"rows": [[1]], "top_k": 0', "top_k"),
        pytest.param(f'"rows": [["Dream", {DEEP}, 1, 1, 1, "male", 2007]]', "", id="deep cell"),
    ],
)
def test_bad_prediction_requests(server, penguin_model, fields, mention):
    body = f'{{"model": "{penguin_model}", {fields}}}'
    assert_problem(server.client.post("/predict", content=body), 422, mention)


@pytest.mark.parametrize("path", ["/datasets", "/train", "/predict", "/predict?model=any"])
def test_a_body_past_the_limit_leaves_nothing(server, path):
    chunks = [b"1,2\n" * 2**16] * 5
    for body in (b"".join(chunks), iter(chunks)):
        assert_problem(server.client.post(path, content=body), 413, "1,048,576")
    assert not list(server.data_dir.glob("scratch/*"))


def test_a_gzip_that_unpacks_past_the_limit_leaves_nothing(server):
    assert_problem(server.client.post("/datasets", content=gzip.compress(b"1,2\n" * 2**20)), 413, "")
    assert not list(server.data_dir.glob("scratch/*"))


@pytest.mark.parametrize(
    "body",
    [
        b"no form at all",
        b'--b\r\nContent-Disposition: form-data; name="data"\r\n\r\nx,y\n1,2\n\r\n--b--\r\n',
        b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\nx,y\n1,2\n3,',
    ],
)
def test_a_broken_form_is_refused(server, body):
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    assert_problem(server.client.post("/datasets", content=body, headers=headers), 422, "file=@")
