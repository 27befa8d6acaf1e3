"""Writing to a terminal. Users' text is never taken for markup or for a control sequence."""

import json
import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime

from rich.console import Console
from rich.text import Text

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def plain(text: str, style: str = "") -> Text:
    """Controls are replaced one for one, so that offsets into the text still hold."""
    return Text(_CONTROLS.sub("\ufffd", text.replace("\r", " ")), style)


def one_line(text: str, style: str = "") -> Text:
    return plain(text.replace("\n", " "), style)


def complain(message: str, style: str = "red") -> None:
    err.print(one_line(message, style), soft_wrap=True)


def print_json(value: object, *, one_line: bool = False) -> None:
    def encode(item: object) -> object:
        return item.isoformat() if isinstance(item, datetime) else vars(item)

    print(json.dumps(value, default=encode, indent=None if one_line else 2), flush=True)


def show(value: object, text: str, as_json: bool) -> None:
    """A command's result, for a program or for a person."""
    if as_json:
        print_json(value)
    else:
        out.print(plain(text), soft_wrap=True)


def show_notices() -> None:
    """Such as that a model is being downloaded."""

    class Notices(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            complain(record.getMessage(), "dim")

    logger = logging.getLogger("bookwheel")
    logger.setLevel(logging.INFO)
    logger.handlers = [Notices()]


@contextmanager
def progress_bar() -> Iterator[Callable[[float, int, str], None] | None]:
    """On stderr, and only if that is a terminal."""
    if not err.is_terminal:
        yield None
        return

    from rich import progress
    from rich.table import Column

    name = progress.TextColumn(
        "{task.description}", markup=False, table_column=Column(no_wrap=True, max_width=40)
    )
    columns = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn(), name)
    bar = progress.Progress(*columns, console=err, transient=True)
    task = bar.add_task("")

    def update(done: float, total: int, current: str) -> None:
        bar.update(task, completed=done, total=total, description=one_line(current).plain)
        bar.start()  # not sooner, or it would fight with the bar of a model's download

    try:
        yield update
    finally:
        bar.stop()
