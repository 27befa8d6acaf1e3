"""Many files attached at once."""

from fastapi import APIRouter

from bookwheel.api.bodies import NewBatch
from bookwheel.api.objects import FileBatch, Listing, StoreFile
from bookwheel.api.routes import POLLED, Paged, StatusFilter, StoreId
from bookwheel.api.state import Calling

router = APIRouter(prefix="/v1/vector_stores/{store}/file_batches", tags=["File batches"])


@router.post("")
def create_batch(caller: Calling, store: StoreId, body: NewBatch) -> FileBatch:
    return FileBatch.of(caller.attach_batch(store, body.attachments()))


@router.get("/{batch_id}", dependencies=POLLED)
def retrieve_batch(caller: Calling, store: StoreId, batch_id: str) -> FileBatch:
    return FileBatch.of(caller.members(store, "read").batch(batch_id))


@router.post("/{batch_id}/cancel")
def cancel_batch(caller: Calling, store: StoreId, batch_id: str) -> FileBatch:
    """Files that are indexed already stay."""
    members = caller.members(store, "write")
    members.cancel(batch_id)
    return FileBatch.of(members.batch(batch_id))


@router.get("/{batch_id}/files")
def list_batch_files(
    caller: Calling, store: StoreId, batch_id: str, paging: Paged, status: StatusFilter = None
) -> Listing[StoreFile]:
    return Listing[StoreFile].of(caller.members(store, "read").page(paging, status, batch_id), StoreFile.of)
