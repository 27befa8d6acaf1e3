"""Private folders for what a sync downloads. None outlasts its sync, or the next one after a kill."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = "bookwheel-source-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    from filelock import FileLock

    sweep()
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as folder, FileLock(Path(folder, "lock")):
        Path(folder, "files").mkdir()
        yield Path(folder, "files")


def sweep() -> None:
    """Delete those of killed syncs, whose locks are free."""
    from filelock import FileLock

    for left in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/files"):
        if not left.parent.is_symlink():
            with suppress(OSError), FileLock(left.with_name("lock"), timeout=0):
                shutil.rmtree(left.parent)
