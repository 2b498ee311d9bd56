"""The ledger in a SQLite file."""

import os
import sqlite3
import time
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from shimpipe.errors import LedgerError
from shimpipe.ledger.database import Row

if TYPE_CHECKING:
    from threading import Thread

MEMORY = ":memory:"
# A lock is waited for while its holders keep committing. One that is stuck is soon given up.
STUCK_SECONDS, BUSY_SECONDS = 3, 60
MANY_ROWS, ROWS_PER_COMMIT = 900, 100  # even a small commit writes several pages
FAILURES = (sqlite3.Error, OSError, OverflowError, UnicodeError)


class Sqlite:
    spellings = {
        "text": "TEXT",
        "bytes": "BLOB",
        "keyed": "WITHOUT ROWID",
        "insert": "INSERT OR FAIL",  # which keeps no journal of its own; we roll back
        "each_text": "json_each(?)",
    }

    def __init__(self, path: str, cache_megabytes: int = 2) -> None:
        self.name = path
        self._commits = self._work_synced = 0
        self._syncing: Thread | None = None
        try:
            if path != MEMORY:
                _create_privately(path)
            self._connection = sqlite3.connect(
                path, timeout=0.003, isolation_level=None, check_same_thread=False
            )
        except FAILURES as error:
            raise self._failure(error) from None
        try:
            self._prepare()
            self.rows(f"PRAGMA cache_size = -{cache_megabytes * 1000}")
        except LedgerError:
            self.close()
            raise

    def rows(self, sql: str, values: Sequence[object] = ()) -> list[Row]:
        began = moved = time.monotonic()
        version = None
        while True:
            try:
                return self._connection.execute(sql, values).fetchall()
            except FAILURES as error:
                now = time.monotonic()
                if getattr(error, "sqlite_errorcode", 0) & 0xFF != sqlite3.SQLITE_BUSY:
                    raise self._failure(error) from None
                if (latest := self._data_version()) != version:
                    version, moved = latest, now
                if now - moved > STUCK_SECONDS or now - began > BUSY_SECONDS:
                    raise self._failure(error) from None
                time.sleep(0.002)

    def run_many(self, sql: str, values: Iterable[Sequence[object]]) -> None:
        try:
            self._connection.executemany(sql, values)
        except FAILURES as error:
            raise self._failure(error) from None

    def begin(self) -> None:
        self.rows("BEGIN IMMEDIATE")

    def commit(self) -> None:
        self.rows("COMMIT")
        self._commits += 1
        if self._work() - self._work_synced > MANY_ROWS and self.name != MEMORY:
            self._sync_in_background()

    def has_table(self, name: str) -> bool:
        return bool(self.rows("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)))

    def lock_out_others(self) -> bool:
        """Until it is closed. False if the file is open elsewhere, even if only idly."""
        self.rows("PRAGMA locking_mode = EXCLUSIVE")
        try:
            self._connection.executescript("BEGIN IMMEDIATE; COMMIT")
        except sqlite3.Error:
            return False
        return True

    def close(self) -> None:
        if self._syncing is not None:
            self._syncing.join()
        self._connection.close()

    def _prepare(self) -> None:
        tables = [name for (name,) in self.rows("SELECT name FROM sqlite_master")]
        if tables and "shimpipe_meta" not in tables:
            raise LedgerError(f"{self.name} is another program's database")
        if not tables and self.name != MEMORY:
            self.rows("PRAGMA page_size = 8192")  # fewer writes for a first report
            self.rows("PRAGMA journal_mode = WAL")
        # With WAL this survives a killed process; a power cut may lose the last commits.
        self.rows("PRAGMA synchronous = NORMAL")
        self.rows("PRAGMA temp_store = MEMORY")  # a statement of many rows keeps a journal

    def _work(self) -> int:
        return self._connection.total_changes + self._commits * ROWS_PER_COMMIT

    def _sync_in_background(self) -> None:
        """Else a commit would wait for the disk. If this fails, a commit or the close does it."""
        from threading import Thread

        if self._syncing is None or not self._syncing.is_alive():
            thread = Thread(target=_checkpoint, args=(self.name,))
            with suppress(RuntimeError):  # at a limit on threads or memory
                thread.start()
                self._syncing, self._work_synced = thread, self._work()

    def _data_version(self) -> object:
        try:
            return self._connection.execute("PRAGMA data_version").fetchone()
        except sqlite3.Error:
            return None

    def _failure(self, error: Exception) -> LedgerError:
        reason = getattr(error, "strerror", None) or error
        return LedgerError(f"cannot use the ledger {self.name}: {reason}")


def _checkpoint(path: str) -> None:
    if os.path.exists(path):  # connecting would make a deleted one again, readable by all
        with suppress(sqlite3.Error), closing(sqlite3.connect(path, timeout=0)) as connection:
            connection.executescript("PRAGMA wal_checkpoint(PASSIVE)")


def _create_privately(path: str) -> None:
    if not os.path.exists(path):
        os.makedirs(os.path.dirname(path) or ".", 0o700, exist_ok=True)
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600))
    elif not os.path.isfile(path):
        raise LedgerError(f"cannot use the ledger {path}: it is not a regular file")
