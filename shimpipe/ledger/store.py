"""The ledger's reads and writes, written once for both databases."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TypeVar

from msgspec import json

from shimpipe.accounting.valuation import Valuer
from shimpipe.agents.decoding import NOT_JSON, decoder
from shimpipe.counts import WIDTH, consistent
from shimpipe.errors import LedgerError
from shimpipe.facts import INCOMPLETE, SLOT, AnyFact, Share
from shimpipe.ledger import totals
from shimpipe.ledger.database import Database, Row, damaged, for_each
from shimpipe.ledger.location import existing_outbox, is_postgres
from shimpipe.ledger.pages import Pages
from shimpipe.ledger.schema import migrate, revision_of
from shimpipe.ledger.sqlite import Sqlite
from shimpipe.ledger.totals import Profile
from shimpipe.pricing.cost import Tariff
from shimpipe.terminal import say

if TYPE_CHECKING:
    from shimpipe.accounting.series import Series

T = TypeVar("T")
SUMS = ", ".join(f"CAST(SUM({name}) AS BIGINT)" for name in totals.COLUMNS)


class Ledger:
    def __init__(self, db: Database) -> None:
        self.db, self.facts = db, Pages(db)
        self.tariffs: dict[int, Tariff] = {}
        self._saved_tariffs = {0}
        self._revision = -1
        self._changed = False
        try:
            migrate(db)
        except LedgerError:
            db.close()
            raise

    @contextmanager
    def transaction(self) -> Iterator[bool]:
        self.db.begin()
        try:
            last, self._revision, self._changed = self._revision, self.revision(), False
            yield self._revision != last
            if self._changed:
                self.db.rows("UPDATE shimpipe_meta SET revision = revision + 1")
            self.db.commit()
            self._revision += self._changed
        except BaseException:
            self._revision, self._saved_tariffs = -1, {0}
            with suppress(LedgerError):
                self.db.rows("ROLLBACK")
            raise

    def revision(self) -> int:
        """Grows with every commit that changed a fact."""
        return revision_of(self.db)

    def write(
        self, olds: list[AnyFact], news: list[AnyFact], series: Sequence["Series"] = ()
    ) -> None:
        """`olds` are the stored facts that go, or that `news` replace."""
        self._changed = True
        self.facts.write(olds, news, series, self._revision)
        rows = list(totals.additions(olds, news, series))
        self.db.run_many(totals.ADD, rows)
        if shrunk := [row[:3] for row in rows if row[4] < 0]:  # type: ignore[operator]
            self.db.run_many(totals.DROP_EMPTY, shrunk)
        priced = (*news, *(one.like for one in series))
        used = {share.tariff for fact in priced for share in fact.shares}
        for number in used - self._saved_tariffs:
            sql = "INSERT INTO shimpipe_tariffs VALUES (?, ?) ON CONFLICT DO NOTHING"
            self.db.rows(sql, (number, json.encode(self.tariff(number))))
            self._saved_tariffs.add(number)

    def tariff(self, number: int) -> Tariff:
        if number not in self.tariffs:
            rows = self.db.rows("SELECT body FROM shimpipe_tariffs WHERE id = ?", (number,))
            self.tariffs[number] = self._decode(Tariff, rows[0][0] if rows else b"")
        return self.tariffs[number]

    def pool(self, name: str, days: range) -> list[tuple[Share, int]]:
        """Sums, each with the number of entries in it."""
        sql = (
            f"SELECT profile, {SUMS} FROM shimpipe_totals "
            "WHERE scope = ? AND slot >= ? AND slot < ? GROUP BY profile"
        )
        rows = self._sums(sql, totals.POOL + name, days.start, days.stop)
        return [(self.profile(row[0]).share(row[2], row[3:]), row[1]) for row in rows]

    def thread_sums(self, start: int, end: int) -> list[Row]:
        """Thread, time, profile, entries, turns and counts, for each quarter of an hour."""
        sql = (
            f"SELECT scope, slot * {SLOT}, profile, {', '.join(totals.COLUMNS)} "
            "FROM shimpipe_totals WHERE slot >= ? AND slot < ? AND substr(scope, 1, ?) != ? "
            "ORDER BY scope, slot, profile_id"
        )
        return self._sums(sql, start // SLOT, end // SLOT, len(totals.POOL), totals.POOL)

    def incomplete_threads(self) -> list[str]:
        profiles = self.db.rows("SELECT DISTINCT profile_id, profile FROM shimpipe_totals")
        wanted = [number for number, body in profiles if self.profile(body).gap == INCOMPLETE]
        sql = "SELECT DISTINCT scope FROM shimpipe_totals WHERE profile_id IN ({})"
        scopes = {scope for (scope,) in for_each(self.db, sql, "?", wanted)}
        return sorted(scope for scope in scopes if not scope.startswith(totals.POOL))

    def profile(self, body: bytes) -> Profile:
        return self._decode(Profile, body)

    def cursors(self, names: list[str]) -> dict[str, bytes]:
        """How far each record file has been read."""
        sql = "SELECT name, body FROM shimpipe_files WHERE name IN ({})"
        return dict(for_each(self.db, sql, "?", names))

    def put_cursor(self, name: str, body: bytes) -> None:
        sql = (
            "INSERT INTO shimpipe_files VALUES (?, ?) "
            "ON CONFLICT (name) DO UPDATE SET body = excluded.body"
        )
        self.db.rows(sql, (name, body))

    def close(self) -> None:
        self.db.close()

    def _sums(self, sql: str, *values: object) -> list[Row]:
        """Each row ends in turns and counts."""
        rows = self.db.rows(sql, values)
        with suppress(TypeError):
            if all(
                row[-WIDTH - 1] >= 0 and consistent(sums := row[-WIDTH:]) is sums for row in rows
            ):
                return rows
        raise damaged(self.db)

    def _decode(self, kind: type[T], body: bytes) -> T:
        try:
            return decoder(kind).decode(body)
        except (*NOT_JSON, TypeError):
            raise damaged(self.db) from None


def open_ledger(place: str, patient: bool = False) -> Ledger:
    """`patient` where no stream is waiting, and a statement may be a large one."""
    if not is_postgres(place):
        return Ledger(Sqlite(place, cache_megabytes=16 if patient else 2))
    from shimpipe.ledger.postgres import ANSWER_SECONDS, Postgres

    return Ledger(Postgres(place, ANSWER_SECONDS * (12 if patient else 1)))


def open_and_deliver(
    place: str, valuer: Valuer, patient: bool = False, warn: Callable[[str], None] = say
) -> Ledger:
    """A server first gets what has been waiting for it."""
    ledger = open_ledger(place, patient)
    if is_postgres(place) and (path := existing_outbox(place)):
        from shimpipe.ledger.outbox import deliver

        try:
            deliver(path, ledger, valuer, warn)
        except LedgerError:
            ledger.close()
            raise
    return ledger
