"""What the ledger asks of either database."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from shimpipe.errors import LedgerError

Row = tuple[Any, ...]
VALUES_AT_ONCE = 500


class Database(Protocol):
    """Statements use `?` for values. Every failure is a LedgerError that holds no password."""

    name: str
    spellings: dict[str, str]  # of the SQL that differs

    def rows(self, sql: str, values: Sequence[object] = ()) -> list[Row]: ...

    def run_many(self, sql: str, values: Iterable[Sequence[object]]) -> None: ...

    def begin(self) -> None:
        """Starts a transaction that holds the ledger's one write lock."""

    def commit(self) -> None: ...

    def has_table(self, name: str) -> bool: ...

    def close(self) -> None: ...


def for_each(db: Database, sql: str, mark: str, values: Sequence[object]) -> list[Row]:
    """`mark` is repeated in the statement's braces, for as many values as it can take."""
    rows, width = [], mark.count("?")
    step = VALUES_AT_ONCE // width * width
    for start in range(0, len(values), step):
        some = values[start : start + step]
        rows += db.rows(sql.format(",".join([mark] * (len(some) // width))), some)
    return rows


def damaged(db: Database) -> LedgerError:
    return LedgerError(f"the ledger {db.name} has a damaged entry")
