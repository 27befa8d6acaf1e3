"""uvicorn's fast HTTP parser, with the limits on headers that it lacks."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from bookwheel.api.peers import is_own_account

_HEAD_BYTES = 64 * 1024
_HEAD_SECONDS = 30  # for all of the headers, so that sending them byte by byte gains nothing


class BoundedProtocol(HttpToolsProtocol):
    _head: int | None = 0  # bytes so far, or None within a body
    _head_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._head is not None:
            self._head += len(data)
        super().data_received(data)
        if (self._head or 0) > _HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"A request's URL and headers may have {_HEAD_BYTES >> 10} kB.")
        # Any byte stops uvicorn's keep-alive timer, even a blank line or the rest of a refused body.
        if self.cycle is None or self.cycle.response_complete:
            self._start_timer()

    def on_headers_complete(self) -> None:
        self._head = None
        self._stop_timer()
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head = 0
        self._stop_timer()
        super().on_message_complete()

    def _start_timer(self) -> None:
        if self._head_timer is None:
            self._head_timer = self.loop.call_later(_HEAD_SECONDS, self.transport.close)

    def _stop_timer(self) -> None:
        if self._head_timer is not None:
            self._head_timer.cancel()
            self._head_timer = None


class KeylessProtocol(BoundedProtocol):
    """Also tells the gate whether the client runs as the server's own account."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        """It asks at once: later, the client may have gone and another taken its port."""
        super().connection_made(transport)
        is_own = False
        if self.client and self.server:
            is_own = is_own_account(self.client, (self.server[0], self.server[1] or 0))
        self.app_state = self.app_state | {"is_own_account": is_own}  # each request's state is a copy of it
