"""An answer, as users get it."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Citation:
    """What [number] in an answer points at: a document's passage, or a memory."""

    number: int
    name: str
    text: str
    date: str | None
    supported: bool
    stale: bool = False
    store_id: str | None = None
    document_id: str | None = None
    page: int | None = None
    start: int | None = None
    end: int | None = None
    memory_id: str | None = None


@dataclass(frozen=True, kw_only=True)
class Answer:
    text: str
    citations: tuple[Citation, ...]
    model: str
    warnings: tuple[str, ...]
