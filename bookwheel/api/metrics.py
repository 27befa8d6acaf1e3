"""What Prometheus reads."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest


class Metrics:
    def __init__(
        self, jobs: Callable[[], int], in_hand: Callable[[], int], worker: Callable[[], bool]
    ) -> None:
        self._registry = registry = CollectorRegistry()
        labels = ["method", "route"]
        self._requests = Counter(
            "bookwheel_requests", "Requests answered", [*labels, "status"], registry=registry
        )
        self._seconds = Histogram("bookwheel_request_seconds", "Time to answer", labels, registry=registry)
        Gauge("bookwheel_jobs", "Files that wait or are being indexed", registry=registry).set_function(jobs)
        Gauge("bookwheel_requests_in_hand", "Requests not yet answered", registry=registry).set_function(
            in_hand
        )
        Gauge("bookwheel_worker_up", "Whether the indexing process runs", registry=registry).set_function(
            worker
        )
        ProcessCollector(registry=registry)

    def count(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests.labels(method, route, status).inc()
        self._seconds.labels(method, route).observe(seconds)

    def text(self) -> bytes:
        return generate_latest(self._registry)
