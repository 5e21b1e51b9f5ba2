from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from manyway.errors import Conflict, NotFound
from manyway.model.file.archive import save_model
from manyway.settings import Settings
from manyway.storage.datasets import DatasetRecords
from manyway.storage.jobs import JobRecords, NewJob
from manyway.storage.models import ModelRecords
from manyway.storage.store import Store
from tests.training.jobs import blobs, fit, table_of


@pytest.fixture
def store(tmp_path):
    with closing(Store(Settings(data_dir=tmp_path))) as opened:
        yield opened


@pytest.fixture
def models(store):
    return ModelRecords(store)


@pytest.fixture
def jobs(store, models):
    return JobRecords(store, models, lease_seconds=30)


def publish(store, jobs, attempt, target="y"):
    model = fit(table_of(*blobs()), strategy="softmax", validation="none")
    with store.blobs.scratch() as path:
        with path.open("wb") as file:
            save_model(replace(model, spec=model.spec.but(target=target)), file)
        jobs.succeed(attempt, path, {})


def test_each_job_is_claimed_once(jobs):
    added = [jobs.add(NewJob({}, {})).id for _ in range(12)]
    with ThreadPoolExecutor(4) as threads:
        claims = list(threads.map(lambda _: jobs.claim(), range(20)))
    assert sorted(claim.id for claim in claims if claim) == sorted(added)


def test_an_attempt_that_lost_its_lease_publishes_nothing(store, jobs, models, monkeypatch):
    monkeypatch.setattr(jobs, "_lease_seconds", -1)
    job = jobs.add(NewJob({}, {}, name="birds"))
    stale = jobs.claim()
    jobs.recover_expired()
    current = jobs.claim()

    assert not jobs.renew(stale, progress=0.5)
    publish(store, jobs, stale)
    assert jobs.get(job.id).status == "running"
    assert not list(store.folder.glob("*/*"))

    publish(store, jobs, current)
    assert models.get("birds").version == 1


def test_the_first_job_to_finish_gives_a_name_its_target(store, jobs, models):
    for _ in range(2):
        jobs.add(NewJob({}, {}, name="birds"))
    slow, quick = jobs.claim(), jobs.claim()
    publish(store, jobs, quick, target="species")
    with pytest.raises(Conflict, match="'species'"):
        publish(store, jobs, slow, target="sex")
    assert models.find("birds").id == quick.model_id
    assert len(list(store.folder.glob("*/*"))) == 1


def test_a_live_lease_is_left_alone(jobs):
    jobs.add(NewJob({}, {}))
    attempt = jobs.claim()
    jobs.recover_expired()
    assert jobs.renew(attempt, progress=0.5)


def test_a_cancelled_job_publishes_nothing(store, jobs, models):
    job = jobs.add(NewJob({}, {}))
    attempt = jobs.claim()
    jobs.cancel(job)
    publish(store, jobs, attempt)
    assert jobs.get(job.id).status == "cancelled"
    with pytest.raises(NotFound):
        models.get(job.model_id)


def test_a_blob_lasts_as_long_as_its_last_holder(store, jobs):
    datasets = DatasetRecords(store)
    with store.blobs.scratch() as path:
        dataset = datasets.add(path, {"rows": 1})
    wanted = NewJob({}, {"dataset": dataset.blob, "test_dataset": dataset.blob})
    job = jobs.add(wanted)
    datasets.delete(dataset.id)
    assert store.blobs.path(dataset.blob).exists()
    jobs.cancel(job)
    assert not store.blobs.path(dataset.blob).exists()
    with pytest.raises(NotFound, match="deleted"):
        jobs.add(wanted)


def test_a_race_for_an_idempotency_key_gives_one_job(jobs):
    with ThreadPoolExecutor(4) as threads:
        added = threads.map(lambda _: jobs.add(NewJob({}, {}, idempotency_key="once")).id, range(4))
    assert len(set(added)) == 1
