"""The commands for memory. Each mirrors a method of Memory."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from bookwheel import BookwheelError, InputError, Library, Memory, Recollection, Turn
from bookwheel.cli import files, views
from bookwheel.cli.options import (
    AsJson,
    Attributes,
    MinScore,
    Preset,
    Rerank,
    Where,
    Yes,
    parse_attributes,
    parse_where,
)
from bookwheel.cli.terminal import complain, out, print_json, show
from bookwheel.errors import describe
from bookwheel.text.decoding import read_text

app = typer.Typer(help="Remember, recall and forget.", no_args_is_help=True, rich_markup_mode=None)

AsOf = Annotated[str | None, typer.Option(metavar="TIME", help="As things stood then.")]
Namespace = Annotated[str, typer.Option("--namespace", "-n", help="Whose memory it is.")]
Also = Annotated[list[str] | None, typer.Option(metavar="NAMESPACE", help="Look in this one too.")]
Thread = Annotated[str, typer.Option(help="The conversation's name.")]
OneThread = Annotated[str | None, typer.Option(help="Only this conversation.")]
Budget = Annotated[int, typer.Option(help="The most tokens.")]
Expires = Annotated[str | None, typer.Option(metavar="TIME", help="When to erase it.")]
File = Annotated[Path, typer.Argument(help="Markdown, or JSON Lines if it ends in .jsonl.")]
Format = Annotated[Literal["markdown", "jsonl"] | None, typer.Option(help="In place of the file's ending.")]
_PAGE = Path("LONG_TERM_MEMORY.md")


@app.command()
def remember(
    text: str,
    namespace: Namespace = "default",
    key: Annotated[str | None, typer.Option(help="A later fact with this key corrects it.")] = None,
    supersedes: Annotated[str | None, typer.Option(metavar="ID", help="The fact that it corrects.")] = None,
    at: Annotated[str | None, typer.Option(metavar="TIME", help="When it became true.")] = None,
    topic: str | None = None,
    attr: Attributes = None,
    source: Annotated[str | None, typer.Option(help="Where it comes from.")] = None,
    expires: Expires = None,
    pinned: Annotated[bool | None, typer.Option(help="Whether every context has it.")] = None,
    preset: Preset = None,
    as_json: AsJson = False,
) -> None:
    """Note a fact, and show those that are close to it."""
    with _opened(namespace, preset) as memory:
        attributes = parse_attributes(attr)
        fact = memory.remember(
            text,
            key,
            supersedes,
            at,
            topic=topic,
            attributes=attributes,
            source=source,
            expires=expires,
            pinned=pinned,
        )
    if as_json:
        print_json(fact)
        return
    _print([fact], as_json)
    if fact.related:
        out.print("\nRelated:")
        _print(fact.related, as_json)


@app.command()
def record(
    file: Annotated[Path, typer.Argument(help="Turns or messages, in JSON or JSON Lines; - is stdin.")],
    namespace: Namespace = "default",
    thread: Thread = "default",
    expires: Expires = None,
    preset: Preset = None,
    as_json: AsJson = False,
) -> None:
    """Keep the turns of a conversation."""
    turns = _turns(read_text(file))
    with _opened(namespace, preset) as memory:
        recorded = memory.record(turns, thread, expires=expires)
    show(recorded, f"Turns recorded: {len(recorded):,}", as_json)


@app.command()
def recall(
    query: str,
    namespace: Namespace = "default",
    also: Also = None,
    k: Annotated[int, typer.Option("-k", help="How many to show.")] = 5,
    as_of: AsOf = None,
    where: Where = None,
    kind: Literal["fact", "turn"] | None = None,
    rerank: Rerank = True,
    min_score: MinScore = 0.0,
    as_json: AsJson = False,
) -> None:
    """Print the facts and turns that best answer a query."""
    with _opened(namespace, also=also) as memory:
        found = memory.recall(
            query, k, as_of, where=parse_where(where), kind=kind, rerank=rerank, min_score=min_score
        )
    _print(found, as_json)


@app.command()
def context(
    query: Annotated[str | None, typer.Argument(help="Left out, it prints a briefing.")] = None,
    namespace: Namespace = "default",
    also: Also = None,
    budget: Budget = 1000,
    min_score: MinScore = 0.05,
    except_thread: Annotated[str | None, typer.Option(help="Leave out this conversation.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print a block of memories for a prompt."""
    with _opened(namespace, also=also) as memory:
        text = memory.context(query, budget, min_score=min_score, except_thread=except_thread)
    show({"text": text}, text, as_json)


@app.command()
def hook(
    namespace: Namespace = "default", also: Also = None, budget: Budget = 1000, min_score: MinScore = 0.05
) -> None:
    """Be a coding agent's hook: read its JSON on stdin, and give context or record the conversation."""
    from bookwheel.adapters.hooks import answer

    try:
        with _opened(namespace, also=also) as memory:
            print_json(answer(memory, read_text(Path("-")), budget, min_score), one_line=True)
    except (BookwheelError, OSError) as error:
        complain(f"Error: {describe(error)}")
        raise typer.Exit(1) from None  # the usual 2 would tell the agent to block the user's prompt


@app.command()
def facts(namespace: Namespace = "default", as_of: AsOf = None, as_json: AsJson = False) -> None:
    """List the facts that hold now, or held then."""
    with _opened(namespace) as memory:
        _print(memory.facts(as_of), as_json)


@app.command()
def turns(
    namespace: Namespace = "default",
    thread: OneThread = None,
    limit: Annotated[int | None, typer.Option(help="How many to show.")] = None,
    after: Annotated[str | None, typer.Option(metavar="ID", help="The last turn of the page before.")] = None,
    newest_first: Annotated[bool, typer.Option("--newest-first")] = False,
    as_json: AsJson = False,
) -> None:
    """List the turns of one thread, or of all."""
    with _opened(namespace) as memory:
        _print(memory.turns(thread, limit=limit, after=after, newest_first=newest_first), as_json)


