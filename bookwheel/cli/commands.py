"""The commands. Each mirrors a method of Library or Store."""

import sys
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Literal

import typer

import bookwheel
from bookwheel import InputError, Library, Report, Store
from bookwheel.cli import agent, evaluation, keys, memory, oversight, upkeep, views
from bookwheel.cli.files import require_sources, sync, sync_first
from bookwheel.cli.options import (
    AsJson,
    Attributes,
    DryRun,
    HistoryFile,
    LogQueries,
    MinScore,
    Password,
    Paths,
    Preset,
    Rerank,
    StoreName,
    Wait,
    Where,
    Yes,
    parse_attributes,
    parse_where,
    read_history,
)
from bookwheel.cli.terminal import complain, out, plain, print_json, progress_bar, show

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


app.add_typer(agent.app)
app.add_typer(evaluation.app)
app.add_typer(upkeep.app)
app.add_typer(oversight.app)
app.add_typer(keys.app, name="keys")
app.add_typer(memory.app, name="memory")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"bookwheel {bookwheel.__version__}")
        raise typer.Exit


@app.callback()
def _start(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Search your documents, with citations. BOOKWHEEL_HOME is the library's folder or PostgreSQL URL."""


@app.command()
def ingest(
    paths: Annotated[list[str], typer.Argument(help="Files, folders, websites, repositories or buckets.")],
    store: StoreName = "default",
    name: Annotated[str | None, typer.Option(help="A name for the source that outlives its path.")] = None,
    base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Where its files are on the web.")
    ] = None,
    preset: Preset = None,
    attr: Attributes = None,
    language: Annotated[str | None, typer.Option(help="A code such as de, in place of detection.")] = None,
    include: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="Only files that match.")
    ] = None,
    exclude: Annotated[list[str] | None, typer.Option(metavar="PATTERN", help="No files that match.")] = None,
    password: Password = None,
    dry_run: DryRun = False,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Read and embed on this Ray cluster.")
    ] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Go on following changes, until Ctrl-C.")] = False,
    wait: Wait = True,
    as_json: AsJson = False,
) -> None:
    """Read and index what is new or changed. Exits with 1 if any text could not be read."""
    if watch and dry_run:
        raise InputError("--watch makes changes and --dry-run makes none. Give one of them.")
    if len(paths) > 1 and (name or base_url):
        raise InputError("--name and --base-url are for one source. Ingest each by itself.")
    options = {
        "name": name,
        "base_url": base_url,
        "attributes": parse_attributes(attr),
        "language": language,
        "include": include,
        "exclude": exclude,
    }
    with Library() as library:
        target = library.store(store, preset)
        require_sources(paths)
        report = sync(target, paths, password=password, dry_run=dry_run, ray=ray, wait=wait, **options)
        if as_json:
            print_json(report, one_line=watch)
        else:
            views.print_report(report, with_changes=dry_run)
        if watch:
            _follow(target, paths, password, report, wait, as_json)
        views.print_pending(library.stores(), [store])
    raise typer.Exit(1 if report.failed else 0)


@app.command("wait")
def embed_pending(store: StoreName = "default") -> None:
    """Embed the passages that are pending after --no-wait. Ctrl-C keeps what is done."""
    with Library() as library, progress_bar() as progress:
        library.store(store).record()  # refuses a mistyped name
        library.store(store).wait(progress=progress)


@app.command()
def search(
    query: Annotated[str, typer.Argument(help="A question or some keywords.")],
    paths: Paths = None,
    store: Annotated[list[str] | None, typer.Option("--store", "-s", help="Repeat it for several.")] = None,
    also: Annotated[list[str] | None, typer.Option(metavar="QUERY", help="A further query.")] = None,
    k: Annotated[int, typer.Option("-k", help="How many passages to show.")] = 5,
    mode: Annotated[
        Literal["hybrid", "keyword", "vector"], typer.Option(help="How to find them.")
    ] = "hybrid",
    rerank: Rerank = True,
    where: Where = None,
    min_score: MinScore = 0.0,
    rewrite: Annotated[bool, typer.Option("--rewrite", help="Also search for each part of it.")] = False,
    history: HistoryFile = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Show what was understood, and each stage.")
    ] = False,
    preset: Preset = None,
    password: Password = None,
    wait: Wait = True,
    as_json: AsJson = False,
) -> None:
    """Print the passages that best answer a query. With paths, it keeps to those."""
    stores, filters = store or ["default"], parse_where(where)
    with Library() as library:
        if paths:
            sync_first(library, stores, paths, preset, password, wait)
        queries = [query, *(also or ())]
        hits = library.search(
            queries,
            k,
            mode,
            rerank,
            filters,
            stores=stores,
            within=paths or None,
            min_score=min_score,
            explain=True,
            rewrite=rewrite,
            history=read_history(history),
        )
        views.print_pending(library.stores(), stores)
    if as_json:
        print_json(hits if explain else [replace(hit, explanation=None) for hit in hits])
    else:
        views.print_hits(hits, explain=explain)


