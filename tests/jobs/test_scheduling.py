import os
import platform
import re
import sys
from pathlib import Path

import psutil
import pytest

from tests.server import TINY

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The scheduling hints are Linux's.")


@pytest.fixture
def worker(server):
    server.train(**TINY)
    (process,) = psutil.Process(server.process.pid).children()
    return process


def slice_of(pid):
    file = Path(f"/proc/{pid}/sched")
    found = file.exists() and re.search(r"se\.slice\s*:\s*(\d+)", file.read_text())
    if not found or tuple(map(int, re.findall(r"\d+", platform.release())[:2])) < (6, 12):
        pytest.skip("This kernel does not take or does not show time slices.")
    return int(found[1])


def test_a_worker_has_the_same_claim_on_the_cores_as_any_program(worker):
    for thread in worker.threads():
        assert os.sched_getscheduler(thread.id) == os.SCHED_BATCH
        assert os.getpriority(os.PRIO_PROCESS, thread.id) == os.getpriority(os.PRIO_PROCESS, 0)


def test_the_server_has_shorter_slices_than_its_worker_and_so_goes_first(server, worker):
    assert slice_of(server.process.pid) < slice_of(worker.pid) == slice_of(os.getpid())