@app.command()
def summaries(namespace: Namespace = "default", thread: OneThread = None, as_json: AsJson = False) -> None:
    """List the summaries that `reflect` wrote."""
    with _opened(namespace) as memory:
        _print(memory.summaries(thread), as_json)


@app.command()
def history(id: str, namespace: Namespace = "default", as_json: AsJson = False) -> None:
    """List every version of a fact."""
    with _opened(namespace) as memory:
        _print(memory.history(id), as_json)


@app.command()
def reflect(
    thread: Annotated[str, typer.Argument()] = "default",
    namespace: Namespace = "default",
    since: Annotated[str | None, typer.Option(metavar="TIME", help="Only turns from then on.")] = None,
    before: Annotated[str | None, typer.Option(metavar="TIME", help="Only turns before then.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every thread.")] = False,
    summary: Annotated[bool, typer.Option("--summary", help="Also condense the turns.")] = False,
    as_json: AsJson = False,
) -> None:
    """Have the chat model draw facts from a thread."""
    with _opened(namespace) as memory:
        _print(
            memory.reflect(None if every else thread, since=since, before=before, summary=summary), as_json
        )


@app.command()
def forget(id: str, namespace: Namespace = "default", as_json: AsJson = False) -> None:
    """Erase a turn, or a fact with every version of it."""
    with _opened(namespace) as memory:
        _print_erased(memory.forget(id), as_json)


@app.command()
def hide(id: str, namespace: Namespace = "default", as_json: AsJson = False) -> None:
    """Hide a turn or a fact, as an agent's `forget` does. It is erased after a week."""
    with _opened(namespace) as memory:
        _print(memory.hide(id), as_json)


@app.command()
def hidden(namespace: Namespace = "default", as_json: AsJson = False) -> None:
    """List what is hidden, and can still be brought back."""
    with _opened(namespace) as memory:
        _print(memory.hidden(), as_json)


@app.command()
def unhide(id: str, namespace: Namespace = "default", as_json: AsJson = False) -> None:
    """Bring back a hidden turn, or a fact with every version of it."""
    with _opened(namespace) as memory:
        _print(memory.unhide(id), as_json)


@app.command()
def clear(
    namespace: Namespace = "default",
    thread: OneThread = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Erase all of a namespace, or one thread."""
    if not yes:
        what = "all memories" if thread is None else f"the thread {thread!r}"
        typer.confirm(f"Erase {what} of the namespace {namespace!r}?", abort=True, err=True)
    with _opened(namespace) as memory:
        _print_erased(memory.clear(thread), as_json)


@app.command()
def namespaces(as_json: AsJson = False) -> None:
    """List the namespaces."""
    with Library() as library:
        names = library.namespaces()
    if as_json:
        print_json(names)
    else:
        views.print_table(("Namespace",), [(name,) for name in names], "There are no memories yet.")


@app.command()
def export(
    file: File = _PAGE,
    namespace: Namespace = "default",
    format: Format = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write the facts as a page to edit, or everything as JSON Lines."""
    if file.exists() and not force:
        raise InputError(f"{file} exists, and may have edits. Import it first if so, then add --force.")
    with Library() as library:
        if namespace not in library.namespaces():
            raise InputError(
                f"The namespace {namespace!r} is empty. `bookwheel memory namespaces` lists the others."
            )
        files.write(file, library.memory(namespace).export(format or _format(file)))
    if str(file) != "-":
        views.confirm("exported", str(file), as_json)


@app.command("import")
def import_(
    file: File = _PAGE,
    namespace: Namespace = "default",
    format: Format = None,
    forget_missing: Annotated[
        bool, typer.Option("--forget-missing", help="Erase facts that have no line.")
    ] = False,
    preset: Preset = None,
    as_json: AsJson = False,
) -> None:
    """Take in an export, or a page written by hand. An edited line becomes a correction."""
    with _opened(namespace, preset) as memory:
        report = memory.import_(read_text(file), format or _format(file), forget_missing=forget_missing)
    (print_json if as_json else views.print_report)(report)


@contextmanager
def _opened(namespace: str, preset: str | None = None, also: list[str] | None = None) -> Iterator[Memory]:
    with Library() as library:
        yield library.memory(namespace, preset, also=also or ())


def _format(file: Path) -> Literal["markdown", "jsonl"]:
    return "jsonl" if file.suffix.lower() in (".jsonl", ".ndjson", ".json") else "markdown"


def _turns(text: str) -> list[object]:
    """From a JSON list, or from JSON Lines."""
    if text.lstrip().startswith("["):
        return [_turn(f"Item {n}", item) for n, item in enumerate(_parsed("The file", text), 1)]
    lines = {f"Line {n}": line for n, line in enumerate(text.split("\n"), 1) if line.strip()}
    return [_turn(where, _parsed(where, line)) for where, line in lines.items()]


def _parsed(where: str, text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{where} is not JSON ({error}). Nothing was recorded.") from None


def _turn(where: str, given: Any) -> object:
    try:
        return given if "role" in given or "type" in given else Turn(**given)
    except TypeError:
        shape = "a JSON object with speaker and text, and at most at, ref and attributes besides"
        raise InputError(f"{where} must be {shape}, or a message. Nothing was recorded.") from None


def _print(memories: Sequence[Recollection], as_json: bool) -> None:
    (print_json if as_json else views.print_memories)(memories)


def _print_erased(count: int, as_json: bool) -> None:
    show({"erased": count}, f"Erased: {count:,}", as_json)
