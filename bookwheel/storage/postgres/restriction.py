"""A filter, as SQL that keeps a ranking to the documents that pass it."""

from dataclasses import dataclass, field
from itertools import count

from bookwheel.filters import Compound, Filter, Not
from bookwheel.storage.catalogue.selection import queries
from bookwheel.storage.engine import POSITION_BITS, Integers
from bookwheel.storage.postgres.connection import Connection

_FEW = 5000  # documents; up to so many are listed, and others are tested hit by hit
_DOCUMENT = f"(hit.passage >> {POSITION_BITS})"


@dataclass
class Restriction:
    condition: str = "true"  # on a row named `hit`, with a `passage`
    values: dict[str, object] = field(default_factory=dict)
    sizes: dict[int, int] | None = None  # the passages of each document that passes, if those are few

    def passages(self, most: int) -> Integers | None:
        """All that pass, unless they are unknown or more than that."""
        if self.sizes is None or sum(self.sizes.values()) > most:
            return None
        return Integers((key << POSITION_BITS) + n for key, size in self.sizes.items() for n in range(size))

    @classmethod
    def of(cls, db: Connection, store: int, where: Filter | None) -> "Restriction":
        restriction = cls(values={"store": store})
        if where is None:
            return restriction
        restriction.condition = restriction._sql(where)
        if (candidates := _bound(db, store, where)) is None:
            return restriction
        listed = f"""SELECT key, passages FROM (SELECT key, passages, key << {POSITION_BITS} AS passage
            FROM documents WHERE store = :store AND key = ANY(:documents)) hit
            WHERE {restriction.condition}"""
        sizes = dict(db.execute(listed, restriction.values | {"documents": Integers(candidates)}))
        hashed = f"({_DOCUMENT} IN (SELECT unnest(:documents))) IS TRUE"  # a lookup for each row, not a join
        return cls(hashed, {"store": store, "documents": Integers(sizes)}, sizes)

    def _sql(self, where: Filter) -> str:
        match where:
            case Not(inner):
                return f"NOT {self._sql(inner)}"
            case Compound(operator, members):
                return f"({f' {operator} '.join(map(self._sql, members)) or operator == 'and'})"
            case _:
                tests = [
                    f"{self._named(q.text, q.values)} AND {q.column} = {_DOCUMENT}" for q in queries(where)
                ]
                return f"({' OR '.join(f'EXISTS ({test} OFFSET 0)' for test in tests) or False})"

    def _named(self, query: str, values: tuple[object, ...]) -> str:
        query = query.replace("?", ":store", 1)
        for number, value in zip(count(len(self.values)), values, strict=False):
            self.values[f"v{number}"] = value
            query = query.replace("?", f":v{number}", 1)
        return query


def _bound(db: Connection, store: int, where: Filter) -> set[int] | None:
    """A few documents among which are all that pass, or None."""
    match where:
        case Not():
            return None
        case Compound("and", members):
            bounds = [bound for member in members if (bound := _bound(db, store, member)) is not None]
            return set.intersection(*bounds) if bounds else None
        case Compound(_, members):
            parts = (_bound(db, store, member) for member in members)
        case _:
            listed = (db.execute(f"{q.text} LIMIT {_FEW + 1}", (store, *q.values)) for q in queries(where))
            found = (rows.fetchall() for rows in listed)  # a list gives its document a row for each item
            parts = ({key for (key,) in rows} if len(rows) <= _FEW else None for rows in found)
    united: set[int] = set()
    for part in parts:
        if part is None or len(united := united | part) > _FEW:
            return None
    return united
