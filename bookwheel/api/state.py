"""What all requests to a server share, and how a route gets at it."""

from typing import Annotated, cast

from fastapi import Depends, Request
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from bookwheel.api import limits
from bookwheel.api.supervisor import Supervisor
from bookwheel.library import Library


class State:
    def __init__(self, library: Library, worker: Supervisor | None) -> None:
        self.library, self.keys, self.worker = library, library.keys(), worker
        library.leave_jobs_to_workers()
        self.upload_bytes = int(library.settings.upload_megabytes) << 20
        self.requests = limits.Slots(limits.REQUESTS_AT_ONCE, "requests")
        # Two queues, so that a slow chat model does not hold up searches.
        self.searches = limits.ModelQueue(max(4, library.settings.thread_count), "searches")
        self.chats = (
            limits.ModelQueue(limits.CHATS_AT_ONCE, "answers") if library.models.has_chat else self.searches
        )
        self.metrics = registry = CollectorRegistry()
        labels = ["method", "route"]
        self.answered = Counter(
            "bookwheel_requests", "Requests answered", [*labels, "status"], registry=registry
        )
        self.seconds = Histogram("bookwheel_request_seconds", "Time to answer", labels, registry=registry)
        self._searched = Counter("bookwheel_searches", "Searches of documents", registry=registry)
        self._in_vain = Counter(
            "bookwheel_searches_unanswered", "Those that found nothing", registry=registry
        )
        self._called = Counter("bookwheel_tool_calls", "Calls of tools", ["tool"], registry=registry)
        library.query_log.on_search = self._count_search
        for name, meaning, value in (
            ("jobs", "Files that wait or are being indexed", library.indexer().count),
            ("requests_in_hand", "Requests not yet answered", lambda: self.requests.taken),
            ("worker_up", "Whether the indexing process runs", lambda: bool(worker and worker.is_running)),
        ):
            Gauge(f"bookwheel_{name}", meaning, registry=registry).set_function(value)
        ProcessCollector(registry=registry)

    def count_call(self, tool: str) -> None:
        self._called.labels(tool).inc()

    def _count_search(self, is_answered: bool) -> None:
        self._searched.inc()
        self._in_vain.inc(not is_answered)


# These are async because FastAPI would send a plain function to a thread and back.
async def _state(request: Request) -> State:
    return cast(State, request.app.state.shared)


async def _library(request: Request) -> Library:
    return cast(Library, request.state.library)


Shared = Annotated[State, Depends(_state)]
Scoped = Annotated[Library, Depends(_library)]  # with the scope of the request's key
