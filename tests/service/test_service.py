import stat
from contextlib import closing
from types import SimpleNamespace

import pytest

from manyway.service.cache import ModelCache
from manyway.service.datasets import Upload
from manyway.service.service import Service
from manyway.settings import Settings
from manyway.spec import ReadOptions, TrainRequest


def key_of(folder, **settings):
    service = Service(Settings(data_dir=folder, **{"api_key": None} | settings))
    with closing(service.store):
        return service.api_key()


@pytest.mark.parametrize("host", ["127.0.0.1", "::1", "localhost"])
def test_loopback_needs_no_key_unless_one_is_set(tmp_path, host):
    assert key_of(tmp_path, host=host) == (None, False)
    assert key_of(tmp_path, host=host, api_key="given") == ("given", False)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "localhost.example"])
def test_any_other_address_gets_a_private_lasting_key(tmp_path, host):
    key, is_new = key_of(tmp_path, host=host)
    assert is_new and len(key) >= 32
    assert key_of(tmp_path, host=host) == (key, False)
    assert stat.S_IMODE((tmp_path / "api-key").stat().st_mode) == 0o600


def test_the_service_works_without_http_and_a_stop_keeps_queued_jobs(tmp_path, penguins_csv):
    settings = Settings(data_dir=tmp_path / "data", workers=1)
    (tmp_path / "penguins.csv").write_bytes(penguins_csv)
    with Service(settings) as service:
        dataset = service.datasets.add(Upload(tmp_path / "penguins.csv"), ReadOptions())
        job = service.jobs.submit(TrainRequest(dataset=dataset.id, target="species"))
    with Service(settings) as service:
        assert service.datasets.get(dataset.id).rows == 344
        assert service.jobs.get(job.job_id).status in ("queued", "succeeded")


def test_the_cache_drops_the_least_recently_used():
    cache = ModelCache(max_bytes=20)
    cache.put("first", SimpleNamespace(nbytes=10))
    cache.put("second", SimpleNamespace(nbytes=10))
    cache.get("first")
    cache.put("third", SimpleNamespace(nbytes=10))
    assert [name for name in ("first", "second", "third") if cache.get(name)] == ["first", "third"]
