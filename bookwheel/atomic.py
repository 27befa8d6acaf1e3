"""Writing a file so that no reader, and no crash, sees half of it."""

import os
import uuid
from pathlib import Path


def write_atomically(file: Path, content: bytes) -> None:
    draft = file.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        with draft.open("wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
