"""Facts as a page of Markdown that people can edit, and the edits to one as writes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import groupby
from textwrap import dedent, indent

from bookwheel.errors import InputError
from bookwheel.ingest.writer import note
from bookwheel.memory import checks, facts, forgetting
from bookwheel.memory.facts import Claim
from bookwheel.memory.namespace import Namespace
from bookwheel.memory_records import Recollection, check_time
from bookwheel.readers.front_matter import FRONT_MATTER
from bookwheel.records import NewDocument, Report
from bookwheel.storage.catalogue.memory_table import MemoryTable
from bookwheel.timeline import text_hash, wording

_HELP = "Edit a line to correct it, and keep its comment. Add a line for a new fact."
_STAMP = re.compile(r"<!-- Exported (\S+) from (\w+)\. ")
_MARKUP = re.compile(r"[\\<\[&]|(?<![^\n])[ \t]*[-+*#>`~=_|]|(?<=^\d)[.)]|(?<=^\d\d)[.)]|#$")
_ESCAPE = r"\\(?P<escaped>[\\<\[\]&+*#>`~=_|.)-])"
_COMMENT = r"<!--(?P<comment>(?:(?!<!--).)*?)-->"
_AS_EXPORTED = re.compile(f"{_ESCAPE}|{_COMMENT}", re.DOTALL)
_AS_TYPED = re.compile(f"(?P<code>```.*?```|`[^`\n]+`)|{_ESCAPE}|{_COMMENT}", re.DOTALL)
_BULLET = re.compile(r" {0,3}(?:[-*+]|\d+[.)])(?:\s|$)")
_PIN = re.compile(r"(?:\[pinned\]|\\\[pinned\\\])\s+", re.IGNORECASE)
_ID = re.compile(r"(?<!\\)<!--[^<>]{0,200}?(mem_[0-9a-f]{24})[^<>]{0,200}?-->")


@dataclass(frozen=True)
class Line:
    text: str
    topic: str | None
    pinned: bool
    id: str | None


def _render(facts: Sequence[Recollection], store: str) -> str:
    parts = ["# Long-term memory", f"<!-- Exported {datetime.now(UTC).isoformat()} from {store}. {_HELP} -->"]
    for topic, group in groupby(sorted(facts, key=lambda f: (f.topic or "", f.at)), key=lambda f: f.topic):
        parts += [f"## {_escaped(wording(topic))}"] if topic else []
        parts.append("\n".join(map(_bullet, group)))
    return "\n\n".join(parts) + "\n"


def _stamp(page: str) -> tuple[datetime | None, str | None]:
    """When it was exported and from which store, unless it was written by hand."""
    found = _STAMP.search(page)
    return (check_time("The time of the export", found[1]), found[2]) if found else (None, None)


def _lines(page: str) -> Iterator[Line]:
    """Each item of a list is a fact, with all that is nested in it, and so is any other block."""
    from markdown_it import MarkdownIt

    numbers, rows = _rows(page)
    tokens, topic = MarkdownIt("commonmark").disable("reference").parse("\n".join(rows)), None
    has_one_title = sum(token.type == "heading_open" and token.tag == "h1" for token in tokens) == 1
    for n, token in enumerate(tokens):
        is_item = token.type == "list_item_open" and token.level == 1
        if not token.map or not (is_item or token.level == 0) or token.type.endswith(("list_open", "hr")):
            continue
        where = f"line {numbers[token.map[0]]}"
        if token.type == "heading_open":
            heading = checks.label(f"The heading on {where}", _plain(tokens[n + 1].content, _AS_EXPORTED))
            topic = None if token.tag == "h1" and n == 0 and has_one_title else heading
        elif line := _line(rows[slice(*token.map)], is_item, topic, where):
            yield line


def _rows(page: str) -> tuple[list[int], list[str]]:
    """With their numbers. An id ends its fact, so a line typed right below it is another."""
    page = re.sub(r"(?<![^\n])([-*+])\u00a0", r"\1 ", re.sub(r"\r\n?", "\n", page.lstrip("\ufeff")))
    if re.match(r'\s*\{\s*"', page):
        raise InputError("This looks like JSON Lines, not Markdown. Give the format jsonl.")
    if front_matter := FRONT_MATTER.match(page):
        page = "\n" * front_matter[0].count("\n") + page[front_matter.end() :]
    numbered = [
        (number, part)
        for number, row in enumerate(page.split("\n"), 1)
        for part in ((row, "") if row.rstrip().endswith("-->") and _ID.search(row) else (row,))
    ]
    return [number for number, _ in numbered], [row for _, row in numbered]


def _line(rows: list[str], is_item: bool, topic: str | None, where: str) -> Line | None:
    ids = _ID.findall("\n".join(rows))
    if len(ids) > 1:
        raise InputError(f"The item on {where} has two facts in it. Take away the second one's indent.")
    rest = "\n".join(row.removeprefix("  ") for row in rows[1:]) if ids else dedent("\n".join(rows[1:]))
    source = f"{_BULLET.sub('', rows[0], 1) if is_item else rows[0]}\n{rest}".strip()
    pin = _PIN.match(source)
    text = _plain(source[pin.end() :] if pin else source, _AS_EXPORTED if ids else _AS_TYPED).strip()
    if not text:
        return None
    return Line(
        checks.text(f"The fact on {where}", text, checks.MAX_FACT), topic, bool(pin), ids[0] if ids else None
    )


def _plain(source: str, marks: re.Pattern[str]) -> str:
    return marks.sub(lambda found: found.groupdict().get("code") or found["escaped"] or "", source)


def _bullet(fact: Recollection) -> str:
    text = indent(_escaped("\n".join(fact.text.strip().splitlines())), "  ").lstrip()
    return f"- {'[pinned] ' * fact.pinned}{text} <!-- since {fact.at.astimezone().date()}, {fact.id} -->"


def _escaped(text: str) -> str:
    return _MARKUP.sub(lambda found: f"{found[0][:-1]}\\{found[0][-1]}", text)


def export(namespace: Namespace) -> str:
    """Without what adapters keep: an edit to its text would lose its payload."""
    stores = namespace.stores("fact")
    living = [fact for fact in namespace.everything("fact") if not (_has_ended(fact) or fact.payload)]
    return _render(living, stores[0].id if stores else "nothing")


def restore(namespace: Namespace, text: str, forget_missing: bool) -> Report:
    """All of it in one transaction."""
    lines, store = list(_lines(text)), namespace.store_for("fact")
    written, origin = _stamp(text)
    exported = written if origin == store.id else None
    if forget_missing and not exported:
        raise InputError("forget_missing needs a page exported from this namespace, with its first comment.")
    texts = list({line.text for line in lines} - {fact.text for fact in namespace.everything("fact")})
    documents = dict(zip(texts, namespace.documents(store, [("", new) for new in texts]), strict=True))
    with namespace.storage.namespaces.writing(store) as table:
        edits = _Edits(table, namespace.name, documents, is_own=bool(exported))
        edits.apply(lines)
        if exported:
            edits.settle_missing(exported, forget_missing)
        elif written and edits.report.added:
            warnings = forgetting.predates_clearing(table, namespace.name, written)
            edits.report.warnings += [(namespace.name, warning) for warning in warnings]
    return edits.report


class _Edits:
    """A page that is out of date undoes no later correction, and brings back nothing that was erased."""

    def __init__(
        self, table: MemoryTable, namespace: str, documents: dict[str, NewDocument], is_own: bool
    ) -> None:
        self._table, self._namespace, self._documents, self._is_own = table, namespace, documents, is_own
        self._on_page: set[str | None] = set()  # chains
        self.report = Report()

    def apply(self, lines: list[Line]) -> None:
        """Of lines with one id, the unedited or else the first has it. New lines come last."""
        known = self._table.get([line.id for line in lines if line.id])
        owners: dict[str, Line] = {}
        for line in lines:
            if line.id in known and (line.id not in owners or _says(known[line.id], line)):
                owners[line.id] = line
        for memory, line in owners.items():
            self._known_line(self._table.get([memory]).get(memory, known[memory]), line)
        for line in lines:
            if line.id and line.id not in known and self._is_own:
                self._leave_out(line.id, "It has been hidden or erased since")
            elif owners.get(line.id or "") is not line:
                self._new_line(line)

    def settle_missing(self, exported: datetime, forget: bool) -> None:
        for fact in self._table.all():
            is_newer = any(confirmation.written_at > exported for confirmation in fact.confirmations)
            if fact.until or fact.payload or fact.chain in self._on_page or is_newer:
                continue
            if forget:
                forgetting.forget(self._table, self._table.chain(str(fact.chain)))
                note(self.report, "removed", [fact.id])
            else:
                self.report.warnings.append(
                    (fact.id, "Its line is gone. To erase it too, set forget_missing.")
                )

    def _known_line(self, fact: Recollection, line: Line) -> None:
        self._on_page.add(fact.chain)
        if _has_ended(fact):
            living = [other for other in self._table.chain(str(fact.chain)) if not _has_ended(other)]
            if any(_says(other, line) for other in living):  # this edit was imported before
                self.report.unchanged += 1
            else:
                self._leave_out(fact.id, "It has been corrected since")
        elif _says(fact, line):
            self._refile(fact, line.topic, line.pinned)
        else:
            self._write(line, fact)

    def _new_line(self, line: Line) -> None:
        twins = self._table.latest(text_hash(line.text))
        if living := [twin for twin in twins if not _has_ended(twin)]:
            self._on_page.add(living[0].chain)
            self._refile(living[0], line.topic or living[0].topic, line.pinned or living[0].pinned)
        elif twins:
            self._leave_out(twins[0].id, "It has been corrected since")
        elif forgetting.was_text_forgotten(self._table, self._namespace, line.text):
            self._leave_out(line.id or line.text[:60], "It has been hidden or erased since")
        else:
            self._write(line, None)

    def _refile(self, fact: Recollection, topic: str | None, pinned: bool) -> None:
        is_same = (wording(topic or ""), pinned) == (wording(fact.topic or ""), fact.pinned)
        if not is_same:
            self._table.update(replace(fact, topic=topic, pinned=pinned))
        note(self.report, "unchanged" if is_same else "updated", [fact.id])

    def _write(self, line: Line, old: Recollection | None) -> None:
        twins = self._table.latest(text_hash(line.text))
        same = [twin for twin in twins if twin.text == line.text] or twins
        if line.text not in self._documents and not same:
            raise InputError("A fact was forgotten during the import, so nothing was imported. Try again.")
        claim = Claim(line.text, topic=line.topic, pinned=line.pinned, joins_twins=False)
        claim = replace(claim, supersedes=old.id, expires=old.expires) if old else claim
        document = self._documents.get(line.text) or self._table.document(same[0].id)
        fact = facts.write(self._table, self._namespace, claim, document)
        self._on_page.add(fact.chain)
        note(self.report, "updated" if old else "added", [fact.id])

    def _leave_out(self, memory: str, reason: str) -> None:
        self.report.unchanged += 1
        self.report.warnings.append((memory, f"{reason}, so its line was left out."))


def _says(fact: Recollection, line: Line) -> bool:
    return wording(fact.text) == wording(line.text)


def _has_ended(fact: Recollection) -> bool:
    return fact.until is not None and fact.until <= datetime.now(UTC)
