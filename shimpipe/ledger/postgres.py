"""The ledger in PostgreSQL."""

import socket
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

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

BEGIN = (
    "BEGIN ISOLATION LEVEL READ COMMITTED; "
    # A runner that vanishes in mid-transaction must not keep the lock.
    "SET LOCAL idle_in_transaction_session_timeout = '15s'; "
    f"SELECT pg_advisory_xact_lock({int.from_bytes(b'shimpipe')})"
)
# The link is idle for a whole turn, and a CI network forgets a silent one within minutes.
DEFAULTS = {"connect_timeout": 3, "keepalives_idle": 60, "fallback_application_name": "shimpipe"}
# A transaction may wait this long in all, beyond what each answer from a distant server takes.
ANSWER_SECONDS, DISTANCE_SECONDS = 5, 0.25
ESCAPING = "in a password, write @ as %40, / as %2F, & as %26 and % as %25"
FAILURES = (psycopg.Error, UnicodeError)


class Postgres:
    spellings = {
        "text": 'TEXT COLLATE "C"',
        "bytes": "BYTEA",
        "keyed": "",
        "insert": "INSERT",
        "each_text": "json_array_elements_text(?::json)",
    }

    def __init__(self, url: str, answer_seconds: float) -> None:
        self.name = without_password(url)
        self._patience = self._patience_left = answer_seconds
        self._hung_up = False
        try:
            given = psycopg.conninfo.conninfo_to_dict(url)
        except FAILURES:  # its text may quote the password
            raise LedgerError(f"{self.name} is not a valid PostgreSQL URL; {ESCAPING}") from None
        # Else a database made in the C locale, as in many containers, gives bytes for text.
        self._settings: dict[str, Any] = {**DEFAULTS, **given, "client_encoding": "utf8"}
        # An unescaped @ or / in a password makes a part of it the host, which errors name.
        self._may_quote = (
            url.count("@") < 2 and "/" not in url.partition("//")[2].rpartition("@")[0]
        )
        self._connection = self._connect()

    def rows(self, sql: str, values: Sequence[object] = ()) -> list[Row]:
        was_idle = self._is_idle()
        try:
            return self._rows(sql, values)
        except LedgerError:
            if not was_idle or self._hung_up or not self._connection.broken:
                raise
        # The server restarted between two transactions, so nothing was lost.
        self._connection = self._connect()
        return self._rows(sql, values)

    def run_many(self, sql: str, values: Iterable[Sequence[object]]) -> None:
        with self._answered_in_time(), self._connection.cursor() as cursor:
            cursor.executemany(sql.replace("?", "%s").encode(), values)

    def begin(self) -> None:
        self.rows(BEGIN)

    def commit(self) -> None:
        self.rows("COMMIT")

    def has_table(self, name: str) -> bool:
        # Not to_regclass: its cache misses a table that was made while we waited for the lock.
        sql = (
            "SELECT 1 FROM pg_tables WHERE tablename = ? "
            "AND schemaname = ANY(current_schemas(false))"
        )
        return bool(self.rows(sql, (name,)))

    def close(self) -> None:
        self._connection.close()

    def _connect(self) -> psycopg.Connection[Row]:
        try:
            # Nothing is prepared: poolers lose such plans, and one made for an empty table scans.
            return psycopg.connect(autocommit=True, prepare_threshold=None, **self._settings)
        except FAILURES as error:
            raise self._failure(error) from None

    def _is_idle(self) -> bool:
        return self._connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE

    def _rows(self, sql: str, values: Sequence[object]) -> list[Row]:
        with self._answered_in_time():
            cursor = self._connection.execute(sql.replace("?", "%s").encode(), values or None)
            return cursor.fetchall() if cursor.description else []

    @contextmanager
    def _answered_in_time(self) -> Iterator[None]:
        """A frozen server enforces no timeout, so we hang up on it."""
        if self._is_idle():
            self._patience_left = self._patience
        watchdog = threading.Timer(self._patience_left + DISTANCE_SECONDS, self._hang_up)
        began = time.monotonic()
        watchdog.start()
        try:
            yield
        except FAILURES as error:
            raise self._failure(error) from None
        finally:
            watchdog.cancel()
            self._patience_left -= max(time.monotonic() - began - DISTANCE_SECONDS, 0)

    def _hang_up(self) -> None:
        self._hung_up = True
        with (
            suppress(OSError, psycopg.Error),
            socket.socket(fileno=socket.dup(self._connection.fileno())) as link,
        ):
            link.shutdown(socket.SHUT_RDWR)

    def _failure(self, error: Exception) -> LedgerError:
        reason = " ".join(str(error).partition("\n")[0].split())
        if self._hung_up:
            reason = f"it kept us waiting for more than {self._patience:g} seconds"
        elif not self._may_quote:
            reason = f"the connection failed; {ESCAPING}"
        return LedgerError(f"cannot use the ledger {self.name}: {reason}")
