"""How much a server takes on. Past a limit it refuses at once."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from typing import TypeVar

from starlette.exceptions import HTTPException
from starlette.types import Message, Receive

from bookwheel.errors import BusyError

BODY_BYTES = 8 * 2**20
FORM_BYTES = 64 * 1024  # what an upload's body may have besides the file
REQUESTS_AT_ONCE = 256
UPLOADS_AT_ONCE = 32
CHATS_AT_ONCE = 16
WAITING_FOR_A_MODEL = 64
SILENT_SECONDS = 30
Result = TypeVar("Result")


class Slots:
    """For the event loop's thread alone, as is all in this module."""

    def __init__(self, count: int, what: str) -> None:
        self._count, self._what = count, what
        self.taken = 0

    @contextmanager
    def one(self) -> Iterator[None]:
        if self.taken >= self._count:
            raise BusyError(f"The server has {self._count} {self._what} in hand. Try again shortly.")
        self.taken += 1
        try:
            yield
        finally:
            self.taken -= 1


class ModelQueue:
    """Requests that run a model have threads of their own, so that the quick ones never wait behind them."""

    def __init__(self, threads: int, what: str) -> None:
        self._threads = ThreadPoolExecutor(threads, thread_name_prefix=f"bookwheel-{what}")
        self._slots = Slots(threads + WAITING_FOR_A_MODEL, what)

    async def run(self, work: Callable[[], Result]) -> Result:
        with self._slots.one():
            return await asyncio.wrap_future(self._submit(work))

    async def stream(self, items: Generator[Result, None, None]) -> AsyncGenerator[Result, None]:
        """Nothing is worked out ahead, so closing this stops the work."""
        with self._slots.one():
            step = self._submit(lambda: next(items, None))
            try:
                while (item := await asyncio.wrap_future(step)) is not None:
                    yield item
                    step = self._submit(lambda: next(items, None))
            finally:
                step.add_done_callback(lambda _: items.close())

    def _submit(self, work: Callable[[], Result]) -> Future[Result]:
        """The context carries the request's span."""
        return self._threads.submit(copy_context().run, work)


class RateLimit:
    """A token bucket for each key, which holds two seconds' worth."""

    def __init__(self, per_second: int) -> None:
        self._rate = per_second
        self._buckets: dict[str, tuple[float, float]] = {}

    def take(self, key: str) -> None:
        now, full = time.monotonic(), 2.0 * self._rate
        tokens, then = self._buckets.get(key, (full, now))
        tokens = min(full, tokens + (now - then) * self._rate)
        if tokens < 1:
            raise BusyError(f"A key may make {self._rate:,} requests a second. Slow down.")
        self._buckets[key] = tokens - 1, now


def too_large(limit: int) -> HTTPException:
    what = "A request's body" if limit == BODY_BYTES else "An upload"
    return HTTPException(413, f"{what} may have at most {limit >> 20} MB. Split it.")


def bounded(receive: Receive, declared: str, limit: int) -> Receive:
    """A body that is too large, or that stops coming, is refused."""
    if declared.isdecimal() and int(declared) > limit:
        raise too_large(limit)
    received, is_whole = 0, False

    async def receive_within_limits() -> Message:
        nonlocal received, is_whole
        try:
            async with asyncio.timeout(None if is_whole else SILENT_SECONDS):
                message = await receive()
        except TimeoutError:
            raise HTTPException(
                408, f"No more of the body came for {SILENT_SECONDS} s. Send it again."
            ) from None
        received, is_whole = received + len(message.get("body", b"")), not message.get("more_body")
        if received > limit:
            raise too_large(limit)
        return message

    return receive_within_limits
