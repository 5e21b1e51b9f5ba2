"""The server's Prometheus metrics."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from manyway.service.service import Service
from manyway.storage.faults import STORAGE_ERRORS

_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics(Collector):
    def __init__(self, service: Service) -> None:
        self._service, self._registry = service, CollectorRegistry()
        requests = Counter(
            "manyway_requests", "Requests answered.", ["method", "route", "status"], registry=self._registry
        )
        latency = Histogram(
            "manyway_request_seconds",
            "Time to answer.",
            ["method", "route"],
            buckets=_BUCKETS,
            registry=self._registry,
        )
        self._requests, self._latency = cache(requests.labels), cache(latency.labels)
        ProcessCollector(registry=self._registry)
        self._registry.register(self)

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests(method, route, status).inc()
        self._latency(method, route).observe(seconds)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        jobs, models = self._service.jobs, self._service.models.cache
        unfinished = GaugeMetricFamily("manyway_jobs", "Unfinished jobs, of all servers.", labels=["status"])
        with suppress(*STORAGE_ERRORS):  # Report the other metrics even if the database is down.
            unfinished.add_metric(["queued"], jobs.count("queued"))
            unfinished.add_metric(["running"], jobs.count("running"))
        attempts = CounterMetricFamily(
            "manyway_job_attempts", "Attempts that this server ended.", labels=["outcome"]
        )
        for outcome, count in jobs.pool.outcomes.copy().items():
            attempts.add_metric([outcome], count)
        yield from (unfinished, attempts)
        yield GaugeMetricFamily("manyway_workers", "Workers that are warmed up.", jobs.pool.n_workers)
        yield GaugeMetricFamily("manyway_model_cache_bytes", "Size of the loaded models.", models.bytes)
        yield CounterMetricFamily("manyway_model_cache_hits", "Models found loaded.", models.hits)
        yield CounterMetricFamily("manyway_model_cache_loads", "Models read from storage.", models.loads)
