from concurrent.futures import ThreadPoolExecutor

import psutil

from tests.server import TINY, Server, wait_until


def test_a_request_that_waits_is_answered_when_the_server_stops(tmp_path):
    with Server(tmp_path, workers=1) as server, ThreadPoolExecutor() as threads:
        (worker,) = wait_until(psutil.Process(server.process.pid).children)
        worker.suspend()
        waiting = threads.submit(server.client.post, "/train?wait=600", json=TINY)
        wait_until(lambda: server.client.get("/jobs").json()["items"])
        server.stop()
        assert waiting.result().status_code == 202
