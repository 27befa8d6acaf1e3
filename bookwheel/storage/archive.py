"""A whole library in the form of docs/backup.md: as a folder, or as the same files in one zip file."""

import json
import logging
import os
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, BinaryIO, cast

from filelock import FileLock

from bookwheel.atomic import sync_folder
from bookwheel.errors import InputError, StorageError, describe
from bookwheel.storage.catalogue.export import Record
from bookwheel.storage.catalogue.upkeep import Upkeep

_log = logging.getLogger("bookwheel")
FORMAT = 2
_SCRATCH = ".bookwheel-"
_RECORDS = "library.jsonl"
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError)
_ANY_FAULT = (*_ZIP_FAULTS, OSError, ValueError, KeyError, RuntimeError)
Opener = Callable[[str], AbstractContextManager[IO[bytes]]]


def save(upkeep: Upkeep, target: Path, zipped: bool) -> None:
    """It appears whole or not at all, and only its owner can read it."""
    try:
        if target.is_dir() if zipped else target.exists():
            raise InputError(f"{target} exists already. Give another name.")
        if target.exists() and not _header(target):
            raise InputError(f"{target} exists, and is no backup. Give another name.")
        real = Path(os.path.realpath(target))
        with _draft_in(real.parent) as draft:
            with (_into_zip if zipped else _into_folder)(draft) as create:
                count, faults = _write(upkeep, create, target)
            if not count and target.exists():
                raise InputError(f"The library is empty, so {target} was kept. Check BOOKWHEEL_HOME.")
            if faults and real.exists() and not _header(real).get("damaged"):
                kept = real.replace(real.with_stem(f"{real.stem}-before-damage")).name
                _log.warning("The earlier backup may have what is damaged, and is kept as %s.", kept)
            draft.replace(real)
        sync_folder(real.parent)
    except OSError as error:
        raise _unwritable(target, error) from error
    if faults:
        raise StorageError(
            f"{target} was written, but damaged documents are not in it: {len(faults):,}. {faults[0]} "
            "Run `bookwheel check`, and remove what it names."
        )
    if not count:
        _log.warning("The library is empty, and so is its copy. Check BOOKWHEEL_HOME.")


@contextmanager
def _draft_in(folder: Path) -> Iterator[Path]:
    """It first deletes the drafts of killed backups, which are those whose lock is free."""
    for left in folder.glob(f"{_SCRATCH}*/draft"):
        with suppress(OSError), FileLock(left.with_name("lock"), timeout=0):
            shutil.rmtree(left.parent)
    with tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=folder) as scratch, FileLock(Path(scratch, "lock")):
        yield Path(scratch, "draft")


def load(upkeep: Upkeep, source: Path) -> None:
    with ExitStack() as stack:
        with _readable(source):
            root = source if source.is_dir() else zipfile.Path(stack.enter_context(zipfile.ZipFile(source)))
            lines = stack.enter_context((root / _RECORDS).open("rb"))
            format = _format(lines.readline())
        if format > FORMAT:
            raise StorageError(
                f"{source} has format {format}, and this Bookwheel reads up to {FORMAT}. Upgrade Bookwheel."
            )

        @contextmanager
        def upload(digest: str) -> Iterator[BinaryIO]:
            if not re.fullmatch("[0-9a-f]{64}", digest):
                raise ValueError("its sha256 is none")
            with _readable(source):
                content = (root / "uploads" / digest).open("rb")
            with _readable(source, _ZIP_FAULTS), content:
                yield cast(BinaryIO, content)

        upkeep.load(format, _read(lines, source), upload)


def _write(upkeep: Upkeep, create: Opener, target: Path) -> tuple[int, list[str]]:
    """Gives the number of records, and the faults of the documents that were left out."""
    is_whole: dict[str, bool] = {}
    count = 0
    with upkeep.dump() as (records, faults):
        try:
            with create(_RECORDS) as file:
                file.write(_line({"type": "bookwheel", "format": FORMAT, "damaged": len(faults)}))
                for record in records:
                    count += 1
                    if record["type"] == "file" and record["sha256"]:
                        is_whole[record["sha256"]] = _has_bytes(upkeep, record)
                        record["lost"] = not is_whole[record["sha256"]]
                    file.write(_line(record))
                file.write(_line({"type": "end", "records": count}))
            for digest in filter(is_whole.get, is_whole):
                if content := upkeep.upload(digest):
                    with content, create(f"uploads/{digest}") as file:
                        shutil.copyfileobj(content, file)
                else:
                    raise StorageError("An upload was damaged while it was copied. Run `bookwheel check`.")
        except OSError as error:  # here, or the library's own disk would get the blame
            raise _unwritable(target, error) from error
    return count, faults


def _has_bytes(upkeep: Upkeep, file: Record) -> bool:
    if content := upkeep.upload(file["sha256"]):
        content.close()
    else:
        _log.warning("The bytes of the upload %r were lost earlier, and are not in the copy.", file["name"])
    return content is not None


def _read(lines: IO[bytes], source: Path) -> Iterator[Record]:
    with _readable(source):
        for count, record in enumerate(json.loads(line) for line in lines if line.strip()):
            if record == {"type": "end", "records": count} and not lines.read().strip():
                return
            yield record
        raise ValueError("its end is missing")


def _format(first_line: bytes) -> int:
    match json.loads(first_line):
        case {"type": "bookwheel", "format": int(format)}:
            return format
    raise ValueError("it does not begin as one")


def _header(file: Path) -> Record:
    """Empty, unless the file is a backup."""
    with suppress(*_ANY_FAULT, TypeError), zipfile.ZipFile(file) as zipped, zipped.open(_RECORDS) as lines:
        return dict(json.loads(lines.readline()))
    return {}


def _line(record: Record) -> bytes:
    return f"{json.dumps(record)}\n".encode()


@contextmanager
def _into_zip(file: Path) -> Iterator[Opener]:
    file.touch(0o600)
    with (
        _synced(file) as stream,
        zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped,
    ):
        yield lambda name: zipped.open(name, "w", force_zip64=True)


@contextmanager
def _into_folder(folder: Path) -> Iterator[Opener]:
    folder.mkdir(0o700)
    (folder / "uploads").mkdir()
    yield lambda name: _synced(folder / name)
    for each in (folder / "uploads", folder):
        sync_folder(each)


@contextmanager
def _synced(file: Path) -> Iterator[IO[bytes]]:
    with file.open("wb") as stream:
        yield stream
        stream.flush()
        os.fsync(stream.fileno())


@contextmanager
def _readable(source: Path, faults: tuple[type[Exception], ...] = _ANY_FAULT) -> Iterator[None]:
    try:
        yield
    except faults as error:
        raise InputError(f"{source} is not a whole backup or export ({describe(error)[:200]}).") from error


def _unwritable(target: Path, error: OSError) -> StorageError:
    return StorageError(
        f"Could not write {target} ({describe(error)}). Check that its folder exists and has room."
    )
