"""The worker process. It exchanges JSON messages with its server over one connection.

From the server:  {"threads": n}, with a "task" to start one.
To the server:    {"ready": bool}, then for each task any {"progress": p} and a {"summary"} or an {"error"}.
"""

import logging
import os
import queue
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import orjson

from manyway.errors import ManywayError
from manyway.jobs.scheduling import run_as_batch
from manyway.logs import log_as_json
from manyway.storage.faults import STORAGE_ERRORS, explain_fault

_PROGRESS_STEP = 0.005  # At most about 200 progress messages for a job.

logger = logging.getLogger("manyway.worker")


class ServerLink:
    """Listens on its own thread, so that the worker ends with its server even in the middle of a fit."""

    def __init__(self, connection: Connection) -> None:
        self.tasks: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        self.threads = 1
        self.progress = 0.0
        self._connection = connection
        self._sending = threading.Lock()
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, **message: Any) -> None:
        with self._sending:
            self._connection.send_bytes(orjson.dumps(message))

    def report_progress(self, progress: float) -> None:
        if progress >= self.progress + _PROGRESS_STEP:
            self.progress = progress
            self.send(progress=min(float(progress), 1.0))

    def _listen(self) -> None:
        try:
            while True:
                message = orjson.loads(self._connection.recv_bytes())
                self.threads = message["threads"]
                if "task" in message:
                    self.tasks.put(message["task"])
        finally:
            os._exit(0)


def _warm_up() -> bool:
    """Says whether this worker can train."""
    try:
        from manyway.jobs.task import warm_up_training

        warm_up_training()
    except Exception:
        # Carry on: jobs then fail with a reason, instead of waiting for a worker that never starts.
        logger.exception("A worker could not warm up")
        return False
    return True


def _run(task: dict[str, Any], link: ServerLink) -> dict[str, Any]:
    link.progress = 0.0
    try:
        from manyway.jobs.task import run_task

        return {"summary": run_task(task, lambda: link.threads, link.report_progress)}
    except ManywayError as error:
        return _failure(error.status, error.code, error.detail)
    except STORAGE_ERRORS as error:
        logger.exception("Training could not use its files")
        fault = explain_fault(error)
        return _failure(fault.status, fault.code, fault.detail)
    except MemoryError:
        return _failure(422, "out_of_memory", "Training ran out of memory. Train on fewer rows or columns.")
    except Exception:
        logger.exception("Training failed", extra={"job_id": task["job_id"]})
        return _failure(500, "training_failed", "Training failed unexpectedly. The server's log says why.")


def _failure(status: int, code: str, detail: str) -> dict[str, Any]:
    return {"error": {"status": status, "code": code, "detail": detail}}


def main() -> None:
    run_as_batch()  # First, because threads inherit it.
    with suppress(OSError):  # When memory runs out, Linux should kill a worker, not the server.
        Path("/proc/self/oom_score_adj").write_text("1000")
    log_as_json()
    link = ServerLink(Connection(int(sys.argv[1])))
    link.send(ready=_warm_up())
    while True:
        link.send(**_run(link.tasks.get(), link))


if __name__ == "__main__":
    main()
