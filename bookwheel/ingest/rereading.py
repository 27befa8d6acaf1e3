"""Reading again the uploads that an older version prepared. A synced file's turn is its next sync."""

import logging
import os
from contextlib import closing
from dataclasses import replace

from bookwheel.access import Scope
from bookwheel.errors import InputError, NotFoundError
from bookwheel.ingest.pipeline import VERSION, Pipeline
from bookwheel.models.cache import ModelCache
from bookwheel.readers.pool import ReaderPool
from bookwheel.readers.reading import File
from bookwheel.records import NewDocument, Progress, StoredDocument
from bookwheel.settings import Settings
from bookwheel.storage import Storage

_log = logging.getLogger("bookwheel")


def reread_uploads(storage: Storage, models: ModelCache, store_id: str, progress: Progress) -> bool:
    """Whether any was replaced. One that cannot be read keeps its text, and is tried again next time."""
    outdated = storage.reindexing.uploads_older_than(store_id, VERSION)
    replaced = False
    with closing(ReaderPool(Settings.from_environment())) as readers:
        for done, old in enumerate(outdated):
            progress(done, len(outdated), old.info.name)
            store = storage.stores.current(store_id)
            pipeline = Pipeline.of(storage, models, store)
            try:
                new = _read(storage, readers, pipeline, old)
            except (InputError, NotFoundError) as error:
                _log.warning("Warning: %s keeps the text that it had. %s", old.info.name, error)
                continue
            (new,) = pipeline.embed([new])
            replaced |= storage.reindexing.replace_upload(store, old, new)
    if replaced:
        storage.indexes(store_id).prepare()
    return replaced


def _read(storage: Storage, readers: ReaderPool, pipeline: Pipeline, old: StoredDocument) -> NewDocument:
    with storage.files(Scope()).open(old.info.id) as content:
        file = File(old.info.name, content.read(), os.environ.get("BOOKWHEEL_PASSWORD"))
    new = pipeline.chunk(file.name, readers.read(file, owner=old), replace(old.origin, version=VERSION))
    if not new.passages:
        raise InputError("No text was found in it.")
    return new
