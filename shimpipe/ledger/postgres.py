"""The ledger in PostgreSQL."""

import socket
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from shimpipe.errors import LedgerError
from shimpipe.ledger.database import Row
from shimpipe.ledger.location import without_password

try:
    import psycopg
except ImportError:
    raise LedgerError(
        "a PostgreSQL ledger needs psycopg: install shimpipe with its `postgres` extra, "
        "as in pip install '.[postgres]' in its folder, or pip install 'psycopg[binary]'"
    ) from None

WRITE_LOCK = int.from_bytes(b"shimpipe")
CONNECT_SECONDS, ANSWER_SECONDS = 3, 5


class Postgres:
    def __init__(self, url: str, answer_seconds: float = ANSWER_SECONDS) -> None:
        self.name = without_password(url)
        self.spellings = {"text": 'TEXT COLLATE "C"', "bytes": "BYTEA", "keyed": ""}
        self._patience = answer_seconds
        try:
            settings = {
                "connect_timeout": CONNECT_SECONDS,
                **psycopg.conninfo.conninfo_to_dict(url),
            }
        except (psycopg.Error, UnicodeError):  # its text may quote the password
            raise LedgerError(f"{self.name} is not a valid PostgreSQL URL") from None
        # An unescaped @ or / in a password makes a part of it the host, which errors name.
        self._may_quote = (
            url.count("@") < 2 and "/" not in url.partition("//")[2].rpartition("@")[0]
        )
        try:
            self._connection = psycopg.connect(autocommit=True, **settings)  # type: ignore[arg-type]
        except (psycopg.Error, UnicodeError) as error:
            raise self._failure(error) from None
        # A runner that vanishes in mid-transaction must not keep the lock.
        self.rows("SET idle_in_transaction_session_timeout = '15s'")

    def rows(self, sql: str, values: Sequence[object] = ()) -> list[Row]:
        with self._answered_in_time():
            cursor = self._connection.execute(sql.replace("?", "%s").encode(), values or None)
            return cursor.fetchall() if cursor.description else []

    def run_many(self, sql: str, values: Iterable[Sequence[object]]) -> None:
        with self._answered_in_time(), self._connection.cursor() as cursor:
            cursor.executemany(sql.replace("?", "%s").encode(), values)

    def begin(self) -> None:
        self.rows("BEGIN ISOLATION LEVEL READ COMMITTED")
        self.rows("SELECT pg_advisory_xact_lock(?)", (WRITE_LOCK,))

    def has_table(self, name: str) -> bool:
        # Not to_regclass: its cache misses a table that was made while we waited for the lock.
        sql = (
            "SELECT 1 FROM pg_tables WHERE tablename = ? "
            "AND schemaname = ANY(current_schemas(false))"
        )
        return bool(self.rows(sql, (name,)))

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def _answered_in_time(self) -> Iterator[None]:
        """A frozen server enforces no timeout, so we hang up on it."""
        watchdog = threading.Timer(self._patience, self._hang_up)
        watchdog.start()
        try:
            yield
        except (psycopg.Error, UnicodeError) as error:
            raise self._failure(error) from None
        finally:
            watchdog.cancel()

    def _hang_up(self) -> None:
        with (
            suppress(OSError, psycopg.Error),
            socket.socket(fileno=socket.dup(self._connection.fileno())) as link,
        ):
            link.shutdown(socket.SHUT_RDWR)

    def _failure(self, error: Exception) -> LedgerError:
        reason = str(error).partition("\n")[0]
        if not self._may_quote:
            reason = "the connection failed; write an @ or / in the password as %40 or %2F"
        return LedgerError(f"cannot use the ledger {self.name}: {reason}")
