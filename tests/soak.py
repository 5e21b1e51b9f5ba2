"""Uploads, jobs, predictions and deletes on loopback, while workers and servers are killed at random.

python -m tests.soak [--kills 50] [--shared]
"""

import argparse
import random
import signal
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext, suppress
from pathlib import Path

import httpx
import numpy as np
import psutil

from tests.server import Server, wait_until
from tests.services import shared_store

PROBE = [[0.5, -1, 2], [3, 3, 3]]
STRATEGIES = ["softmax", "one_vs_one", "ecoc", "auto"]
MOST_UNFINISHED = 6


class Traffic:
    """Remembers what servers acknowledged. A delete without an answer may or may not have happened."""

    def __init__(self, servers):
        self.servers, self.counts, self.done = servers, Counter(), threading.Event()
        self.datasets, self.jobs, self.unfinished, self.answers = {}, set(), set(), {}
        self.doomed, self.deleted = set(), set()

    def run(self, seed):
        chance = random.Random(seed)
        actions = [self.upload, self.train, self.train, self.follow, self.follow, self.predict, self.delete]
        while not self.done.wait(0.05):
            action = chance.choice(actions)
            try:
                action(chance.choice(self.servers).client, chance)
            except httpx.TransportError:
                self.counts["requests cut off"] += 1

    def upload(self, client, chance):
        n_rows = chance.randrange(50, 3000)
        labels = np.arange(n_rows) % 4
        rows = np.random.default_rng(n_rows).normal(size=(n_rows, 3)) + labels[:, None]
        text = "a,b,c,y\n" + "".join(
            f"{a},{b},{c},{y}\n" for (a, b, c), y in zip(rows.round(4), labels, strict=True)
        )
        self.datasets[expect(client.post("/datasets", content=text), 201)["id"]] = n_rows
        self.counts["uploads"] += 1

    def train(self, client, chance):
        if len(self.unfinished) < MOST_UNFINISHED and (dataset := self._pick(self.datasets, chance)):
            spec = {"dataset": dataset, "target": "y", "strategy": chance.choice(STRATEGIES), "name": "soak"}
            if job := self._unless_doomed(client.post("/train", json=spec), dataset, 202):
                self.jobs.add(job["job_id"])
                self.unfinished.add(job["job_id"])

    def follow(self, client, chance):
        if job_id := self._pick(self.unfinished, chance):
            job = expect(client.get(f"/jobs/{job_id}"), 200)
            if job["status"] == "succeeded":
                self.check_answer(client, job["model_id"])
            if job["finished_at"]:
                self.unfinished.discard(job_id)

    def predict(self, client, chance):
        if model := self._pick(self.answers, chance):
            self.check_answer(client, model)

    def delete(self, client, chance):
        path, known = chance.choice([("/datasets", self.datasets), ("/models", self.answers)])
        if chance.random() < 0.5 and (victim := self._pick(known, chance)):
            self.doomed.add(victim)
            expect(client.delete(f"{path}/{victim}"), 204, 404)
            self.deleted.add(victim)

    def check_answer(self, client, model):
        if reply := self._unless_doomed(
            client.post("/predict", json={"model": model, "rows": PROBE}), model, 200
        ):
            assert self.answers.setdefault(model, reply) == reply, f"{model} changed its answer"
            self.counts["predictions"] += 1

    def _pick(self, known, chance):
        return chance.choice(sorted(set(known.copy()) - self.doomed) or [None])

    def _unless_doomed(self, reply, subject, status):
        return None if reply.status_code == 404 and subject in self.doomed else expect(reply, status)


def expect(reply, *statuses):
    assert reply.status_code in statuses, f"{reply.request.method} {reply.url}: {reply.text}"
    return reply.json() if reply.content else None


def listed(client, path):
    page = {"items": [], "next": ""}
    while page["next"] is not None:
        page = expect(client.get(path, params={"cursor": page["next"]} if page["next"] else {}), 200)
        yield from page["items"]


