"""Keys, and the one function that decides what a key may do."""

import hashlib
from dataclasses import dataclass
from typing import Literal

Kind = Literal["store", "memory"]
Need = Literal["read", "write"]
EVERY = "*"


@dataclass(frozen=True)
class Grant:
    kind: Kind
    need: Need  # writing includes reading
    target: str  # a store's id or a namespace; a final * stands for any ending


@dataclass(frozen=True)
class Key:
    id: str
    name: str
    grants: tuple[Grant, ...]
    created_at: float = 0.0
    revoked_at: float | None = None

    def allows(self, need: Need, kind: Kind, target: str) -> bool:
        return any(
            grant.kind == kind
            and grant.need in (need, "write")
            and (
                target.startswith(grant.target[:-1]) if grant.target[-1] == EVERY else target == grant.target
            )
            for grant in self.grants
        )

    def stores(self, need: Need) -> list[str] | None:
        """The ids of those that it allows, or None for all."""
        if self.allows(need, "store", EVERY):
            return None
        return [grant.target for grant in self.grants if self.allows(need, "store", grant.target)]


ADMIN = Key("admin", "admin", (Grant("store", "write", EVERY), Grant("memory", "write", EVERY)))


def digest(secret: str) -> bytes:
    """A secret has 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).digest()
