"""Every failure as OpenAI's error body, with the status that makes its client raise the right class."""

import logging
from asyncio import CancelledError
from typing import Any

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.responses import Response

from bookwheel import events
from bookwheel.errors import (
    BusyError,
    ForbiddenError,
    InputError,
    ModelError,
    NotFoundError,
    RefusedError,
    StorageError,
    UnknownKeyError,
    WrongEmbedderError,
)
from bookwheel.text.normalise import storable

_REFUSALS = {InputError: 400, UnknownKeyError: 401, ForbiddenError: 403, NotFoundError: 404, BusyError: 429}
_CODES = {401: "invalid_api_key", 404: "not_found", 413: "too_large", 429: "rate_limit_exceeded"}
_MODEL = "model_error"  # a code, since the status does not tell a model's fault from others
# A search of stores has OpenAI's names, and memory has Python's.
_OTHER_NAMES = {
    ours: f". A search of stores has {theirs}"
    for ours, theirs in {
        "k": "max_num_results",
        "where": "filters",
        "rerank": "ranking_options.ranker",
        "min_score": "ranking_options.score_threshold",
    }.items()
} | {"max_num_results": ". Recall has k"}


class UnknownResponseError(InputError):
    """A conversation cannot go on from there."""


class Error(BaseModel):
    message: str
    type: str
    param: str | None
    code: str | None


class ErrorBody(BaseModel):
    error: Error


def response_to(error: BaseException, request_id: str) -> Response:
    if isinstance(error, RequestValidationError):
        return _invalid(error.errors()[0])
    if isinstance(error, HTTPException) and not isinstance(error.__cause__, OSError):
        return _response(error.status_code, error.detail, dict(error.headers or {}))
    if isinstance(error, CancelledError):
        return _response(503, "The server is stopping. Try again shortly.")
    if isinstance(error, UnknownResponseError):
        return _response(400, str(error), param="previous_response_id", code="previous_response_not_found")
    if isinstance(error, WrongEmbedderError):
        advice = "Search it in keyword mode, or name other stores."
        problem = f"{error.store!r} was indexed with another embedder than the server's."
        return _response(400, f"{problem} {advice}", code=_MODEL)
    for kind, status in _REFUSALS.items():
        if isinstance(error, kind):
            wait = {"Retry-After": str(error.seconds)} if isinstance(error, BusyError) else {}
            return _response(status, str(error), {"WWW-Authenticate": "Bearer"} if status == 401 else wait)
    return _fault(error, request_id)


def message_of(error: BaseException, request_id: str) -> str:
    """For a failure that cannot have a status of its own."""
    return ErrorBody.model_validate_json(bytes(response_to(error, request_id).body)).error.message


def _fault(error: BaseException, request_id: str) -> Response:
    """The server's paths and endpoints are for its log, not for its clients."""
    events.note("request failed", logging.ERROR, request_id=request_id, **events.fault(error))
    advice = f"The server's log has the cause, under the request id {request_id}."
    if isinstance(error, RefusedError) and error.is_too_long:
        fix = "Shorten it, or ask for fewer results."
        problem = f"The conversation and its results are too long for the chat model. {fix}"
        return _response(400, problem, code="context_length_exceeded")
    if isinstance(error, RefusedError):  # not a 503, which clients would send again
        causes = "It may not take these tools or options, or be set up wrongly."
        return _response(400, f"The chat model refused the request. {causes} {advice}", code=_MODEL)
    if isinstance(error, ModelError):
        problem = "A model is down, not set, or gave a reply that cannot be used."
        return _response(503, f"{problem} {advice}", code=_MODEL)
    if isinstance(error, StorageError | HTTPException):
        return _response(
            503,
            f"The library could not be read or written. Its disk may be full, or its database down. {advice}",
        )
    return _response(500, f"Something went wrong in the server. {advice}")


def _invalid(problem: dict[str, Any]) -> Response:
    if problem["type"] == "json_invalid":
        return _response(400, f"The body is not valid JSON, at character {problem['loc'][1]}.")
    param = ".".join(str(step)[:80] for step in problem["loc"][1:] if not str(step).startswith("["))
    if not param and problem["type"] != "value_error":
        return _response(400, "The body must be a JSON object, sent with Content-Type: application/json.")
    message = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if problem["type"] == "extra_forbidden":
        message = "There is no such parameter" + _OTHER_NAMES.get(param, "")
    return _response(400, f"{param}: {message}." if param else f"{message}.", param=param or None)


def _response(
    status: int, message: str, headers: dict[str, str] | None = None, param: str | None = None, code: str = ""
) -> Response:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    error = Error(
        message=storable(message), type=kind, param=param and storable(param), code=code or _CODES.get(status)
    )
    return Response(ErrorBody(error=error).model_dump_json(), status, headers, "application/json")
