"""What differs between the two databases."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

Row = tuple[Any, ...]


class Database(Protocol):
    """Statements use `?` for values. Every failure is a LedgerError that holds no password."""

    name: str
    spellings: dict[str, str]  # for the placeholders in the migrations

    def rows(self, sql: str, values: Sequence[object] = ()) -> list[Row]: ...

    def run_many(self, sql: str, values: Iterable[Sequence[object]]) -> None: ...

    def begin(self) -> None:
        """Starts a transaction that holds the ledger's one write lock."""

    def has_table(self, name: str) -> bool: ...

    def close(self) -> None: ...
