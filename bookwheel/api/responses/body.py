"""A request for a response. What Bookwheel cannot do is refused, and what is only a hint is ignored."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from bookwheel.agent.documents import USUAL_SEARCH
from bookwheel.api.bodies import Body, Combination, Comparison, Metadata, Name, RankingOptions, SearchBody
from bookwheel.filters import parse_filter
from bookwheel.retrieval.pipeline import Request
from bookwheel.text.normalise import storable

MOST_ITEMS = 2000
_DEPTH = 64
_CHOICES = ("file_search", "function")
Words = Annotated[str, AfterValidator(storable)]
_HINTS = (
    *("reasoning", "user", "safety_identifier", "prompt_cache_key", "prompt_cache_retention"),
    *("prompt_cache_options", "service_tier", "stream_options", "truncation", "top_logprobs"),
)


class Open(BaseModel):
    """Clients send items back with every field that they got."""

    model_config = ConfigDict(allow_inf_nan=False)


class TextPart(Open):
    type: Literal["input_text", "output_text"]
    text: Words


def _as_parts(content: object) -> object:
    return [{"type": "input_text", "text": content}] if isinstance(content, str) else content


Parts = Annotated[list[TextPart], BeforeValidator(_as_parts, json_schema_input_type=str | list[TextPart])]


def text_of(parts: Sequence[TextPart]) -> str:
    return "\n".join(part.text for part in parts)


class Message(Open):
    type: Literal["message"]
    role: Literal["user", "assistant", "system", "developer"]
    content: Parts


class FunctionCall(Open):
    type: Literal["function_call"]
    call_id: Name
    name: Name
    arguments: Words


class FunctionOutput(Open):
    type: Literal["function_call_output"]
    call_id: Name
    output: Parts


class SearchCall(Open):
    type: Literal["file_search_call"]
    queries: list[Words]


class Reasoning(Open):
    type: Literal["reasoning"]


class Reference(Open):
    """Stands for an item of an earlier response's output."""

    type: Literal["item_reference"]
    id: Name


_Whole = Message | FunctionCall | FunctionOutput | SearchCall | Reasoning
Item = Annotated[_Whole, Field(discriminator="type")]
GivenItem = Annotated[_Whole | Reference, Field(discriminator="type")]


def _as_items(given: object) -> object:
    listed = [{"role": "user", "content": given}] if isinstance(given, str) else given
    if not isinstance(listed, list):
        return listed
    return [_typed(item) if isinstance(item, dict) else item for item in listed]


def _typed(item: dict[str, Any]) -> dict[str, Any]:
    return {"type": "item_reference" if set(item) == {"id"} else "message"} | item


def _is_a_filter(given: object) -> object:
    """It stays as it was given, to be shown in the response."""
    return given if given is None or parse_filter(given, shorthand=False) else None


class FileSearchTool(Body):
    type: Literal["file_search"]
    vector_store_ids: list[Name] = Field(min_length=1, max_length=100)
    max_num_results: int | None = Field(None, ge=1, le=50)
    filters: Annotated[
        Any, BeforeValidator(_is_a_filter, json_schema_input_type=Comparison | Combination | None)
    ] = None
    ranking_options: RankingOptions | None = None

    def search(self) -> Request:
        settings = self.model_dump(include={"max_num_results", "filters", "ranking_options"})
        request = SearchBody.model_validate({"query": [], "explain": True, **settings}).request()
        has_threshold = self.ranking_options and self.ranking_options.score_threshold is not None
        return request if has_threshold else replace(request, min_score=USUAL_SEARCH.min_score)


class FunctionTool(Open):
    type: Literal["function"]
    name: Name
    description: Words | None = None
    parameters: dict[str, Any] | None = None
    strict: bool | None = None


class NamedChoice(Body):
    type: Literal["file_search", "function"]
    name: Name | None = None


class Format(Body):
    type: Literal["text", "json_object", "json_schema"]
    name: Name | None = None
    description: Words | None = None
    schema_: dict[str, Any] | None = Field(None, alias="schema")
    strict: bool | None = None


class TextOptions(Open):
    format: Format | None = None


class NewResponse(Body):
    model: Name | None = Field(None, description="Ignored: the server's chat model answers.")
    input: Annotated[
        list[GivenItem],
        BeforeValidator(_as_items, json_schema_input_type=str | list[GivenItem]),
        Field(max_length=MOST_ITEMS),
    ] = Field(default_factory=list, examples=["How much notice do I have to give?"])
    instructions: Words | None = None
    tools: list[Annotated[FileSearchTool | FunctionTool, Field(discriminator="type")]] = Field(
        default_factory=list, max_length=128
    )
    tool_choice: Literal["auto", "none", "required"] | NamedChoice = "auto"
    parallel_tool_calls: bool = True
    max_tool_calls: int | None = Field(None, ge=1)
    include: list[Name] = Field(default_factory=list)
    text: TextOptions = TextOptions()
    stream: bool = False
    store: bool = True
    previous_response_id: Name | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, ge=0, le=1)
    max_output_tokens: int | None = Field(None, ge=1, le=10**7)
    metadata: Metadata = Field(default_factory=dict)
    background: Literal[False] = False

    @model_validator(mode="before")
    @classmethod
    def _without_hints_and_nulls(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        if isinstance(choice := given.get("tool_choice"), dict) and choice.get("type") not in _CHOICES:
            raise ValueError("tool_choice may name only file_search or a function")
        if _is_too_deep(given):
            raise ValueError(f"The body is nested more than {_DEPTH} deep")
        return {name: value for name, value in given.items() if value is not None and name not in _HINTS}

    @model_validator(mode="after")
    def _tools_are_distinct(self) -> Self:
        names = [tool.name if isinstance(tool, FunctionTool) else tool.type for tool in self.tools]
        if len(set(names)) < len(names):
            raise ValueError("Two tools have one name. Give file_search once, with all of its stores")
        choice = self.tool_choice
        if isinstance(choice, NamedChoice) and (choice.name or choice.type) not in names:
            raise ValueError("tool_choice names a tool that is not in tools")
        if choice == "required" and not names:
            raise ValueError('tool_choice "required" needs a tool')
        return self

    @property
    def file_search(self) -> FileSearchTool | None:
        return next((tool for tool in self.tools if isinstance(tool, FileSearchTool)), None)

    @property
    def functions(self) -> list[FunctionTool]:
        return [tool for tool in self.tools if isinstance(tool, FunctionTool)]

    @property
    def forced(self) -> str | None:
        """The name of the tool that must be called first."""
        if isinstance(self.tool_choice, NamedChoice):
            return self.tool_choice.name or self.tool_choice.type
        return "file_search" if self.tool_choice == "required" and not self.functions else None

    def chat_options(self) -> dict[str, Any]:
        options: dict[str, Any] = {"temperature": self.temperature, "top_p": self.top_p}
        options["max_tokens"] = self.max_output_tokens
        if (form := self.text.format) and form.type != "text":
            details = form.model_dump(by_alias=True, exclude_none=True, exclude={"type"})
            options["response_format"] = {"type": form.type} | ({"json_schema": details} if details else {})
        return {name: value for name, value in options.items() if value is not None}


def _is_too_deep(given: object) -> bool:
    level = [given]
    for _ in range(_DEPTH):
        level = [
            inner
            for outer in level
            if isinstance(outer, dict | list)
            for inner in (outer.values() if isinstance(outer, dict) else outer)
        ]
    return bool(level)
