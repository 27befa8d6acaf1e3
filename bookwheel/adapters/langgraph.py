"""A store for LangGraph. Each item is an entry in one namespace of memory."""

import asyncio
import json
import operator
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from bookwheel.errors import InputError, MissingExtraError
from bookwheel.memory.memory import Memory
from bookwheel.memory_records import Recollection
from bookwheel.retrieval.pipeline import MAX_HITS

try:
    from langgraph.store import base
except ImportError as error:
    raise MissingExtraError("This adapter needs LangGraph", "frameworks") from error

Labels = tuple[str, ...]  # what LangGraph calls a namespace
_PREFIX = "langgraph:"
_ORDERS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


class BookwheelStore(base.BaseStore):
    """`search` with a query is Bookwheel's recall, so it needs no `index` settings."""

    def __init__(self, memory: Memory) -> None:
        self._memory, self._entries = memory, memory.entries()

    def batch(self, ops: Iterable[base.Op]) -> list[base.Result]:
        return [self._run(op) for op in ops]

    async def abatch(self, ops: Iterable[base.Op]) -> list[base.Result]:
        return await asyncio.to_thread(self.batch, ops)

    def _run(self, op: base.Op) -> base.Result:
        if isinstance(op, base.SearchOp):
            return self._search(op)
        if isinstance(op, base.ListNamespacesOp):
            return self._list_namespaces(op)
        key = f"{_folder(op.namespace)}.{op.key}"
        if isinstance(op, base.GetOp):
            entry = self._entries.get(key)
            return base.Item(**_fields(entry)) if entry else None
        if op.value is None:
            self._entries.remove([key])
        else:
            self._put(key, dict(op.value), op)
        return None

    def _put(self, key: str, value: dict[str, Any], op: base.PutOp) -> None:
        def payload(old: Recollection | None) -> object:
            created = _fields(old)["created_at"] if old else datetime.now(UTC)
            return {"value": value, "created_at": created.isoformat()}

        paths = ["$"] if op.index is None else op.index or []
        found = ([_words(value)] if path == "$" else base.get_text_at_path(value, path) for path in paths)
        self._entries.put(key, "\n".join(text for texts in found for text in texts), payload)

    def _search(self, op: base.SearchOp) -> list[base.SearchItem]:
        """As in LangGraph's own store, items with nothing indexed come last, and have no score."""
        every = self._entries.under(_folder(op.namespace_prefix))
        passing = [entry for entry in every if _passes(_fields(entry)["value"], op.filter or {})]
        end = op.offset + op.limit
        if op.query and end > 0 and (indexed := [entry.id for entry in passing if entry.text != entry.key]):
            best = self._entries.search(op.query, indexed, min(end, MAX_HITS))
            ranked = {entry.id for entry in best}
            passing = best + [entry for entry in passing if entry.id not in ranked]
        return [base.SearchItem(**_fields(entry), score=entry.score) for entry in passing[op.offset : end]]

    def _list_namespaces(self, op: base.ListNamespacesOp) -> list[Labels]:
        every = {_address(entry)[0] for entry in self._entries.under(_PREFIX)}
        found = (own for own in every if all(_matches(own, each) for each in op.match_conditions or ()))
        return sorted({labels[: op.max_depth] for labels in found})[op.offset : op.offset + op.limit]


def _folder(labels: Labels) -> str:
    """The start of its items' keys. No label is empty or has a dot, so two dots end the labels."""
    if not all(isinstance(label, str) and label and "." not in label for label in labels):
        raise base.InvalidNamespaceError(f"A label must be a string, not empty and with no dot: {labels!r}.")
    return _PREFIX + "".join(f"{label}." for label in labels)


def _address(entry: Recollection) -> tuple[Labels, str]:
    labels, _, key = str(entry.key).removeprefix(_PREFIX).partition("..")
    return tuple(labels.split(".")), key


def _fields(entry: Recollection) -> dict[str, Any]:
    """An item that was corrected as a fact has only its text."""
    kept: dict[str, Any] = json.loads(entry.payload) if entry.payload else {"value": {"text": entry.text}}
    created = datetime.fromisoformat(kept.get("created_at", entry.at.isoformat()))
    (labels, key), updated = _address(entry), entry.confirmations[-1].at
    times = {"created_at": min(created, updated), "updated_at": updated}
    return {"namespace": labels, "key": key, "value": kept["value"], **times}


def _words(value: object) -> str:
    if isinstance(value, Mapping):
        return "\n".join(f"{name}: {_words(part)}" for name, part in value.items())
    return ", ".join(map(_words, value)) if isinstance(value, list | tuple) else str(value)


def _matches(labels: Labels, condition: base.MatchCondition) -> bool:
    size = len(condition.path)
    part = labels[:size] if condition.match_type == "prefix" else labels[len(labels) - size :]
    return size <= len(labels) and all(
        wanted in ("*", own) for wanted, own in zip(condition.path, part, strict=True)
    )


def _passes(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, list | tuple):
        return isinstance(value, list) and len(value) == len(wanted) and all(map(_passes, value, wanted))
    if not isinstance(wanted, Mapping):
        return bool(value == wanted)
    if any(name.startswith("$") for name in wanted):
        return all(_compares(value, name, limit) for name, limit in wanted.items())
    return isinstance(value, dict) and all(_passes(value.get(name), part) for name, part in wanted.items())


def _compares(value: Any, name: str, limit: Any) -> bool:
    if name in ("$eq", "$ne"):
        return bool(value == limit) == (name == "$eq")
    if name not in _ORDERS:
        raise InputError(f"Unknown operator {name!r}. Use one of: $eq, $ne, {', '.join(_ORDERS)}.")
    try:
        return bool(_ORDERS[name](value, limit))
    except TypeError:  # the item lacks the field, or has another kind of value there
        return False