def kill_at_random(traffic, n_kills, chance):
    """Gives every worker process that it saw."""
    seen = set()
    for _ in range(n_kills):
        server = chance.choice(traffic.servers)
        # Mostly let the workers warm up first, or every kill would hit one that holds no job.
        if chance.random() < 0.8:
            wait_until(lambda server=server: "manyway_workers 0" not in server.client.get("/metrics").text)
        time.sleep(chance.uniform(0, 1.2))
        workers = wait_until(psutil.Process(server.process.pid).children)
        seen.update(workers)
        if chance.random() < 0.3:
            server.stop(signal.SIGKILL)
            server.start()
            traffic.counts["servers killed"] += 1
        else:
            with suppress(psutil.NoSuchProcess):
                chance.choice(workers).kill()
            traffic.counts["workers killed"] += 1
    return seen


def check_records(traffic, client):
    """Gives the number of blobs that there should be."""
    wait_until(lambda: all(job["finished_at"] for job in listed(client, "/jobs")), seconds=300)
    jobs = list(listed(client, "/jobs"))
    datasets, models = (
        {item["id"]: item for item in listed(client, path)} for path in ("/datasets", "/models")
    )
    assert traffic.jobs <= {job["job_id"] for job in jobs}, "an acknowledged job is gone"
    assert not traffic.deleted & {*datasets, *models}, "something deleted is back"
    for dataset in traffic.datasets.keys() - traffic.doomed:
        assert datasets[dataset]["rows"] == traffic.datasets[dataset]
    succeeded = {job["model_id"] for job in jobs if job["status"] == "succeeded"}
    assert succeeded - traffic.doomed <= models.keys() <= succeeded, "models and succeeded jobs differ"
    assert max(model["version"] for model in models.values()) <= len(succeeded), "a job finished twice"
    assert {job["error"]["code"] for job in jobs if job["error"]} <= {"worker_died"}
    for model in models:
        traffic.doomed.discard(model)
        traffic.check_answer(client, model)
    for dataset in datasets:
        reply = expect(client.post("/predict", json={"model": "soak", "dataset": dataset}), 200)
        assert len(reply["labels"]) == datasets[dataset]["rows"]
    traffic.counts.update(
        {"jobs": len(jobs), "jobs succeeded": len(succeeded), "deletes": len(traffic.deleted)}
    )
    traffic.counts["jobs run again"] = sum(job["attempts"] > 1 for job in jobs)
    return len(datasets) + len(models)


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def soak(folder, n_kills, store=None, seed=0):
    """One server on SQLite, or two on a shared `store`. Gives counts, and raises at the first fault."""
    settings = store.new_settings() if store else {}
    with ExitStack() as stack, ThreadPoolExecutor() as threads:
        folders = [tempfile.mkdtemp(dir=folder) for _ in range(2 if store else 1)]
        traffic = Traffic([stack.enter_context(Server(each, workers=1, **settings)) for each in folders])
        users = [threads.submit(traffic.run, seed + number) for number in (1, 2)]
        try:
            workers = kill_at_random(traffic, n_kills, random.Random(seed))
        finally:
            traffic.done.set()
        for user in users:
            user.result()
        for server in traffic.servers:  # Each start sweeps up after that server, and empties its memory.
            workers.update(psutil.Process(server.process.pid).children())
            server.stop()
            server.start()
        n_blobs = check_records(traffic, traffic.servers[-1].client)
    blobs = store.blobs(settings) if store else list(Path(folder).glob("*/data/blobs/*"))
    assert len(blobs) == n_blobs, f"{len(blobs)} files for {n_blobs} datasets and models"
    assert not list(Path(folder).glob("*/data/scratch/*")), "a scratch file is left"
    assert all(map(has_ended, workers)), "a worker outlived its server"
    return traffic.counts


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--shared", action="store_true", help="two servers on PostgreSQL and S3")
    options, began = parser.parse_args(), time.monotonic()
    with (
        tempfile.TemporaryDirectory() as folder,
        shared_store() if options.shared else nullcontext() as store,
    ):
        counts = soak(folder, options.kills, store, options.seed)
    print(
        f"Passed in {time.monotonic() - began:.0f} s:",
        ", ".join(f"{n:,} {name}" for name, n in sorted(counts.items())),
    )


if __name__ == "__main__":
    main()
