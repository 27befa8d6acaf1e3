"""What a caller may do with a library, and the keys that grant it."""

from dataclasses import dataclass
from typing import Literal

from bookwheel.errors import ForbiddenError, NotFoundError
from bookwheel.filters import Filter

Kind = Literal["store", "memory"]
Need = Literal["read", "write"]
EVERY = "*"


@dataclass(frozen=True)
class Grant:
    kind: Kind
    need: Need  # writing includes reading
    target: str  # a store's id or a namespace; a final * stands for any ending

    def allows(self, need: Need, kind: Kind, target: str) -> bool:
        covers = target.startswith(self.target[:-1]) if self.target[-1] == EVERY else target == self.target
        return covers and self.kind == kind and self.need in (need, "write")


@dataclass(frozen=True)
class Key:
    id: str
    name: str
    grants: tuple[Grant, ...]
    created_at: float = 0.0
    revoked_at: float | None = None


@dataclass(frozen=True)
class Scope:
    """By default it is that of the library's owner, who may do everything."""

    id: str = "admin"  # uploads and responses belong to it
    grants: tuple[Grant, ...] = (Grant("store", "write", EVERY), Grant("memory", "write", EVERY))
    where: Filter | None = None  # it sees only the documents that pass, and changes no store

    def allows(self, need: Need, kind: Kind, target: str) -> bool:
        if self.where and (need, kind) == ("write", "store"):
            return False
        return any(grant.allows(need, kind, target) for grant in self.grants)

    def stores(self, need: Need) -> list[str] | None:
        """The ids of those that it allows, or None for all."""
        if self.allows(need, "store", EVERY):
            return None
        return [grant.target for grant in self.grants if self.allows(need, "store", grant.target)]

    def require(self, need: Need, store: str = EVERY) -> None:
        if not self.allows(need, "store", store):
            raise ForbiddenError(
                f"This needs a key that may {need} {'all stores' if store == EVERY else store}."
            )

    def require_namespace(self, need: Need, name: str) -> None:
        """A namespace is created by its first write, so the refusal is the same whether it exists or not."""
        if not self.allows("read", "memory", name):
            raise NotFoundError(f"There is no namespace {name[:80]!r} within this key's scope.")
        if not self.allows(need, "memory", name):
            raise ForbiddenError(f"This needs a key that may {need} the namespace {name[:80]!r}.")

    def require_uploads(self) -> None:
        if self.stores("write") == []:
            raise ForbiddenError("This needs a key that may write a store.")

    def require_unfiltered(self) -> None:
        """For lists of files, which also name those that have no document for a filter to judge."""
        if self.where:
            raise ForbiddenError("This needs a key that may read whole stores.")

    def own_namespace(self) -> str | None:
        """For a client that names none: the only one that is granted, or else the default."""
        targets = {grant.target for grant in self.grants if grant.kind == "memory"}
        if len(targets) == 1 and not min(targets).endswith(EVERY):
            return min(targets)
        return "default" if self.allows("read", "memory", "default") else None
