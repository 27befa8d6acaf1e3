"""The routes, and the parameters that several of them take."""

from typing import Annotated, Literal

from fastapi import Depends, Path, Query, Response

from bookwheel.upload_records import Paging, Status

Order = Literal["asc", "desc"]
_POLL_MILLISECONDS = 100  # without the header, OpenAI's client sleeps for a second


async def _paging(
    limit: Annotated[int, Query(ge=1, le=100)] = 20,
    order: Order = "desc",
    after: str | None = None,
    before: str | None = None,
) -> Paging:
    return Paging(limit, order == "asc", after, before)


async def _suggest_a_pace(response: Response) -> None:
    response.headers["openai-poll-after-ms"] = str(_POLL_MILLISECONDS)


StoreId = Annotated[str, Path(description="A store's id or name.")]
Paged = Annotated[Paging, Depends(_paging)]
StatusFilter = Annotated[Status | None, Query(alias="filter")]
POLLED = [Depends(_suggest_a_pace)]
