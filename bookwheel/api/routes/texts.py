"""`Store.add`, for `Client`. OpenAI's routes can neither create a store just once nor say what changed."""

from typing import Any
from urllib.parse import urlsplit

from fastapi import APIRouter
from pydantic import BaseModel, Field

from bookwheel.api.bodies import Body, Name
from bookwheel.api.state import Scoped, Shared
from bookwheel.records import Document, Report

router = APIRouter(prefix="/v1", tags=["Vector store files"])
_MODEL_FAILED = "The server's embedder is down, or gave a reply that cannot be used."


class NewDocument(Body):
    name: str
    text: str
    title: str = ""
    attributes: dict[str, Any] | None = None
    language: str | None = None


class NewDocuments(Body):
    store: Name = Field(description="An id or a name. A new store is created, if the key may write all.")
    documents: list[NewDocument] = Field(max_length=1000)
    wait: bool = True


class WriteReport(BaseModel):
    """A `Report`. Its pairs are plain lists, because many tools for OpenAPI cannot read a tuple's schema."""

    added: int
    updated: int
    unchanged: int
    removed: int
    failed: list[list[str]]
    warnings: list[list[str]]
    changes: list[list[str]]


@router.post("/texts", response_model=WriteReport)
async def add_texts(state: Shared, library: Scoped, body: NewDocuments) -> Report:
    """Each replaces the text of the same name. One that cannot be used is listed in `failed`."""
    documents = [Document(**vars(document)) for document in body.documents]
    report = await state.searches.run(lambda: library.store(body.store).add(documents, wait=body.wait))
    # The server's endpoints are not for its clients.
    if host := urlsplit(library.settings.embedder_url).netloc.rpartition("@")[2]:
        report.failed = [(name, _MODEL_FAILED if host in why else why) for name, why in report.failed]
    return report
