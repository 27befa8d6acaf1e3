"""Memory. Each route is a method of `Memory`, with the same arguments and `namespace`."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field, PlainValidator

from bookwheel.api.bodies import Body, Name
from bookwheel.api.state import Calling, with_models
from bookwheel.filters import check_attributes
from bookwheel.memory.memory import Format
from bookwheel.recollections import Kind, Recollection, Turn
from bookwheel.records import Value

router = APIRouter(prefix="/v1/memories", tags=["Memory"])

Attributes = Annotated[
    dict[str, Value], PlainValidator(check_attributes, json_schema_input_type=dict[str, Value])
]
Time = Annotated[str, Field(description="ISO 8601.", examples=["2026-03-14T09:30:00Z"])]


class InNamespace(Body):
    namespace: Name = "default"

    def arguments(self) -> dict[str, Any]:
        """Those that were given, so that the defaults are the method's own."""
        return {name: getattr(self, name) for name in self.model_fields_set - {"namespace", "also"}}


class Remember(InNamespace):
    text: str = Field(examples=["Stand-up is at 09:00."])
    key: str | None = None
    supersedes: str | None = None
    at: Time | None = None
    topic: str | None = None
    attributes: Attributes | None = None
    source: str | None = None
    expires: Time | None = None
    pinned: bool | None = None


class NewTurn(Body):
    speaker: str
    text: str
    at: Time | None = None
    ref: str | None = None
    attributes: Attributes = Field(default_factory=dict)


class Record(InNamespace):
    turns: list[NewTurn] = Field(max_length=1000)
    thread: str = "default"
    expires: Time | None = None


class Question(InNamespace):
    query: str
    also: list[Name] = Field(default_factory=list, max_length=100, description="More namespaces to look in.")


class Recall(Question):
    k: int = 10
    as_of: Time | None = None
    where: dict[str, Any] | None = None
    kind: Kind | None = None
    rerank: bool = True
    min_score: float = 0.0


class Context(Question):
    budget: int = 1000
    min_score: float = 0.05


class Facts(InNamespace):
    as_of: Time | None = None


class Turns(InNamespace):
    thread: str | None = None


class OneMemory(InNamespace):
    id: str


class Clear(Body):
    namespace: Name  # no default, for the one call that erases everything


class Reflect(InNamespace):
    thread: str = "default"
    since: Time | None = None


class Export(InNamespace):
    format: Format = "markdown"


class Import(Export):
    text: str
    forget_missing: bool = False


class Memories(BaseModel):
    object: Literal["list"] = "list"
    data: list[Recollection]


class Namespaces(BaseModel):
    object: Literal["list"] = "list"
    data: list[str]


class Text(BaseModel):
    text: str


class Imported(BaseModel):
    added: int
    updated: int
    unchanged: int
    removed: int
    warnings: list[list[str]] = Field(description="Pairs of an id and a reason.")
    changes: list[list[str]] = Field(description="Pairs of an id and an action.")


class Erased(BaseModel):
    erased: int


@router.post("")
async def remember(request: Request, body: Remember) -> Recollection:
    return await with_models(
        request, lambda c: c.memory("write", body.namespace).remember(**body.arguments())
    )


@router.post("/record")
async def record(request: Request, body: Record) -> Memories:
    arguments: dict[str, Any] = body.arguments() | {"turns": [Turn(**vars(turn)) for turn in body.turns]}
    return Memories(
        data=await with_models(request, lambda c: c.memory("write", body.namespace).record(**arguments))
    )


@router.post("/search")
async def recall(request: Request, body: Recall) -> Memories:
    found = await with_models(
        request, lambda c: c.memory("read", body.namespace, body.also).recall(**body.arguments())
    )
    return Memories(data=found)


@router.post("/context")
async def context(request: Request, body: Context) -> Text:
    text = await with_models(
        request, lambda c: c.memory("read", body.namespace, body.also).context(**body.arguments())
    )
    return Text(text=text)


@router.post("/facts")
def list_facts(caller: Calling, body: Facts) -> Memories:
    return Memories(data=caller.memory("read", body.namespace).facts(body.as_of))


@router.post("/turns")
def list_turns(caller: Calling, body: Turns) -> Memories:
    return Memories(data=caller.memory("read", body.namespace).turns(body.thread))


@router.post("/history")
def history(caller: Calling, body: OneMemory) -> Memories:
    return Memories(data=caller.memory("read", body.namespace).history(body.id))


@router.post("/forget")
def forget(caller: Calling, body: OneMemory) -> Erased:
    return Erased(erased=caller.memory("write", body.namespace).forget(body.id))


@router.post("/hide")
def hide(caller: Calling, body: OneMemory) -> Memories:
    return Memories(data=caller.memory("write", body.namespace).hide(body.id))


@router.post("/hidden")
def list_hidden(caller: Calling, body: InNamespace) -> Memories:
    return Memories(data=caller.memory("read", body.namespace).hidden())


@router.post("/unhide")
async def unhide(request: Request, body: OneMemory) -> Memories:
    return Memories(
        data=await with_models(request, lambda c: c.memory("write", body.namespace).unhide(body.id))
    )


@router.post("/clear")
def clear(caller: Calling, body: Clear) -> Erased:
    return Erased(erased=caller.memory("write", body.namespace).clear())


@router.post("/reflect")
async def reflect(request: Request, body: Reflect) -> Memories:
    """It waits for the server's chat model."""
    written = await with_models(
        request, lambda c: c.memory("write", body.namespace).reflect(**body.arguments()), chats=True
    )
    return Memories(data=written)


@router.post("/export")
def export_memory(caller: Calling, body: Export) -> Text:
    return Text(text=caller.memory("read", body.namespace).export(body.format))


@router.post("/import")
async def import_memory(request: Request, body: Import) -> Imported:
    report = await with_models(
        request, lambda c: c.memory("write", body.namespace).import_(**body.arguments())
    )
    return Imported.model_validate(vars(report))


@router.get("/namespaces")
def list_namespaces(caller: Calling) -> Namespaces:
    return Namespaces(data=caller.namespaces())
