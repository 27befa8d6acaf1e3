"""A server's log: a line of JSON for each event, and never a document's text."""

import json
import logging
import re
import sys
import traceback
from datetime import UTC, datetime
from pathlib import PurePath

from bookwheel.errors import BookwheelError

_log = logging.getLogger("bookwheel")
# Our messages put what a parser or an endpoint said in brackets, and that may quote a document.
_FOREIGN_WORDS = re.compile(r" \((?:(\w+Error|\w+Timeout|status \d+):)?.*\)", re.DOTALL)


def note(event: str, level: int = logging.INFO, **fields: object) -> None:
    _log.log(level, event, extra={"fields": fields})


def own_words(message: str) -> str:
    return _FOREIGN_WORDS.sub(lambda found: f" ({found[1]})" if found[1] else "", message)


def fault(error: BaseException) -> dict[str, object]:
    """Fields that describe an error. An unexpected one has its place in the code instead of its message."""
    if isinstance(error, BookwheelError):
        return {"error": type(error).__name__, "reason": own_words(str(error))}
    frames = traceback.extract_tb(error.__traceback__)[-8:]
    return {"error": type(error).__name__, "at": [f"{PurePath(f.filename).name}:{f.lineno}" for f in frames]}


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": record.getMessage().strip(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and record.exc_info[1]:
            line |= fault(record.exc_info[1])
        return json.dumps(line)


def log_as_json() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Json())
    logging.getLogger().handlers = [handler]
    _log.handlers = []
    _log.setLevel(logging.INFO)
    logging.getLogger("python_multipart").disabled = True  # it quotes the body
