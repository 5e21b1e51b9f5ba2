"""The server's handle on one worker process."""

import os
import subprocess
import sys
from multiprocessing import Pipe
from typing import Any

import orjson
import psutil

# The engine runs its own threads, and BLAS reads these only when it loads.
_ONE_BLAS_THREAD = dict.fromkeys(
    ["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)
# Page faults cost a short job a fifth of its time, so make glibc keep freed memory for reuse.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 * 2**20), "MALLOC_TRIM_THRESHOLD_": str(128 * 2**20)}


class WorkerDied(Exception):
    pass


class WorkerProcess:
    def __init__(self) -> None:
        self._connection, far_end = Pipe()
        with far_end:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "manyway.jobs.worker", str(far_end.fileno())],
                pass_fds=[far_end.fileno()],
                env=_KEEP_MEMORY | os.environ | _ONE_BLAS_THREAD,
                stdin=subprocess.DEVNULL,
                process_group=0,  # Ctrl-C is for the server, which then stops its workers.
            )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    @property
    def memory(self) -> int:
        """Resident bytes, less those of mapped files, which the system can take back."""
        try:
            use = psutil.Process(self._process.pid).memory_info()
        except psutil.Error:
            return 0
        return use.rss - getattr(use, "shared", 0)

    def send(self, **message: Any) -> None:
        try:
            self._connection.send_bytes(orjson.dumps(message))
        except OSError:
            raise self._death() from None

    def receive(self, timeout: float) -> dict[str, Any]:
        """The next message, or an empty one after `timeout` seconds."""
        try:
            return orjson.loads(self._connection.recv_bytes()) if self._connection.poll(timeout) else {}
        except (EOFError, OSError):
            raise self._death() from None

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()

    def _death(self) -> WorkerDied:
        self.kill()
        code = self._process.returncode
        how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
        return WorkerDied(f"its worker {how}")
