"""Stores."""

from fastapi import APIRouter

from bookwheel.api.bodies import NewStore, StoreUpdate
from bookwheel.api.objects import Deleted, Listing, VectorStore
from bookwheel.api.routes import Paged, StoreId
from bookwheel.api.state import Calling

router = APIRouter(prefix="/v1/vector_stores", tags=["Vector stores"])


@router.post("")
def create_store(caller: Calling, body: NewStore) -> VectorStore:
    return VectorStore.of(caller.create_store(body.changes(), body.attachments()))


@router.get("")
def list_stores(caller: Calling, paging: Paged) -> Listing[VectorStore]:
    return Listing[VectorStore].of(caller.stores(paging), VectorStore.of)


@router.get("/{store}")
def retrieve_store(caller: Calling, store: StoreId) -> VectorStore:
    return VectorStore.of(caller.store(store))


@router.post("/{store}")
def update_store(caller: Calling, store: StoreId, body: StoreUpdate) -> VectorStore:
    return VectorStore.of(caller.update_store(store, body.changes()))


@router.delete("/{store}")
def delete_store(caller: Calling, store: StoreId) -> Deleted:
    """Its uploads stay in the library."""
    return Deleted(id=caller.delete_store(store), object="vector_store.deleted")
