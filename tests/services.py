"""Real PostgreSQL, S3 and Dask processes on loopback, for tests and the soak."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psycopg
import s3fs

from tests.server import free_port, wait_until

BUCKET = "manyway"


@contextmanager
def running(*command, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(list(map(str, command)), **quiet, **options)
    try:
        yield process
    finally:
        process.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            process.wait(5)
        process.kill()
        process.wait()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Postgres:
    """Debian's build, or the one on the path. It refuses to run as root."""

    def __init__(self, folder):
        initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        if initdb is None:
            raise FileNotFoundError("PostgreSQL is not installed")
        self._program, self._port, self._folder = Path(initdb).with_name("postgres"), free_port(), folder
        self._as_user = {"user": "postgres", "cwd": "/"} if os.getuid() == 0 else {}
        if self._as_user:
            shutil.chown(folder, "postgres")
        command = [initdb, "--no-sync", "--auth=trust", "--username=manyway", "--encoding=UTF8", folder]
        subprocess.run(command, check=True, capture_output=True, **self._as_user)
        self._process = ExitStack()

    def start(self):
        address = ["-h", "127.0.0.1", "-p", self._port, "-k", ""]
        self._process.enter_context(running(self._program, "-D", self._folder, *address, **self._as_user))
        wait_until(self._answers)

    def stop(self):
        self._process.close()

    def new_database(self):
        name = f"test_{secrets.token_hex(4)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, database):
        return f"postgresql://manyway@127.0.0.1:{self._port}/{database}"

    def _answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self._url("postgres")):
            return True
        return False


class SharedStore:
    def __init__(self, postgres, endpoint):
        self.postgres = postgres
        # With all of these given, the S3 client looks nowhere else.
        self.environment = {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_EC2_METADATA_DISABLED": "true",
            "no_proxy": "127.0.0.1",
        }
        self._files = s3fs.S3FileSystem(
            key="dummy",
            secret="dummy",
            endpoint_url=endpoint,
            use_listings_cache=False,
            client_kwargs={"region_name": "us-east-1"},
        )
        self._files.call_s3("create_bucket", Bucket=BUCKET)

    def new_settings(self):
        """For servers that share an empty database and store."""
        return {
            "database_url": self.postgres.new_database(),
            "storage_url": f"s3://{BUCKET}/{secrets.token_hex(4)}",
            "lease_seconds": 3,
            "environment": self.environment,
        }

    def blobs(self, settings):
        return [key for key in self._files.find(settings["storage_url"]) if not key.endswith("/ready")]


@contextmanager
def shared_store():
    port = free_port()
    with (
        tempfile.TemporaryDirectory() as folder,
        running(sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port),
    ):
        postgres = Postgres(folder)
        try:
            postgres.start()
            wait_until(lambda: _listens(port))
            yield SharedStore(postgres, f"http://127.0.0.1:{port}")
        finally:
            postgres.stop()


@contextmanager
def dask_cluster():
    """The scheduler's address and its two worker processes."""
    port, dask = free_port(), [sys.executable, "-m", "dask"]
    on_loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    address = f"tcp://127.0.0.1:{port}"
    worker = [*dask, "worker", address, *on_loopback, "--nthreads", 1, "--no-nanny"]
    with (
        running(*dask, "scheduler", "--port", port, *on_loopback),
        running(*worker) as first,
        running(*worker) as second,
    ):
        yield address, [first, second]
