"""uvicorn's fast HTTP parser, with the limit on headers that it lacks."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_HEAD_BYTES = 64 * 1024


class BoundedProtocol(HttpToolsProtocol):
    _head: int | None = 0  # bytes so far, or None within a body

    def data_received(self, data: bytes) -> None:
        if self._head is not None:
            self._head += len(data)
        super().data_received(data)
        if (self._head or 0) > _HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"A request's URL and headers may have {_HEAD_BYTES >> 10} kB.")

    def on_headers_complete(self) -> None:
        self._head = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head = 0
        super().on_message_complete()
