"""Timing the stages of a search, for explanations and for OpenTelemetry."""

import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext


class Stopwatch:
    def __init__(self) -> None:
        self.milliseconds: dict[str, float] = {}

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        with _span(f"search.{stage}"):
            yield
        self.milliseconds[stage] = self.milliseconds.get(stage, 0.0) + 1000 * (time.perf_counter() - start)


def _span(name: str) -> AbstractContextManager[object]:
    """A program without OpenTelemetry's SDK records nothing, and need not pay for the import."""
    if "opentelemetry.sdk.trace" not in sys.modules:
        return nullcontext()
    from opentelemetry import trace

    # An error's message may quote a document.
    return trace.get_tracer("bookwheel").start_as_current_span(
        name, record_exception=False, set_status_on_exception=False
    )
