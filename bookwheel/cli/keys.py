"""The commands for a server's keys."""

import json
import re
from datetime import UTC, datetime
from typing import Annotated, Any

import typer

from bookwheel import InputError, Library
from bookwheel.access import Key, grants_of
from bookwheel.cli import views
from bookwheel.cli.options import AsJson, Where, parse_where
from bookwheel.cli.terminal import complain, print_json

app = typer.Typer(
    help="Create, list and revoke the server's keys.", no_args_is_help=True, rich_markup_mode=None
)

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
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
    where: Where = None,
    expires_in: Annotated[str | None, typer.Option(metavar="TIME", help="Such as 15m, 12h or 30d.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print a new key. From then on, every request needs one."""
    grants = grants_of(read, write, read_memory, write_memory, admin)
    seconds = None if expires_in is None else _seconds(expires_in)
    with Library() as library:
        key, secret = library.keys().create(name, grants, parse_where(where), seconds)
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
        rows = [(key.name, key.id, _scope(key, names)) for key in keys]
        views.print_table(("Key", "Id", "Scope"), rows, "There are no keys.")


@app.command()
def revoke(key: str, as_json: AsJson = False) -> None:
    """Revoke a key, given by name or id. A running server refuses it at once."""
    with Library() as library:
        views.confirm("revoked", library.keys().revoke(key).id, as_json)


def _seconds(time: str) -> int:
    if not (found := re.fullmatch(r"(\d{1,12})([smhd])", time)):
        raise InputError(f"--expires-in takes a time such as 90s, 15m, 12h or 30d, not {time[:80]!r}.")
    return int(found[1]) * _SECONDS[found[2]]


def _scope(key: Key, store_names: dict[str, str]) -> str:
    if not key.works:
        return "revoked" if key.revoked_at else "expired"
    parts = [f"{g.need} {g.kind} {store_names.get(g.target) or g.target}" for g in key.grants]
    if key.where:
        parts.append(f"where {json.dumps(key.where, ensure_ascii=False)}")
    if key.expires_at:
        parts.append(f"until {datetime.fromtimestamp(key.expires_at, UTC):%Y-%m-%d %H:%M} UTC")
    return ", ".join(parts)


def _described(key: Key) -> dict[str, Any]:
    times = {"created_at": key.created_at, "revoked_at": key.revoked_at, "expires_at": key.expires_at}
    return vars(key) | {
        name: moment and datetime.fromtimestamp(moment, UTC) for name, moment in times.items()
    }
