"""Bringing a store in line with a file or folder, once or as it changes."""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

from bookwheel.errors import InputError, ModelError, NotFoundError, SourceError, describe
from bookwheel.ingest.cluster import Cluster
from bookwheel.ingest.folders import Folders, Listing, list_files, locate
from bookwheel.ingest.moves import Move, MoveFinder, by_name, is_within, repointed
from bookwheel.ingest.pipeline import same_options
from bookwheel.ingest.plan import Plan, Planner, Step, for_files, load
from bookwheel.ingest.writer import Writer, note
from bookwheel.readers.pool import ReaderPool
from bookwheel.readers.reading import Reading
from bookwheel.records import NewDocument, Origin, Report, StoreRecord, SyncedDocument
from bookwheel.storage import Storage
from bookwheel.storage.catalogue.folders import FolderTable

_FAILURES_KEPT = 100
_NOTE_EVERY = 60  # seconds; a watch that finds nothing does not write more often
_OF_A_SOURCE = ("name", "is_named", "base_url")  # a single file's other options are kept with its document
_BY_ITS_PATH = "To ingest it, give its own path."


@dataclass
class Survey:
    """The store as it will be once the documents have followed what has moved, and what is then to do."""

    folders: Folders
    known: dict[str, SyncedDocument]
    moved: dict[str, tuple[str, str]] = field(default_factory=dict)  # by id: a new name and path
    copies: list[SyncedDocument] = field(default_factory=list)  # whose new place has a document already
    changed_folders: dict[str, dict[str, Any] | None] = field(default_factory=dict)  # None deletes one
    warnings: list[tuple[str, str]] = field(default_factory=list)
    plan: Plan = field(default_factory=Plan)

    def set_options(self, path: str, options: dict[str, Any] | None) -> None:
        if options != self.folders.get(path):
            self.changed_folders[path] = options
            self.folders.pop(path, None)
            self.folders.update({} if options is None else {path: options})

    def move_options(self, move: Move, own: dict[str, Any]) -> None:
        """`own` takes the place of those options of the moved folder that were about where it was."""
        for path in [path for path in self.folders if is_within(path, move.old)]:
            new, options = move.applied_to(path), self.folders[path]
            kept = {name: value for name, value in options.items() if name not in ("paths", "failed")}
            if not kept.get("is_named"):
                kept.pop("name", None)
            self.set_options(path, None)
            self.set_options(new, kept | (own if path == move.old else {}) | self.folders.get(new, {}))

    def readmit(self, root: str) -> None:
        """An ingest brings a removed file back, unless a server's client deleted it."""
        for path, options in list(self.folders.items()):
            is_asked_for = path == root or (is_within(path, root) and options.get("removed") != "for good")
            if "removed" in options and is_asked_for:
                self.set_options(path, None)

    def move_documents(self, move: Move, root: str, names: dict[str, str]) -> None:
        for path, old in move.documents.items():
            self.known.pop(path, None)
            if (new := move.applied_to(path)) in self.known:
                self.copies.append(old)
                continue
            name = names.get(new, old.name)
            self.moved[old.id] = name, new
            if is_within(new, root):
                origin = replace(old.origin, is_renamed=old.origin.is_renamed or name != old.name)
                self.known[new] = SyncedDocument(old.id, name, origin)


