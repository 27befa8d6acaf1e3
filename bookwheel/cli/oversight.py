"""The commands that show what was asked, and erase a person's data."""

from functools import partial
from typing import Annotated

import typer

from bookwheel import Erasure, Library, LoggedQuery
from bookwheel.cli import views
from bookwheel.cli.options import AsJson, DryRun, Yes
from bookwheel.cli.terminal import complain, err, one_line, out, print_json
from bookwheel.records import RELEVANT

app = typer.Typer()

_WIDEST = 200  # characters of a query in the table
_NO_QUERIES = "No such query has been logged. `bookwheel serve --log-queries DAYS` keeps them."


@app.command()
def queries(
    unanswered: Annotated[bool, typer.Option("--unanswered", help="Only those that found nothing.")] = False,
    store: Annotated[str | None, typer.Option("--store", "-s", help="Only searches of this store.")] = None,
    key: Annotated[str | None, typer.Option(help="Only those of this key, by name or id.")] = None,
    limit: Annotated[int, typer.Option(help="The most queries to list.")] = 100,
    questions: Annotated[
        bool, typer.Option("--questions", help="Print a file of questions for eval.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List what was asked, the most frequent first."""
    with Library() as library:
        found = library.queries(unanswered=unanswered, store=store, key=key, limit=limit)
    if questions:
        for row in filter(None, map(_question, found)):
            print_json(row, one_line=True)
    elif as_json:
        print_json(found)
    else:
        header = ("times", "unanswered", "score", "last asked", "query")
        rows = [
            (
                str(q.times),
                str(q.unanswered),
                f"{q.score:.2f}",
                f"{q.at.astimezone():%Y-%m-%d %H:%M}",
                q.query[:_WIDEST],
            )
            for q in found
        ]
        views.print_table(header, rows, _NO_QUERIES)


@app.command()
def erase(
    containing: Annotated[str | None, typer.Option(metavar="TEXT", help="All that holds this text.")] = None,
    key: Annotated[str | None, typer.Option(help="All that belongs to this key, by name or id.")] = None,
    namespace: Annotated[str | None, typer.Option("--namespace", "-n", help="All of its memories.")] = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Erase memories, responses, marks and logged queries. Documents are only listed."""
    with Library() as library:
        run = partial(library.erase, containing, key=key, namespace=namespace)
        erased = run(dry_run=dry_run or not yes)
        if not (yes or dry_run or _is_empty(erased)):
            err.print(one_line(_counts("This erases", erased)), soft_wrap=True)
            typer.confirm("It cannot be undone. Go on?", abort=True, err=True)
            erased = run(dry_run=False)
    if as_json:
        print_json(erased)
        return
    out.print(one_line(_counts("Would erase" if dry_run else "Erased", erased)), soft_wrap=True)
    if erased.documents:
        complain(
            "These documents were kept. Edit them, or use `bookwheel remove ID --store STORE`.", "yellow"
        )
        views.print_table(("store", "document", "id"), erased.documents, "")
    if not (dry_run or _is_empty(erased)):
        complain(
            "Run `bookwheel compact` to clear the indexes and free pages too. Backups keep their copies.",
            "dim",
        )


def _question(logged: LoggedQuery) -> dict[str, str] | None:
    """Labelled with what the search found. None if those documents have gone."""
    row = {"question": logged.query, "labelled_by": "model: the search's own result"}
    if logged.score < RELEVANT:
        return row | {"answerable": "no"}
    return row | {"file": logged.hits[0]} if logged.hits else None


def _is_empty(erased: Erasure) -> bool:
    return not (erased.memories or erased.responses or erased.marks or erased.queries)


def _counts(verb: str, erased: Erasure) -> str:
    if _is_empty(erased):
        return "There is nothing to erase."
    each = ", ".join(f"{count:,} in {namespace}" for namespace, count in erased.memories.items())
    return (
        f"{verb} memories: {each or 0}; responses: {erased.responses:,}; "
        f"marks: {erased.marks:,}; logged queries: {erased.queries:,}."
    )
