"""Ingesting paths, with a progress bar."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import typer

from bookwheel import Report, Store
from bookwheel.cli.terminal import complain, progress_bar


def sync(store: Store, paths: list[Path], **options: Any) -> Report:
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
