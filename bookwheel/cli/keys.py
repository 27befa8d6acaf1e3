"""The commands for a server's keys."""

from datetime import UTC, datetime
from typing import Annotated, Any

import typer

from bookwheel import Library
from bookwheel.access import Grant, Key, Scope
from bookwheel.cli import views
from bookwheel.cli.options import AsJson
from bookwheel.cli.terminal import complain, print_json

app = typer.Typer(
    help="Create, list and revoke the server's keys.", no_args_is_help=True, rich_markup_mode=None
)

Stores = Annotated[list[str] | None, typer.Option(metavar="STORE", help="Repeat it, or give '*' for all.")]
Namespaces = Annotated[list[str] | None, typer.Option(metavar="NAMESPACE", help="It may end in *.")]


@app.command()
def create(
    name: Annotated[str, typer.Argument(help="Who or what the key is for.")],
    read: Stores = None,
    write: Stores = None,
    read_memory: Namespaces = None,
    write_memory: Namespaces = None,
    admin: Annotated[bool, typer.Option("--admin", help="Read and write everything.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print a new key. From then on, every request needs one."""
    grants = [
        *(Scope().grants if admin else ()),
        *(Grant("store", "read", store) for store in read or ()),
        *(Grant("store", "write", store) for store in write or ()),
        *(Grant("memory", "read", namespace) for namespace in read_memory or ()),
        *(Grant("memory", "write", namespace) for namespace in write_memory or ()),
    ]
    with Library() as library:
        key, secret = library.keys().create(name, grants)
    if as_json:
        print_json(_described(key) | {"key": secret})
    else:
        print(secret)
        complain(f"This is {key.id}. It is shown only once.", "dim")


@app.command("list")
def list_keys(as_json: AsJson = False) -> None:
    """List the keys, without their secrets."""
    with Library() as library:
        keys, names = library.keys().all(), {store.id: store.name for store in library.stores()}
    if as_json:
        print_json([_described(key) for key in keys])
    else:
        rows = [(key.name, key.id, "revoked" if key.revoked_at else _scope(key, names)) for key in keys]
        views.print_table(("Key", "Id", "Scope"), rows, "There are no keys.")


@app.command()
def revoke(key: str, as_json: AsJson = False) -> None:
    """Revoke a key, given by name or id. A running server refuses it at once."""
    with Library() as library:
        views.confirm("revoked", library.keys().revoke(key).id, as_json)


def _scope(key: Key, store_names: dict[str, str]) -> str:
    return ", ".join(f"{g.need} {g.kind} {store_names.get(g.target) or g.target}" for g in key.grants)


def _described(key: Key) -> dict[str, Any]:
    times = {"created_at": key.created_at, "revoked_at": key.revoked_at}
    return vars(key) | {
        name: moment and datetime.fromtimestamp(moment, UTC) for name, moment in times.items()
    }
