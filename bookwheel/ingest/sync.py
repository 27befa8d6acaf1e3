"""Bringing a store in line with a file or folder."""

from collections import deque
from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bookwheel.errors import InputError, describe
from bookwheel.ingest.cluster import Cluster
from bookwheel.ingest.embedding import Embedding
from bookwheel.ingest.folders import list_files
from bookwheel.ingest.plan import Plan, Planner, Step, load
from bookwheel.ingest.preparation import prepare
from bookwheel.ingest.readers.reading import File, Reading
from bookwheel.ingest.workers import Workers
from bookwheel.ingest.writer import Writer, note
from bookwheel.records import Report, StoreRecord
from bookwheel.storage.interface import Origin, Storage

_FAILURES_KEPT = 100


@dataclass
class Sync:
    """One path's sync. It can run again and again, and does not reread a bad file that has not changed."""

    storage: Storage
    workers: Workers
    root: Path
    given: dict[str, Any]  # the options set now; the folder remembers the others
    password: str | None
    _bad_files: dict[tuple[str, str], str] = field(default_factory=dict)

    def preview(self, store: StoreRecord | None) -> Report:
        plan, report, _ = self._plan(store)
        report.unchanged = len(plan.unchanged)
        report.failed += [(name, describe(error)) for name, error in plan.failures]
        note(report, "added", [step.name for step in plan.reads if not step.old])
        note(report, "updated", [step.name for step in plan.reads if step.old])
        note(report, "renamed", [step.name for step in plan.renames])
        note(report, "removed", [old.name for old in plan.removals.values()])
        return report

    def run(self, writer: Writer, cluster: Cluster | None = None) -> Report:
        plan, writer.report, options = self._plan(writer.store)
        store = writer.store.id
        if options is not None:
            self.storage.set_folder_options(store, str(self.root), options)
        writer.total = len(plan.reads) + len(plan.unchanged) + len(plan.failures)
        for name, error in plan.failures:
            writer.fail(name, error)
        for old in plan.unchanged:
            writer.skip(old.name, old.origin)
        if plan.restamps:
            self.storage.restamp(store, plan.restamps)
        if plan.renames:
            self.storage.rename(store, {s.old.id: (s.name, s.path) for s in plan.renames if s.old})
            note(writer.report, "renamed", [step.name for step in plan.renames])
        if plan.removals:
            self.storage.remove(store, [old.id for old in plan.removals.values()])
            note(writer.report, "removed", [old.name for old in plan.removals.values()])
        if cluster and plan.reads:
            self._read_on(cluster, plan.reads, writer)
        else:
            with closing(self._read_ahead(plan.reads)) as readings:
                for step, future in readings:
                    self._submit(step, future, writer)
        self._keep_failures(store, report := writer.finish())
        return report

    def _keep_failures(self, store: str, report: Report) -> None:
        """With the folder's options, where a server finds them."""
        options = self.storage.folders(store).get(str(self.root))
        failed = [list(pair) for pair in report.failed[:_FAILURES_KEPT]]
        if options is not None and options.get("failed", []) != failed:
            self.storage.set_folder_options(store, str(self.root), options | {"failed": failed})

    def _read_on(self, cluster: Cluster, steps: list[Step], writer: Writer) -> None:
        with closing(cluster.process(writer.store, self.password, steps)) as blocks:
            for block in blocks:
                for item in block:
                    if isinstance(item.content, Embedding):
                        writer.queue(item.content)
                    elif isinstance(item.content, InputError):
                        writer.fail(item.step.name, item.content)
                writer.flush()

    def _plan(self, store: StoreRecord | None) -> tuple[Plan, Report, dict[str, Any] | None]:
        """Also the start of the report, and the folder's options if they need saving."""
        root, folders = str(self.root), self.storage.folders(store.id) if store else {}
        remembered = folders.get(root, {})
        folders[root] = options = remembered | self.given
        # Documents first: one that another process adds meanwhile must not look as if its file had gone.
        known = self.storage.synced_documents(store.id, root) if store else {}
        listing = list_files(self.root, self.storage.folder, folders)
        if self.given.get("include") and listing.excluded and not listing.files:
            raise InputError(f"No file in {self.root.name} matches what to include. Give patterns like *.md.")
        advice = "It is a link, and was not followed. To ingest it, give its own path."
        unseen = [name for name, target in listing.links.items() if target not in listing.files]
        options["mounts"] = listing.mounts
        is_news = self.root.is_dir() and (self.given or options != remembered)
        plan = Planner(known, self.given, folders).plan(listing)
        return plan, Report(warnings=[(name, advice) for name in unseen]), options if is_news else None

    def _read_ahead(
        self, steps: list[Step]
    ) -> Generator[tuple[Step, Future[tuple[Reading, Origin]]], None, None]:
        """In order, with the next few being parsed while the caller embeds."""
        pool = ThreadPoolExecutor(self.workers.count, thread_name_prefix="bookwheel-read")
        ahead: deque[tuple[Step, Future[tuple[Reading, Origin]]]] = deque()
        try:
            for step in steps:
                ahead.append((step, pool.submit(self._read, step)))
                if len(ahead) > 2 * self.workers.count:
                    yield ahead.popleft()
            while ahead:
                yield ahead.popleft()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            self.workers.abandon(self)

    def _read(self, step: Step) -> tuple[Reading, Origin]:
        if problem := self._bad_files.get((step.path, step.origin.stamp)):
            raise InputError(problem)
        data, origin = load(step)
        return self.workers.read(File(step.name, data, self.password), owner=self), origin

    def _submit(self, step: Step, future: Future[tuple[Reading, Origin]], writer: Writer) -> None:
        try:
            writer.wait_for(step.name, future)
            reading, origin = future.result()
            new = prepare(step.name, reading, origin, writer.store, writer.embedder, source=step.path)
            writer.submit(new, replaces=step.old.id if step.old else None)
        except InputError as error:
            writer.fail(step.name, error)
            if step.origin.stamp:
                self._bad_files[step.path, step.origin.stamp] = str(error)
