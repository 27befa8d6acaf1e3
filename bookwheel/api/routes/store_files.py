"""The files in a store."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request

from bookwheel.api.bodies import NewStoreFile, NewText, StoreFileUpdate
from bookwheel.api.objects import (
    Deleted,
    FileContent,
    Listing,
    PagePicture,
    Passages,
    StoreFile,
    SyncFailure,
    SyncFailures,
    TextPart,
)
from bookwheel.api.routes import POLLED, Paged, StatusFilter, StoreId
from bookwheel.api.state import Calling, with_models
from bookwheel.text.normalise import storable

router = APIRouter(prefix="/v1/vector_stores/{store}", tags=["Vector store files"])


@router.post("/files")
def attach_file(caller: Calling, store: StoreId, body: NewStoreFile) -> StoreFile:
    """It is indexed in the background, and is searchable once its status is `completed`."""
    return StoreFile.of(caller.attach(store, body.of(body.file_id)))


@router.post("/texts")
async def add_text(request: Request, store: StoreId, body: NewText) -> StoreFile:
    """It is searchable when this returns, and replaces the text of the same name."""
    return StoreFile.of(await with_models(request, lambda caller: caller.add_text(store, body.document())))


@router.get("/files")
def list_store_files(
    caller: Calling, store: StoreId, paging: Paged, status: StatusFilter = None
) -> Listing[StoreFile]:
    return Listing[StoreFile].of(caller.members(store, "read").page(paging, status), StoreFile.of)


@router.get("/sync_failures")
def list_sync_failures(caller: Calling, store: StoreId) -> SyncFailures:
    """What the last sync of each of the store's folders could not read: up to 100 files a folder."""
    failed = caller.sync_failures(store)
    return SyncFailures(
        data=[SyncFailure(filename=storable(name), message=storable(why)) for name, why in failed]
    )


@router.get("/files/{file_id}", dependencies=POLLED)
def retrieve_store_file(caller: Calling, store: StoreId, file_id: str) -> StoreFile:
    return StoreFile.of(caller.members(store, "read").get(file_id))


@router.post("/files/{file_id}")
def replace_attributes(caller: Calling, store: StoreId, file_id: str, body: StoreFileUpdate) -> StoreFile:
    members = caller.members(store, "write")
    members.set_attributes(file_id, body.attributes or {})
    return StoreFile.of(members.get(file_id))


@router.delete("/files/{file_id}")
def detach_file(caller: Calling, store: StoreId, file_id: str) -> Deleted:
    """This also cancels its indexing."""
    caller.members(store, "write").detach(file_id)
    return Deleted(id=file_id, object="vector_store.file.deleted")


@router.get("/files/{file_id}/content")
def retrieve_text(caller: Calling, store: StoreId, file_id: str) -> FileContent:
    """The extracted text, in one part. A hit's `start` and `end` point into it."""
    return FileContent(data=[TextPart(text=caller.members(store, "read").text(file_id))])


@router.get("/files/{file_id}/passages")
def list_passages(
    caller: Calling,
    store: StoreId,
    file_id: str,
    position: Annotated[int, Query(ge=0, le=10**9, description="Of the first one, from 0.")] = 0,
    limit: Annotated[int, Query(ge=1, le=100)] = 20,
) -> Passages:
    members = caller.members(store, "read")
    passages = members.passages(members.get(file_id).file_id, position, limit + 1)
    return Passages(data=passages[:limit], has_more=len(passages) > limit)


@router.get("/files/{file_id}/pages/{page}")
async def retrieve_page(
    request: Request,
    store: StoreId,
    file_id: str,
    page: Annotated[int, Path(ge=1, le=10**9)],
    start: Annotated[int, Query(ge=0, le=10**9)] = 0,
    end: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> PagePicture:
    """A PDF's page as a picture, with the places on it of the text from `start` to `end`."""
    return await with_models(
        request, lambda caller: PagePicture.of(caller.picture(store, file_id, page, start, end))
    )
