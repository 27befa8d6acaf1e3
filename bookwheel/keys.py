"""Making, finding and revoking keys."""

import hashlib
import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from bookwheel.access import EVERY, Grant, Key, Need, Scope
from bookwheel.errors import InputError, NotFoundError, UnknownKeyError
from bookwheel.filters import Compound, Filter, parse_filter
from bookwheel.records import check_name
from bookwheel.storage.catalogue.keys import KeyTable
from bookwheel.upload_records import Page, Paging

_LONGEST_LIFE = 100 * 365 * 86_400  # seconds
_OWNER_ONLY = (
    "This server has no key, so it answers only the operating-system account that runs it, and not through "
    "a proxy. As that account, make a key with `bookwheel keys create NAME --admin`, "
    "and send it as Authorization: Bearer KEY."
)


class Keyring:
    """For an admin's scope. No key that it makes outlives that scope."""

    def __init__(
        self, table: KeyTable, scope: Scope, admin_secret: str, store_id: Callable[[str, Need], str]
    ) -> None:
        scope.require_admin()
        if not (admin_secret.isascii() and admin_secret.isprintable()):
            raise InputError("BOOKWHEEL_API_KEY goes in an HTTP header, so it must be printable ASCII.")
        self._keys, self._scope, self._store_id = table, scope, store_id
        self._admin = digest(admin_secret) if admin_secret else None

    def create(
        self,
        name: str,
        grants: Sequence[Grant],
        where: dict[str, Any] | None = None,
        seconds: float | None = None,
    ) -> tuple[Key, str]:
        """With its secret, which is not kept. A store may be given by name, and is created if writable."""
        name = check_name("A key's name", name)
        if not grants:
            raise InputError("A key needs a scope: stores or namespaces to read or write, or admin.")
        if where is not None and _has_empty_part(parse_filter(where)):
            raise InputError("A key's filter has a part with no conditions, which every document would pass.")
        if seconds is not None and not 0 < seconds <= _LONGEST_LIFE:
            raise InputError("A key's expiry must be in the future, and within 100 years.")
        expiry = min(filter(None, [seconds and time.time() + seconds, self._scope.expires_at]), default=None)
        key = Key("", name, tuple(map(self._resolved, grants)), where=where, expires_at=expiry)
        secret = f"bw_{secrets.token_hex(32)}"
        return self._keys.add(key, digest(secret)), secret

    def all(self) -> list[Key]:
        return self._keys.all()

    def page(self, paging: Paging) -> Page[Key]:
        return self._keys.page(paging)

    def revoke(self, name_or_id: str) -> Key:
        if not (found := self._keys.named(check_name("A key's name or id", name_or_id))):
            raise NotFoundError(f"There is no key {name_or_id[:80]!r}. `bookwheel keys list` shows them.")
        if len(found) > 1:
            ids = ", ".join(key.id for key in found[:20])
            raise InputError(f"Several keys are named {name_or_id!r}. Use one of their ids: {ids}.")
        self._keys.revoke(found[0].id)
        return found[0]

    def is_locked(self) -> bool:
        return bool(self._admin) or self._keys.exist()

    def has_working_key(self) -> bool:
        return bool(self._admin) or any(key.works for key in self.all())

    def is_admin(self, secret: str) -> bool:
        """Whether it is BOOKWHEEL_API_KEY. Unlike `identify`, this never waits for the library."""
        return self._admin is not None and secrets.compare_digest(digest(secret), self._admin)

    def identify(self, secret: str, is_owner: bool = False) -> Scope:
        """Read on each request, so that a new or revoked key counts at once.

        Until there is a key, the account that runs the server is let in, whatever secret it sends.
        """
        if self.is_admin(secret):
            return Scope()
        if not self.is_locked():
            if is_owner:
                return Scope()
            raise UnknownKeyError(_OWNER_ONLY)
        if (key := self._keys.find(digest(secret))) and key.works:
            return Scope(
                key.id, key.grants, None if key.where is None else parse_filter(key.where), key.expires_at
            )
        problem = (
            "This key is wrong, revoked or expired" if secret else "Send a key, as Authorization: Bearer KEY"
        )
        raise UnknownKeyError(f"{problem}. On the server, `bookwheel keys create` makes one.")

    def _resolved(self, grant: Grant) -> Grant:
        target = check_name("A store or namespace", grant.target)
        if grant.kind == "memory" or target == EVERY:
            return replace(grant, target=target)
        if target.endswith(EVERY):
            raise InputError(f"{target!r} is no store. Name each store, or give '*' for all of them.")
        return replace(grant, target=self._store_id(target, grant.need))


def _has_empty_part(where: Filter) -> bool:
    """As when a program builds the filter from a list that turns out to be empty."""
    if not isinstance(where, Compound):
        return False
    return where == Compound("and", ()) or any(map(_has_empty_part, where.filters))


def digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()
