"""Feedback on hits."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel

from bookwheel.api.bodies import NewFeedback
from bookwheel.api.routes import StoreId
from bookwheel.api.state import Calling
from bookwheel.records import Feedback

router = APIRouter(prefix="/v1/vector_stores/{store}/feedback", tags=["Search"])


class Marks(BaseModel):
    object: Literal["list"] = "list"
    data: list[Feedback]


@router.post("")
def mark_hit(caller: Calling, store: StoreId, body: NewFeedback) -> NewFeedback:
    """Note whether a hit, given by its `file_id`, `start` and `end`, answers the query."""
    caller.mark(store, body.file_id, (body.start, body.end), body.query, body.relevant)
    return body


@router.get("")
def list_feedback(caller: Calling, store: StoreId) -> Marks:
    """Each entry is a row of a file of questions, for `bookwheel eval`."""
    return Marks(data=caller.feedback(store))
