"""Two servers on one PostgreSQL database and one S3 bucket."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import psycopg
import pytest

from tests.server import TINY, Server, wait_until


@pytest.fixture(scope="module")
def settings(store):
    return store.new_settings()


@pytest.fixture(scope="module")
def servers(tmp_path_factory, settings):
    pair = [Server(tmp_path_factory.mktemp("shared"), workers=1, **settings) for _ in range(2)]
    with ThreadPoolExecutor() as threads:  # Together, so that both find the database empty.
        list(threads.map(Server.start, pair))
    for server in pair:
        server.wait_until_ready()
    yield pair
    for server in pair:
        server.__exit__()


def meant_by(server, reference):
    return server.client.post("/predict", json={"model": reference, "rows": [[1]]}).json().get("model_id")


def test_what_one_server_stores_the_other_uses(servers, penguins_csv):
    dataset = servers[0].upload(penguins_csv)
    model = servers[1].train(dataset=dataset, target="species", strategy="softmax")
    first, second = (
        each.client.post("/predict", json={"model": model, "dataset": dataset}) for each in servers
    )
    assert first.status_code == 200 and first.json() == second.json()


def test_each_job_is_finished_once(servers):
    jobs = [
        servers[number % 2].client.post("/train", json=TINY | {"name": "once"}).json() for number in range(20)
    ]
    ended = [servers[0].client.get(f"/jobs/{job['job_id']}?wait=60").json() for job in jobs]
    assert {(job["status"], job["attempts"]) for job in ended} == {("succeeded", 1)}
    models = servers[1].client.get("/models?name=once").json()["items"]
    assert sorted(model["version"] for model in models) == list(range(1, 21))


def test_an_alias_and_a_delete_reach_the_other_server(servers, store, settings):
    near, far = servers
    old, new = (near.train(**TINY, name="moved") for _ in range(2))
    assert meant_by(far, "moved") == new
    near.client.put(f"/models/{old}/aliases/production")
    wait_until(lambda: meant_by(far, "moved") == old, seconds=3)
    assert far.client.delete(f"/models/{old}").status_code == 409
    before = set(store.blobs(settings))
    near.client.delete(f"/models/{new}")
    wait_until(lambda: meant_by(far, new) is None, seconds=3)
    [gone] = before - set(store.blobs(settings))
    wait_until(lambda: not (far.data_dir / "cache" / gone.rpartition("/")[2]).exists(), seconds=10)


def test_two_servers_racing_for_a_name_give_it_one_target(servers):
    rivals = [TINY, TINY | {"dataset": TINY["dataset"] | {"labels": list("ccdd")}}]

    def train(server, request, name):
        return server.client.post("/train?wait=60", json=request | {"name": name}).status_code

    with ThreadPoolExecutor() as threads:
        for number in range(5):
            assert sorted(threads.map(train, servers, rivals, [f"raced-{number}"] * 2)) == [200, 409]


def test_a_start_removes_only_proven_leftovers(tmp_path, store, penguins_csv):
    settings = store.new_settings()
    with Server(tmp_path, workers=1, **settings) as server:
        for _ in range(3):
            server.upload(penguins_csv)
        server.stop()
        forgotten, released, pending = (name.rpartition("/")[2] for name in store.blobs(settings))
        with psycopg.connect(settings["database_url"]) as database:
            database.execute("DELETE FROM datasets")
            database.execute("DELETE FROM blobs WHERE key <> %s", [released])
            database.execute("UPDATE blobs SET holders = 0")
            [(database_id,)] = database.execute("SELECT id FROM identity")
        (server.data_dir / "scratch" / f"pending.{database_id}.{pending}").touch()
        server.start()
    assert [name.rpartition("/")[2] for name in store.blobs(settings)] == [forgotten]
    assert forgotten in server.log.read_text()


def test_ready_follows_the_database(servers, store):
    client = servers[0].client
    store.postgres.stop()
    try:
        for path in ("/ready", "/models"):
            assert (client.get(path).status_code, client.get(path).json()["code"]) == (503, "storage_failed")
        assert client.get("/health").is_success and client.get("/metrics").is_success
    finally:
        store.postgres.start()
    servers[0].wait_until_ready()
    servers[0].train(**TINY)


def test_a_dead_servers_job_moves_on(servers):
    dying, heir = servers
    heir.stop()
    (worker,) = psutil.Process(dying.process.pid).children()
    worker.suspend()
    path = "/jobs/" + dying.client.post("/train", json=TINY).json()["job_id"]
    wait_until(lambda: dying.client.get(path).json()["status"] == "running")
    dying.stop(signal.SIGKILL)
    with suppress(psutil.NoSuchProcess):
        worker.kill()
    heir.start()
    job = heir.client.get(f"{path}?wait=60").json()
    assert (job["status"], job["attempts"]) == ("succeeded", 2)