@dataclass
class Sync:
    """One path's sync. It can run again and again, and does not reread a bad file that has not changed.

    A source of another kind overrides `root` and `surveyed`, and shares the rest.
    """

    rest: ClassVar[float] = 0  # seconds for which a watch leaves it alone after each look

    storage: Storage
    readers: ReaderPool
    path: str  # as it was given: a link in it may lead elsewhere at the next run
    given: dict[str, Any]  # the options set now; the folder remembers the others
    password: str | None
    is_watching: bool = False
    _bad_files: dict[tuple[str, str], str] = field(default_factory=dict)

    def root(self) -> str:
        """What its options are kept under, and what its documents' sources start with."""
        return str(locate(self.path))

    @contextmanager
    def surveyed(self, root: str, table: FolderTable | None) -> Iterator[Survey]:
        """The plan's files can be read until this ends."""
        yield self._survey(Path(root), table)

    def preview(self, store: StoreRecord | None) -> Report:
        with self.surveyed(self.root(), self.storage.folders(store.id) if store else None) as survey:
            plan, report = survey.plan, Report(warnings=survey.warnings)
        report.unchanged = len(plan.unchanged)
        report.failed += [(name, describe(error)) for name, error in plan.failures]
        note(report, "added", [step.name for step in plan.reads if not step.old])
        note(report, "updated", [step.name for step in plan.reads if step.old])
        note(report, "renamed", [step.name for step in plan.renames])
        note(report, "removed", [old.name for old in (*survey.copies, *plan.removals.values())])
        return report

    def run(self, writer: Writer, cluster: Cluster | None = None) -> Report:
        root, table = self.root(), self.storage.folders(writer.store.id)
        try:
            with self.surveyed(root, table) as survey:
                report = self._carry_out(survey, table, writer, cluster)
        except (SourceError, NotFoundError) as error:
            _note_outcome(table, root, self.failure(error), None)
            raise
        _note_outcome(table, root, report, time.time())
        return report

    def failure(self, error: Exception) -> Report:
        return Report(failed=[(Path(self.path).name, describe(error))])

    def _carry_out(
        self, survey: Survey, table: FolderTable, writer: Writer, cluster: Cluster | None
    ) -> Report:
        plan, writer.report = survey.plan, Report(warnings=survey.warnings)
        moved = survey.moved | {s.old.id: (s.name, s.path) for s in plan.renames if s.old}
        self._relabel(survey, table)
        if moved or survey.changed_folders:
            table.relocate(moved, survey.changed_folders)
        if plan.restamps:
            table.restamp(plan.restamps)
        if removed := [*survey.copies, *plan.removals.values()]:
            writer.table.remove([old.id for old in removed])
        writer.total = len(plan.reads) + len(plan.renames) + len(plan.unchanged) + len(plan.failures)
        for name, error in plan.failures:
            writer.fail(name, error)
        for old in plan.unchanged:
            writer.skip(old.name, old.origin)
        for step in plan.renames:
            self._embed_again(step, writer)
        if plan.renames:
            writer.flush()
        note(writer.report, "removed", [old.name for old in removed])
        if cluster and plan.reads:
            self._read_on(cluster, plan.reads, writer)
        else:
            with closing(self._read_ahead(plan.reads)) as readings:
                for step, future in readings:
                    self._submit(step, future, writer)
        return writer.finish()

    def _relabel(self, survey: Survey, table: FolderTable) -> None:
        """Before any file is read, so that a sync which fails or is stopped leaves no old permission."""
        given = for_files(self.given)
        known = survey.known.values() if given else ()
        if behind := [
            old.id for old in known if not same_options(old.origin.options, old.origin.options | given)
        ]:
            table.relabel(behind, given)

    def _embed_again(self, step: Step, writer: Writer) -> None:
        """A passage is embedded with its document's name. The text is not read again."""
        assert step.old
        if (document := writer.table.whole(step.old.id)) is not None:
            origin = replace(document.origin, is_renamed=False, is_stale=False)
            origin = replace(origin, stamp=step.origin.stamp, url=step.origin.url)
            writer.renamed.add(step.path)
            writer.submit(writer.pipeline.rechunk(replace(document, origin=origin)))

    def _read_on(self, cluster: Cluster, steps: list[Step], writer: Writer) -> None:
        with closing(cluster.process(writer.store, self.password, steps)) as blocks:
            for block in blocks:
                for item in block:
                    if isinstance(item.content, NewDocument):
                        writer.submit(item.content)
                    elif isinstance(item.content, InputError):
                        writer.fail(item.step.name, item.content)
                writer.flush()

    def _survey(self, root: Path, table: FolderTable | None) -> Survey:
        folders = table.options() if table else {}
        # Documents first: one that another process adds meanwhile must not look as if its file had gone.
        survey = Survey(folders, table.documents(str(root)) if table else {})
        named = by_name(table, self.given.get("name"), str(root), folders) if table else []
        from_elsewhere = [move for move in named if move.old != move.new]
        moves = repointed(table, self.path, str(root), folders) if table and not from_elsewhere else []
        for move in moves:
            name = folders[move.old].get("name", Path(move.old).name)
            survey.move_options(move, {"name": name} if root.is_dir() else {})
        for move in from_elsewhere:
            survey.move_options(move, {})
        listing = self._listing(root, survey)
        if not listing.files and any(move.documents for move in from_elsewhere):
            raise InputError(f"{root} has no files, so it does not take the place of {self.given['name']!r}.")
        if table and not (moves or from_elsewhere):
            finder = MoveFinder(table, listing, survey.known)
            moves = list(finder.folders(folders, self.given))
            survey.warnings += finder.warnings
            for move in moves:
                survey.move_options(move, {})
            listing = self._listing(root, survey) if moves else listing  # with the patterns that came along
            moves = moves or list(finder.single_files(self.given))
        for move in (*named, *moves):
            survey.move_documents(move, str(root), listing.files)
        if not self.is_watching:
            survey.readmit(str(root))
        is_named = root.is_file() and not self.is_watching  # so it is read, whatever was removed before
        above = {path: own for path, own in folders.items() if not (is_named and "removed" in own)}
        survey.plan = Planner(survey.known, self.given, above).plan(listing)
        for path, options in survey.plan.kept_out.items():
            survey.set_options(path, options)
        survey.warnings += _left_out(listing, survey.plan)
        return survey

    def _listing(self, root: Path, survey: Survey) -> Listing:
        """It also notes the root's options."""
        is_new = str(root) not in survey.folders and not survey.known
        options = survey.folders.get(str(root), {})
        if root.is_dir():
            name = {"name": Path(self.path).name} if is_new and Path(self.path).name != root.name else {}
            options = name | options | self.given
        else:
            options = options | {name: self.given[name] for name in _OF_A_SOURCE if name in self.given}
        if root.is_dir() or options or self.path != str(root):
            survey.set_options(str(root), options | {"paths": sorted({*options.get("paths", ()), self.path})})
        listing = list_files(root, self.storage.folder, survey.folders)
        if self.given.get("include") and listing.excluded and not listing.files:
            raise InputError(f"No file in {root.name} matches what to include. Give patterns like *.md.")
        if root.is_dir():
            survey.set_options(str(root), survey.folders[str(root)] | {"mounts": listing.mounts})
        return listing

    def _read_ahead(
        self, steps: list[Step]
    ) -> Generator[tuple[Step, Future[tuple[Reading, Origin]]], None, None]:
        """In order, with the next few being parsed while the caller embeds."""
        pool = ThreadPoolExecutor(self.readers.count, thread_name_prefix="bookwheel-read")
        ahead: deque[tuple[Step, Future[tuple[Reading, Origin]]]] = deque()
        try:
            for step in steps:
                ahead.append((step, pool.submit(self._read, step)))
                if len(ahead) > 2 * self.readers.count:
                    yield ahead.popleft()
            while ahead:
                yield ahead.popleft()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            self.readers.abandon(self)

    def _read(self, step: Step) -> tuple[Reading, Origin]:
        if problem := self._bad_files.get((step.path, step.origin.stamp)):
            raise InputError(problem)
        file, origin = load(step)
        return self.readers.read(replace(file, password=self.password), owner=self), origin

    def _submit(self, step: Step, future: Future[tuple[Reading, Origin]], writer: Writer) -> None:
        try:
            writer.wait_for(step.name, future)
            reading, origin = future.result()
            reading = replace(reading, attributes=step.attributes | reading.attributes)
            writer.submit(writer.pipeline.chunk(step.name, reading, origin, source=step.path))
        except InputError as error:
            writer.fail(step.name, error)
            if step.origin.stamp and not isinstance(error, SourceError):
                self._bad_files[step.path, step.origin.stamp] = str(error)


