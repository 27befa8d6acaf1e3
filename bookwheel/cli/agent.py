"""The commands for answers and for agents."""

import sys
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import typer

from bookwheel import InputError, Library, Tools
from bookwheel.agent import BUDGET, STEPS
from bookwheel.cli import views
from bookwheel.cli.files import sync_first
from bookwheel.cli.follower import Follower
from bookwheel.cli.mcp_entry import mcp_entry
from bookwheel.cli.memory import Also
from bookwheel.cli.options import (
    AsJson,
    HistoryFile,
    LogQueries,
    Password,
    Paths,
    Preset,
    Where,
    parse_where,
    read_history,
)
from bookwheel.cli.terminal import plain, print_json

app = typer.Typer()
_FLAGS = ("--", "--read-only", "--memory", "--no-memory")  # the options of `mcp` that take no value

Stores = Annotated[
    list[str] | None, typer.Option("--store", "-s", help="Repeat it for several. Left out, all stores.")
]
# A list, so that a repeat can be refused: with a plain option, the last value would win.
Namespace = Annotated[
    list[str] | None,
    typer.Option("--namespace", "-n", help="The memory's namespace.", show_default="default"),
]
WithMemory = Annotated[bool, typer.Option("--memory/--no-memory", help="Whether to use memory.")]
Budget = Annotated[int, typer.Option(help="The most tokens in one tool's result.")]


def _only(namespaces: list[str] | None) -> str:
    if namespaces and len(namespaces) > 1:
        raise InputError("--namespace is given more than once. Give the one that memories belong in.")
    return namespaces[0] if namespaces else "default"


@app.command()
def ask(
    question: str,
    paths: Paths = None,
    store: Stores = None,
    where: Where = None,
    namespace: Namespace = None,
    also: Also = None,
    memory: WithMemory = True,
    remember: Annotated[bool, typer.Option("--remember", help="Write the exchange back to memory.")] = False,
    history: HistoryFile = None,
    steps: Annotated[int, typer.Option(help="How often the chat model is asked, at most.")] = STEPS,
    budget: Budget = BUDGET,
    trace: Annotated[
        bool, typer.Option("--trace", help="Show every call and its result, on stderr.")
    ] = False,
    preset: Preset = None,
    password: Password = None,
    as_json: AsJson = False,
) -> None:
    """Answer a question, with citations. Without a chat model, it quotes."""
    stores = store or (["default"] if paths else None)
    filters, own = parse_where(where), _only(namespace) if memory else None
    with Library() as library:
        tools = Tools(
            library, stores, own, also=also or (), where=filters, within=paths or None, budget=budget
        )
        if paths and stores:
            sync_first(library, stores, paths, preset, password)
        if stores or not (library.stores() or library.namespaces()):
            library.search([], stores=stores or ["default"])  # refuses a mistyped name, or an empty library
        answer = tools.ask(
            question,
            history=read_history(history),
            steps=steps,
            remember=remember,
            on_text=None if as_json else lambda text: print(plain(text).plain, end="", flush=True),
            on_call=views.print_call if trace else None,
        )
    (print_json if as_json else views.print_sources)(answer)


@app.command()
def mcp(
    paths: Paths = None,
    store: Stores = None,
    where: Where = None,
    namespace: Namespace = None,
    also: Also = None,
    memory: WithMemory = True,
    read_only: Annotated[bool, typer.Option("--read-only", help="Offer no remember and no forget.")] = False,
    tool: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Offer only this tool. Repeat it for several.")
    ] = None,
    budget: Budget = BUDGET,
    preset: Preset = None,
    password: Password = None,
    log_queries: LogQueries = None,
    skill: Annotated[
        bool, typer.Option("--skill", help="Only print SKILL.md, for an agent to read.")
    ] = False,
    entry: Annotated[
        bool, typer.Option("--entry", help="Only print the entry for a client's settings.")
    ] = False,
) -> None:
    """Serve search and memory to an MCP client, over stdin and stdout. It watches the paths."""
    if skill:
        from importlib.resources import files

        sys.stdout.write(files("bookwheel.agent").joinpath("SKILL.md").read_text("utf-8"))
        return
    if entry:
        print_json(mcp_entry(_words_for_entry(paths or [])))
        return
    from bookwheel.api.mcp_server import serve_stdio

    filters, own = parse_where(where), _only(namespace) if memory else None
    stores = store or (["default"] if paths else None)
    if paths and stores and len(stores) > 1:
        raise InputError("Paths are synced into one store. Give one --store, or leave out the paths.")
    with Library() as library:
        if log_queries is not None:
            library.log_queries(log_queries)
        toolbox = Tools(
            library,
            stores,
            own,
            also=also or (),
            where=filters,
            within=paths or None,
            read_only=read_only,
            budget=budget,
            only=tool or None,
        ).toolbox
        if paths and stores:
            with Follower(library.store(stores[0], preset), paths, password) as follower:
                # A host lists the tools only once, before the paths have been read.
                serve_stdio(replace(toolbox, notice=follower.notice, is_fixed=True))
        else:
            serve_stdio(replace(toolbox, notice=lambda: _if_empty(library)))


def _words_for_entry(paths: list[Path]) -> list[str]:
    """The command's words without --entry. A client starts it in another folder, so it needs full paths."""
    words = [word for word in sys.argv[1:] if word != "--entry"]
    for n, (before, word) in enumerate(pairwise(words[:]), 1):
        is_a_value = before.startswith("-") and "=" not in before and before not in _FLAGS
        if Path(word) in paths and not is_a_value:
            words[n] = str(Path(word).absolute())
    return words


def _if_empty(library: Library) -> str:
    """Many hosts pass on few variables, and so open another library than the user's shell does."""
    if any(store.documents for store in library.stores()):
        return ""
    return (
        f"The library in {library.folder or 'PostgreSQL'} has no documents. "
        "If another was meant, the MCP entry lacks BOOKWHEEL_HOME: `bookwheel mcp --entry` prints it."
    )
