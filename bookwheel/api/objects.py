"""What clients get: OpenAI's objects, with Bookwheel's fields after OpenAI's own."""

import base64
from collections.abc import Callable
from typing import Any, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, Field

from bookwheel.api.bodies import ChunkingStrategy, ChunkSizes, Expiry
from bookwheel.readers.reading import Box, Picture
from bookwheel.records import Explanation, Hit, Neighbours, Passage, Value
from bookwheel.upload_records import Batch, Counts, FileInfo, Member, Page, Problem, Status, StoreState


class Identified(BaseModel):
    id: str


Item = TypeVar("Item", bound=Identified)


class Listing(BaseModel, Generic[Item]):
    object: Literal["list"] = "list"
    data: list[Item]
    first_id: str | None
    last_id: str | None
    has_more: bool

    @classmethod
    def of(cls, page: Page[Any], convert: Callable[[Any], Item]) -> Self:
        data = [convert(item) for item in page.items]
        first, last = (data[0].id, data[-1].id) if data else (None, None)
        return cls(data=data, first_id=first, last_id=last, has_more=page.has_more)


class Deleted(Identified):
    object: Literal["file", "response", "vector_store.deleted", "vector_store.file.deleted"]
    deleted: bool = True


class File(Identified):
    object: Literal["file"] = "file"
    bytes: int
    created_at: int
    expires_at: int | None
    filename: str
    purpose: str
    status: Literal["processed"] = "processed"

    @classmethod
    def of(cls, file: FileInfo) -> Self:
        created, expires = int(file.created_at), _seconds(file.expires_at)
        return cls(
            id=file.id,
            bytes=file.size,
            created_at=created,
            expires_at=expires,
            filename=file.name,
            purpose=file.purpose,
        )


class FileCounts(BaseModel):
    in_progress: int = 0
    completed: int = 0
    failed: int = 0
    cancelled: int = 0
    total: int

    @classmethod
    def of(cls, counts: Counts) -> Self:
        return cls.model_validate({**counts, "total": sum(counts.values())})


class VectorStore(Identified):
    object: Literal["vector_store"] = "vector_store"
    created_at: int
    name: str
    description: str
    usage_bytes: int
    file_counts: FileCounts
    status: Literal["in_progress", "completed", "expired"]
    last_active_at: int
    metadata: dict[str, str]
    expires_after: Expiry | None
    expires_at: int | None

    @classmethod
    def of(cls, store: StoreState) -> Self:
        return cls(
            id=store.id,
            created_at=int(store.created_at),
            name=store.name,
            description=store.description,
            usage_bytes=store.usage,
            file_counts=FileCounts.of(store.counts),
            status=store.status,
            last_active_at=int(store.active_at),
            metadata=store.metadata,
            expires_after=Expiry(anchor="last_active_at", days=store.idle_days) if store.idle_days else None,
            expires_at=_seconds(store.expires_at),
        )


class StoreFile(Identified):
    object: Literal["vector_store.file"] = "vector_store.file"
    created_at: int
    vector_store_id: str
    status: Status
    usage_bytes: int
    last_error: Problem | None
    attributes: dict[str, Value]
    chunking_strategy: ChunkingStrategy
    filename: str
    warnings: list[str]

    @classmethod
    def of(cls, member: Member) -> Self:
        chunking = member.chunking
        sizes = ChunkSizes(max_chunk_size_tokens=chunking.tokens, chunk_overlap_tokens=chunking.overlap)
        return cls(
            id=member.file_id,
            created_at=int(member.created_at),
            vector_store_id=member.store_id,
            status=member.status,
            usage_bytes=member.usage,
            last_error=member.problem,
            attributes=member.attributes,
            chunking_strategy=ChunkingStrategy(type="static", static=sizes),
            filename=member.name,
            warnings=member.warnings,
        )


class FileBatch(Identified):
    object: Literal["vector_store.file_batch"] = "vector_store.file_batch"
    created_at: int
    vector_store_id: str
    status: Status
    file_counts: FileCounts

    @classmethod
    def of(cls, batch: Batch) -> Self:
        return cls(
            id=batch.id,
            created_at=int(batch.created_at),
            vector_store_id=batch.store_id,
            status=batch.status,
            file_counts=FileCounts.of(batch.counts),
        )


class TextPart(BaseModel):
    type: Literal["text"] = "text"
    text: str


class FileContent(BaseModel):
    object: Literal["vector_store.file_content.page"] = "vector_store.file_content.page"
    data: list[TextPart]
    has_more: bool = False
    next_page: str | None = None


class Passages(BaseModel):
    object: Literal["list"] = "list"
    data: list[Passage]
    has_more: bool


class SyncFailure(BaseModel):
    filename: str
    message: str


class SyncFailures(BaseModel):
    object: Literal["list"] = "list"
    data: list[SyncFailure]


class PagePicture(BaseModel):
    image: str = Field(description="A PNG, as a data URL.")
    pages: int
    highlights: list[Box]

    @classmethod
    def of(cls, picture: Picture) -> Self:
        image = f"data:image/png;base64,{base64.b64encode(picture.png).decode()}"
        return cls(image=image, pages=picture.pages, highlights=picture.highlights)


class SearchResult(BaseModel):
    file_id: str
    filename: str
    score: float
    attributes: dict[str, Value]
    content: list[TextPart]
    vector_store_id: str
    title: str
    page: int | None
    seconds: float | None
    headings: tuple[str, ...]
    position: int
    start: int
    end: int
    stale: bool
    neighbours: Neighbours | None
    explanation: Explanation | None

    @classmethod
    def of(cls, hit: Hit, neighbours: Neighbours | None) -> Self:
        """Only the fields above are taken from the hit. Its source is not: that is a path on the server."""
        ids = {"file_id": hit.document_id, "filename": hit.name, "vector_store_id": hit.store_id}
        return cls.model_validate(
            vars(hit) | ids | {"content": [{"text": hit.text}], "neighbours": neighbours}
        )


class SearchResults(BaseModel):
    object: Literal["vector_store.search_results.page"] = "vector_store.search_results.page"
    search_query: tuple[str, ...]
    data: list[SearchResult]
    has_more: bool = False
    next_page: str | None = None


def _seconds(moment: float | None) -> int | None:
    return None if moment is None else int(moment)
