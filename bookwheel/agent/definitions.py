"""Making a tool of a typed method. Its docstring is what a model reads, and pydantic makes its schema."""

import inspect
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, get_type_hints

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, create_model

from bookwheel.agent.results import Result
from bookwheel.errors import InputError
from bookwheel.models.chat import is_json
from bookwheel.text.normalise import storable

Effect = Literal["reads", "adds", "erases"]
Need = Literal["tables", "pages"]
_CONFIG = ConfigDict(extra="forbid", str_max_length=16_000, coerce_numbers_to_str=True)
_ARGUMENT = re.compile(r"^    (\w+): (.*(?:\n        .*)*)", re.MULTILINE)


def _as_list(value: object) -> object:
    """Models often send one text, or a list's JSON, in place of a list."""
    if not isinstance(value, str):
        return value
    return json.loads(value) if value.startswith("[") and is_json(value) else [value]


Count = Annotated[int, Field(ge=0, lt=10**8)]
Texts = Annotated[list[str], Field(max_length=32), BeforeValidator(_as_list)]


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, str]  # the description of each
    method: Callable[..., Result]
    effect: Effect
    gives: tuple[str, ...]  # the fields of its result, besides a note
    needs: Need | None = None  # what a document must have for it to be of use

    @cached_property
    def _model(self) -> type[BaseModel]:
        types, given = (
            get_type_hints(self.method, include_extras=True),
            inspect.signature(self.method).parameters,
        )
        fields: dict[str, Any] = {
            name: (types[name], None if given[name].default is None else ...) for name in self.parameters
        }
        return create_model(self.name, __config__=_CONFIG, **fields)

    def schema(self, *, all_required: bool = False) -> dict[str, Any]:
        """With only the keywords that every API takes.

        OpenAI's strict mode wants every parameter required, with null for those that are left out.
        """
        whole, properties = self._model.model_json_schema(), {}
        for name, full in whole["properties"].items():
            own = full.get("anyOf", [full])[0]
            properties[name] = {
                "type": [own["type"], "null"] if all_required and "anyOf" in full else own["type"]
            }
            properties[name] |= {"items": {"type": own["items"]["type"]}} if "items" in own else {}
            properties[name]["description"] = self.parameters[name]
        required = list(properties) if all_required else whole.get("required", [])
        return {
            "type": "object",
            "properties": properties,
            "required": required,
            "additionalProperties": False,
        }

    def checked(self, arguments: object) -> dict[str, Any]:
        """An argument that is null or blank counts as left out."""
        given = _mapping(arguments)
        if unknown := [str(name)[:80] for name in given if name not in self.parameters]:
            raise InputError(
                f"{self.name} has no argument {unknown[0]!r}. It takes: {', '.join(self.parameters)}."
            )
        filled = {
            name: storable(value) if isinstance(value, str) else value
            for name, value in given.items()
            if (value.strip() if isinstance(value, str) else value is not None)
        }
        try:
            return dict(self._model.model_validate(filled))
        except ValidationError as error:
            name, problem = str(error.errors()[0]["loc"][0]), error.errors()[0]
            what = (
                f"{self.name} needs the argument {name!r}"
                if problem["type"] == "missing"
                else f"{name}: {problem['msg']}"
            )
            raise InputError(f"{what}. {self.parameters[name]}") from None


def tool(effect: Effect, *gives: str, needs: Need | None = None) -> Callable[[Callable[..., Result]], Tool]:
    """The method's docstring has a description and then `Args:`. Optional parameters default to None."""

    def define(method: Callable[..., Result]) -> Tool:
        description, _, listed = (inspect.getdoc(method) or "").partition("Args:")
        parameters = {name: " ".join(text.split()) for name, text in _ARGUMENT.findall(listed)}
        return Tool(method.__name__, " ".join(description.split()), parameters, method, effect, gives, needs)

    return define


def _mapping(arguments: object) -> Mapping[str, object]:
    try:
        given = json.loads(arguments.strip() or "{}") if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        raise InputError("The arguments are not valid JSON. Call again, with one JSON object.") from None
    if given is not None and not isinstance(given, Mapping):
        raise InputError("The arguments must be one JSON object, with a key for each.")
    return given or {}
