"""The commands that look after a library."""

from pathlib import Path
from typing import Annotated

import typer

from bookwheel import InputError, Library
from bookwheel.cli import views
from bookwheel.cli.options import AsJson
from bookwheel.cli.terminal import complain, one_line, progress_bar, show

app = typer.Typer()

Existing = Annotated[Path, typer.Argument(exists=True, readable=False)]


@app.command()
def check(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Repair nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Verify the catalogue, uploads and indexes, and repair the indexes. A problem left exits with 1."""
    with Library() as library:
        findings = library.check(repair=not dry_run)
    lines = [*map("Repaired: {}".format, findings.repaired), *map("Problem: {}".format, findings.problems)]
    show(findings, "\n".join(one_line(line).plain for line in lines) or "No problem was found.", as_json)
    if findings.problems and not dry_run:
        complain(
            "Restore a backup into a new library, or remove what is named and ingest it again.", "yellow"
        )
    raise typer.Exit(1 if findings.problems else 0)


@app.command()
def backup(file: Path, as_json: AsJson = False) -> None:
    """Write the whole library to one file. It may be in use meanwhile."""
    with Library() as library:
        library.backup(file)
    views.confirm("wrote", str(file), as_json)


@app.command()
def export(folder: Path, as_json: AsJson = False) -> None:
    """Write the whole library to a new folder, as JSON Lines and its uploads."""
    with Library() as library:
        library.export(folder)
    views.confirm("wrote", str(folder), as_json)


@app.command("import")
@app.command()
def restore(path: Existing, as_json: AsJson = False) -> None:
    """Load a backup or an export into an empty library."""
    with Library() as library:
        library.restore(path)
    views.confirm("loaded", str(path), as_json)


@app.command()
def reindex(
    store: Annotated[str | None, typer.Option("--store", "-s", help="The store's name or id.")] = None,
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", help="A memory, in its place.")
    ] = None,
    preset: Annotated[
        str | None, typer.Option(help="The new models: fast, accurate or multilingual.")
    ] = None,
    embedder: Annotated[str | None, typer.Option(help="The new embedder's name or folder.")] = None,
    chunk_tokens: Annotated[int | None, typer.Option(help="The most tokens in a passage.")] = None,
    cancel: Annotated[bool, typer.Option("--cancel", help="Give up an unfinished re-indexing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Change a store's embedder or size of passages. Searches go on as before until it is done."""
    if namespace and (store or chunk_tokens):
        raise InputError("--namespace goes with neither --store nor --chunk-tokens.")
    name = namespace or store or "default"
    try:
        with Library(embedder=embedder) as library, progress_bar() as progress:
            if namespace:
                changed = library.memory(namespace).reindex(preset, cancel=cancel, progress=progress)
            else:
                changed = library.store(name).reindex(preset, chunk_tokens, cancel=cancel, progress=progress)
    except KeyboardInterrupt:
        complain("Interrupted. Nothing is lost: run the same command to go on.", "yellow")
        raise typer.Exit(130) from None
    views.confirm(("cancelled" if cancel else "reindexed") if changed else "unchanged", name, as_json)


@app.command()
def compact(as_json: AsJson = False) -> None:
    """Give back the space of deleted data. It also rebuilds the indexes."""
    with Library() as library:
        freed = library.compact()
    show({"freed_bytes": freed}, f"Freed {freed / 1e6:,.1f} MB", as_json)
