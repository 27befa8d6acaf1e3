"""The files that commands ingest, and those that they write."""

import os
import sys
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import typer

from bookwheel import InputError, Library, NotFoundError, Report, Store
from bookwheel.atomic import write_atomically
from bookwheel.cli.terminal import complain, out, plain, progress_bar
from bookwheel.cli.views import print_report
from bookwheel.text.links import is_url


def require_writable(file: Path, but_not: Path | None) -> None:
    """Before long work, and not after it."""
    if file.is_dir() or not os.access(file.parent, os.W_OK) or not file.parent.is_dir():
        raise InputError(f"Cannot write {file}. Give a file's name, in a folder that exists.")
    if but_not and file.exists() and file.resolve().is_relative_to(but_not.resolve()):
        raise InputError(f"{file} is part of what is read. Write to another file.")


def write(file: Path, text: str) -> None:
    """To stdout, if its name is a dash."""
    if str(file) == "-":
        sys.stdout.buffer.write((plain(text).plain if out.is_terminal else text).encode())
        return
    try:
        write_atomically(file, text.encode())
    except (OSError, ValueError) as error:
        raise InputError(f"Could not write {file}. Check that its folder exists and has room.") from error


def sync_first(
    library: Library,
    stores: list[str],
    paths: list[Path],
    preset: str | None,
    password: str | None,
    wait: bool = True,
) -> None:
    """For a command that is given paths to answer from."""
    if len(stores) > 1:
        raise InputError("Paths are synced into one store. Give one --store, or leave out the paths.")
    print_report(
        sync(library.store(stores[0], preset), paths, password=password, wait=wait), beside_hits=True
    )


def require_sources(paths: list[str]) -> None:
    """So that a mistyped path stops the command before the others are ingested."""
    for path in paths:
        if not is_url(path) and not os.path.lexists(os.path.expanduser(path)):  # noqa: PTH111
            raise NotFoundError(f"There is no file or folder at {path}. Check the path.")


def sync(store: Store, paths: Sequence[Path | str], **options: Any) -> Report:
    total = Report()
    try:
        with progress_bar() as progress:
            for path in paths:
                report = store.ingest(path, progress=progress, **options)
                total = Report(
                    **{f.name: getattr(total, f.name) + getattr(report, f.name) for f in fields(Report)}
                )
    except KeyboardInterrupt:
        complain("Interrupted. The finished documents are kept: run the same command to go on.", "yellow")
        raise typer.Exit(130) from None
    return total