def _note_outcome(table: FolderTable, root: str, report: Report, synced_at: float | None) -> None:
    """With the source's options, where a server and `sources` find it."""
    if (options := table.options().get(root)) is None:
        return
    failed = [list(pair) for pair in report.failed[:_FAILURES_KEPT]]
    is_due = synced_at and (report.changes or abs(synced_at - options.get("synced_at", 0)) > _NOTE_EVERY)
    if is_due or options.get("failed", []) != failed:
        when = {"synced_at": synced_at, "is_down": False} if synced_at else {"is_down": True}
        table.relocate({}, {root: options | {"failed": failed} | when})


def _left_out(listing: Listing, plan: Plan) -> list[tuple[str, str]]:
    links = [name for name, target in listing.links.items() if target not in listing.files]
    reasons = dict.fromkeys(links, "It is a link, and was not followed.") | listing.unwanted
    reasons |= {
        listing.files[path]: "It was deleted from the store, and stays out." for path in plan.kept_out
    }
    return [(name, f"{reason} {_BY_ITS_PATH}") for name, reason in reasons.items()]


_SHORTEST_PAUSE, _LONGEST_PAUSE = 1.0, 60.0  # seconds
_PAUSE_PER_LOOK = 20  # so that watching takes a twentieth of a core, however large the folders


def watch(syncs: Sequence[Sync], new_writer: Callable[[], Writer], stop: threading.Event) -> Iterator[Report]:
    """A report for each path at first, and then whenever it has something new to say.

    It looks again at intervals. A sync that finds nothing is cheap, and unlike the system's notifications
    this works on network drives, has no limit on folders, and survives one that goes away and comes back.
    """
    problems: dict[int, set[tuple[str, str]]] = {}
    due = [0.0] * len(syncs)
    while not stop.is_set():
        looking = 0.0
        for n, sync in enumerate(syncs):
            if time.monotonic() < due[n]:
                continue
            writer, start = new_writer(), time.monotonic()
            try:
                report = sync.run(writer)
            except (NotFoundError, SourceError, ModelError) as error:  # it may be back in a moment
                if n not in problems:
                    raise
                report = sync.failure(error)
            due[n] = time.monotonic() + sync.rest
            looking += 0 if report.changes or sync.rest else time.monotonic() - start
            is_first, before = n not in problems, problems.get(n, set())
            problems[n] = {*report.failed, *report.warnings}
            if is_first or report.changes or problems[n] - before:
                report.failed = [problem for problem in report.failed if problem not in before]
                report.warnings = [problem for problem in report.warnings if problem not in before]
                yield report
        stop.wait(min(_LONGEST_PAUSE, max(_SHORTEST_PAUSE, _PAUSE_PER_LOOK * looking)))