@app.command()
def serve(
    paths: Paths = None,
    store: StoreName = "default",
    preset: Preset = None,
    host: Annotated[str, typer.Option(help="Any but loopback needs a key.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A name that clients reach it by.")
    ] = None,
    worker: Annotated[bool, typer.Option(help="Whether it indexes uploads itself.")] = True,
    log_queries: LogQueries = None,
) -> None:
    """Serve the web console, and the library over OpenAI's API and MCP. It watches the paths."""
    from bookwheel.api import server

    if paths and not worker:
        raise InputError("It is the worker that syncs paths. Leave out the paths, or --no-worker.")
    server.serve(
        paths or [], store, preset, host, port, allow_host or [], with_worker=worker, log_days=log_queries
    )


@app.command("worker")
def work() -> None:
    """Index uploads and embed pending passages for all of the library's servers, until Ctrl-C."""
    from bookwheel.api.supervisor import supervise

    supervise()


@app.command()
def stores(as_json: AsJson = False) -> None:
    """List the library's stores."""
    with Library() as library:
        (print_json if as_json else views.print_stores)(library.stores())


@app.command()
def sources(
    store: StoreName = "default",
    remove: Annotated[
        str | None, typer.Option(metavar="SOURCE", help="Remove this one, by name or location.")
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """List a store's sources with their last sync, or remove one with its documents."""
    if remove is not None and not yes:
        typer.confirm("Remove the source and all of its documents?", abort=True, err=True)
    with Library() as library:
        library.store(store).record()  # refuses a mistyped name
        if remove is None:
            (print_json if as_json else views.print_synced)(library.store(store).sources())
        else:
            count = library.store(store).remove_source(remove)
            show({"removed": count}, f"Removed the source, and its documents: {count:,}", as_json)


@app.command()
def documents(store: StoreName = "default", where: Where = None, as_json: AsJson = False) -> None:
    """List a store's documents."""
    with Library() as library:
        library.store(store).record()  # refuses a mistyped name
        (print_json if as_json else views.print_documents)(library.store(store).documents(parse_where(where)))


@app.command()
def text(document: str, store: StoreName = "default", as_json: AsJson = False) -> None:
    """Print the text that was extracted from a document, given by name or id."""
    with Library() as library:
        extracted = library.store(store).text(document)
    if as_json:
        print_json({"text": extracted})
    else:
        sys.stdout.write(plain(extracted).plain + "\n" if out.is_terminal else extracted)


@app.command()
def remove(document: str, store: StoreName = "default", as_json: AsJson = False) -> None:
    """Remove a document, given by name or id. Its file stays on disk."""
    with Library() as library:
        library.store(store).remove(document)
    views.confirm("removed", document, as_json)


@app.command()
def delete_store(
    store: str,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Delete a store, given by name or id, with all of its documents."""
    if not yes:
        typer.confirm(f"Delete the store {store!r} and all of its documents?", abort=True, err=True)
    with Library() as library:
        library.store(store).delete()
    views.confirm("deleted", store, as_json)


def _follow(
    store: Store, paths: list[str], password: str | None, first: Report, wait: bool, as_json: bool
) -> None:
    complain("Watching for changes. Ctrl-C stops.", "dim")
    told = {*first.failed, *first.warnings}
    with suppress(KeyboardInterrupt):
        for report in store.watch(*paths, password=password, wait=wait):
            if not report.changes and told.issuperset(report.failed + report.warnings):
                continue
            if as_json:
                print_json(report, one_line=True)
            else:
                views.print_report(report, with_changes=True)
