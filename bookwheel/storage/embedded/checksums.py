"""The checksums that tantivy writes at the end of its files, and does not verify when it reads them."""

import json
import zlib
from pathlib import Path

_TRAILER = 8  # bytes: the length of the footer's JSON, and a magic number


def damaged_files(folder: Path) -> list[str]:
    """Of the segments that the index has now. A killed writer leaves others, which do no harm."""
    segments = json.loads((folder / "meta.json").read_bytes())["segments"]
    wanted = []
    for segment in segments:
        stem, deletes = segment["segment_id"].replace("-", ""), segment["deletes"]
        wanted += [f"{stem}.{part}" for part in ("idx", "pos", "term", "store", "fast", "fieldnorm")]
        wanted += [f"{stem}.{deletes['opstamp']}.del"] if deletes else []
    return [name for name in wanted if not _is_whole(folder / name)]


def _is_whole(file: Path) -> bool:
    try:
        content = memoryview(file.read_bytes())
        end = len(content) - _TRAILER - int.from_bytes(content[-_TRAILER:-4], "little")
        return bool(json.loads(bytes(content[end:-_TRAILER]))["crc"] == zlib.crc32(content[:end]))
    except (OSError, ValueError, LookupError, TypeError):
        return False
