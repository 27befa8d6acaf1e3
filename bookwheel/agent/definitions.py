"""The tools, as a model reads about them. Every schema and function is made from these."""

import json
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from bookwheel.errors import InputError
from bookwheel.models.chat import is_json
from bookwheel.text.normalise import storable

_JSON_TYPES: dict[object, dict[str, Any]] = {
    str: {"type": "string"},
    int: {"type": "integer"},
    list[str]: {"type": "array", "items": {"type": "string"}},
}
_LONGEST_TEXT, _LONGEST_LIST = 16_000, 32


class Parameter(NamedTuple):
    name: str
    description: str
    kind: object = str
    required: bool = False


class Definition(NamedTuple):
    name: str
    subject: Literal["documents", "memory"]
    effect: Literal["reads", "adds", "erases"]
    description: str
    parameters: tuple[Parameter, ...]
    returns: tuple[str, ...] = ()  # the fields of its result, besides a note

    def schema(self, *, all_required: bool = False) -> dict[str, Any]:
        """OpenAI's strict mode wants every parameter required, with null for those that are left out."""
        properties = {}
        for parameter in self.parameters:
            own = {**_JSON_TYPES[parameter.kind], "description": parameter.description}
            is_nullable = all_required and not parameter.required
            properties[parameter.name] = own | {"type": [own["type"], "null"]} if is_nullable else own
        required = [parameter.name for parameter in self.parameters if all_required or parameter.required]
        return {
            "type": "object",
            "properties": properties,
            "required": required,
            "additionalProperties": False,
        }

    def checked(self, arguments: object) -> dict[str, Any]:
        given = _mapping(arguments)
        names = [parameter.name for parameter in self.parameters]
        if unknown := [str(name)[:80] for name in given if name not in names]:
            raise InputError(f"{self.name} has no argument {unknown[0]!r}. It takes: {', '.join(names)}.")
        checked = {}
        for parameter in self.parameters:
            value = given.get(parameter.name)
            if value is not None and value != [] and (not isinstance(value, str) or value.strip()):
                checked[parameter.name] = _value(parameter, value)
            elif parameter.required:
                raise InputError(
                    f"{self.name} needs the argument {parameter.name!r}. {parameter.description}"
                )
        return checked


def _mapping(arguments: object) -> Mapping[str, object]:
    try:
        given = json.loads(arguments.strip() or "{}") if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        raise InputError("The arguments are not valid JSON. Call again, with one JSON object.") from None
    if given is not None and not isinstance(given, Mapping):
        raise InputError("The arguments must be one JSON object, with a key for each.")
    return given or {}


def _value(parameter: Parameter, value: object) -> object:
    """What can mean only one thing is taken so: "3" for 3, and a text for a list of one."""
    if parameter.kind is int:
        digits = str(value).removesuffix(".0") if isinstance(value, int | float | str) else ""
        if digits.isdecimal() and len(digits) < 9:
            return int(digits)
        raise InputError(f"{parameter.name} must be a whole number, from 0 up.")
    if parameter.kind is str:
        return _text(parameter, value)
    if isinstance(value, str) and value.startswith("[") and is_json(value):
        value = json.loads(value)
    listed = value if isinstance(value, list) else [value]
    if len(listed) > _LONGEST_LIST:
        raise InputError(f"{parameter.name} may have at most {_LONGEST_LIST} entries.")
    return [_text(parameter, item) for item in listed]


def _text(parameter: Parameter, value: object) -> str:
    if type(value) not in (str, int) or len(str(value)) > _LONGEST_TEXT:
        raise InputError(
            f"{parameter.name} takes text of at most {_LONGEST_TEXT:,} characters. {parameter.description}"
        )
    return storable(str(value))


QUERY = Parameter("query", "One question, in the words that the answer would use.", required=True)
_STORE = Parameter("store", "The name of one store. Leave it out for all of them.")
_WHERE = Parameter(
    "where",
    'Conditions on attributes, all to hold, such as ["team=sales", "year>=2025"]. Usually leave it out.',
    list[str],
)

DEFINITIONS = (
    Definition(
        "file_search",
        "documents",
        "reads",
        "Search the user's documents by meaning and by keyword. Use it before answering anything that they "
        "may cover, once for each thing that you need to know. It returns the best passages, each with its "
        "source, page, any date and a score from 0 to 1, or says that nothing relevant was found. It cannot "
        "count or sum up all documents, and does not search the web.",
        (QUERY, _STORE, Parameter("document", "A document's name, to search only that one."), _WHERE),
        ("queries", "passages"),
    ),
    Definition(
        "read_document",
        "documents",
        "reads",
        "Read a document in order. Use it when a passage that you found breaks off or refers to the text "
        "around it, or to go through a whole document. It returns a stretch of text, and `next`, the "
        "position to go on from. It cannot search, and reads only documents in the stores.",
        (
            Parameter("document", "The `document` or `source` of a result.", required=True),
            Parameter(
                "position", "Where to start: a result's `next` to read on, or 0 for the beginning.", int
            ),
            Parameter("page", "A page to start at, in place of a position.", int),
        ),
        ("passages", "next"),
    ),
    Definition(
        "list_sources",
        "documents",
        "reads",
        "List what can be searched: the stores, their attributes, and the names and titles of their "
        "documents. Use it to learn what there is, or a document's exact name. It returns no text of a "
        "document.",
        (
            _STORE,
            Parameter("containing", "Only documents whose name or title has this text."),
            _WHERE,
            Parameter("position", "The `next` of the last listing, to go on from there.", int),
        ),
        ("stores", "documents", "next"),
    ),
    Definition(
        "remember",
        "memory",
        "adds",
        "Keep one fact for later conversations: a preference, a decision, or a problem's cause and fix. "
        "Leave out guesses, secrets, and what the documents say already. It returns the fact's id and any "
        "close facts. It never notices a contradiction by itself: to correct a fact, give its id as "
        "`supersedes`.",
        (
            Parameter(
                "text", "One sentence that stands alone, with names and dates spelled out.", required=True
            ),
            Parameter("supersedes", "The id of a fact that this one makes untrue."),
            Parameter("at", "The day when it became true, such as 2026-03-14. Leave it out for today."),
            Parameter("source", "Where it comes from, such as a ticket or a file."),
        ),
        ("memory", "memories"),
    ),
    Definition(
        "recall",
        "memory",
        "reads",
        "Search what was remembered or said in earlier conversations. Use it when a task starts, and when "
        "the user refers to the past or a problem may have occurred before. It returns facts and turns with "
        "their ids and dates, or says that nothing relevant is remembered. It does not search the "
        "documents.",
        (QUERY, Parameter("as_of", "A day such as 2026-03-14, to get what held then. Leave it out for now.")),
        ("memories",),
    ),
    Definition(
        "forget",
        "memory",
        "erases",
        "Forget one memory with all of its earlier versions. Use it only when the user asks for that. It is "
        "hidden at once, and erased after a week, until when only a person can undo it. For a fact that has "
        "changed, use remember with `supersedes`. It returns how many versions it hid, and cannot delete "
        "documents.",
        (Parameter("id", "The memory's id, from recall or remember.", required=True),),
    ),
)
