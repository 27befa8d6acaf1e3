"""Exporting facts as a page, and turning the edits to one into writes."""

from dataclasses import replace
from datetime import UTC, datetime

from bookwheel.errors import InputError
from bookwheel.ingest.writer import note
from bookwheel.memory import facts, forgetting, page
from bookwheel.memory.facts import Claim
from bookwheel.memory.namespace import Namespace
from bookwheel.memory.page import Line
from bookwheel.memory_records import Recollection
from bookwheel.records import NewDocument, Report
from bookwheel.storage.catalogue.memory_table import MemoryTable
from bookwheel.timeline import text_hash, wording


def export(namespace: Namespace) -> str:
    stores = namespace.stores("fact")
    living = [fact for fact in namespace.everything("fact") if not _has_ended(fact)]
    return page.render(living, stores[0].id if stores else "nothing")


def restore(namespace: Namespace, text: str, forget_missing: bool) -> Report:
    """All of it in one transaction."""
    lines, store = list(page.lines(text)), namespace.store_for("fact")
    written, origin = page.stamp(text)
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
            if fact.until or fact.chain in self._on_page or is_newer:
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
