"""The ledger's reads and writes, written once for both databases."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from typing import TypeVar

from msgspec import json, structs

from shimpipe.accounting.book import Change, F
from shimpipe.agents.decoding import NOT_JSON, decoder
from shimpipe.counts import consistent
from shimpipe.errors import LedgerError
from shimpipe.facts import AnyFact, RecordedTurn, Request, Share, Tally
from shimpipe.ledger import totals
from shimpipe.ledger.database import Database, Row
from shimpipe.ledger.location import is_postgres
from shimpipe.ledger.schema import migrate, revision_of
from shimpipe.ledger.shapes import WIDTH, is_well_formed
from shimpipe.ledger.sqlite import Sqlite
from shimpipe.ledger.totals import Profile
from shimpipe.pricing.cost import Tariff

T = TypeVar("T")
KINDS: dict[int, type[AnyFact]] = {0: Request, 1: RecordedTurn, 2: Tally}
KIND_NUMBERS = {kind: number for number, kind in KINDS.items()}
VALUES_AT_ONCE = 500
SUMS = ", ".join(f"CAST(SUM({name}) AS BIGINT)" for name in totals.COLUMNS)
GET_FACTS = "SELECT key, thread, kind, body FROM shimpipe_facts"
PUT_FACT = (
    "INSERT INTO shimpipe_facts VALUES {} ON CONFLICT (key) DO UPDATE SET "
    "thread = excluded.thread, kind = excluded.kind, at = excluded.at, body = excluded.body"
)


class Ledger:
    def __init__(self, db: Database) -> None:
        self.db = db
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
            revision, self._changed = self.revision(), False
            yield revision != self._revision
            if self._changed:
                self.db.rows("UPDATE shimpipe_meta SET revision = revision + 1")
            self.db.rows("COMMIT")
            self._revision = revision + self._changed
        except BaseException:
            self._revision, self._saved_tariffs = -1, {0}
            with suppress(LedgerError):
                self.db.rows("ROLLBACK")
            raise

    def revision(self) -> int:
        """Grows with every commit that changed a fact."""
        return revision_of(self.db)

    def fetch(self, keys: list[str]) -> list[AnyFact]:
        sql = (
            "WITH wanted(name) AS (VALUES {}) SELECT key, thread, kind, body "
            "FROM wanted CROSS JOIN shimpipe_facts WHERE key = name"
        )
        return self._decode_facts(self._for_each(sql, "(?)", keys))

    def existing_threads(self, threads: list[str]) -> set[str]:
        sql = (
            "WITH wanted(name) AS (VALUES {}) SELECT name FROM wanted "
            "WHERE (SELECT kind FROM shimpipe_facts WHERE thread = name LIMIT 1) IS NOT NULL"
        )
        return {name for (name,) in self._for_each(sql, "(?)", threads)}

    def between(self, thread: str, kind: type[F], start: int, end: int) -> list[F]:
        return self._of_thread(thread, kind, "AND at >= ? AND at < ? ORDER BY at, key", start, end)

    def latest(self, thread: str, kind: type[F], most: int) -> list[F]:
        return self._of_thread(thread, kind, "ORDER BY at DESC, key DESC LIMIT ?", most)[::-1]

    def facts(self) -> Iterator[list[AnyFact]]:
        """In batches of whole threads, one thread after the other."""
        sql = (
            f"{GET_FACTS} WHERE thread > ? AND thread <= ("
            "SELECT MAX(thread) FROM (SELECT thread FROM shimpipe_facts WHERE thread > ? "
            "ORDER BY thread LIMIT 2000) AS page) ORDER BY thread, kind, at, key"
        )
        after = ""
        while rows := self.db.rows(sql, (after, after)):
            after = rows[-1][1]
            yield self._decode_facts(rows)

    def facts_of(self, thread: str) -> list[AnyFact]:
        sql = f"{GET_FACTS} WHERE thread = ? ORDER BY kind, at, key"
        return self._decode_facts(self.db.rows(sql, (thread,)))

    def write(self, changes: Iterable[Change]) -> None:
        changes, self._changed = list(changes), True
        values = [*chain.from_iterable([_row(fact) for _, fact in changes if fact])]
        self._for_each(PUT_FACT, "(?,?,?,?,?)", values)
        if gone := [(old.key,) for old, new in changes if old and not new]:
            self.db.run_many("DELETE FROM shimpipe_facts WHERE key = ?", gone)
        rows = list(totals.additions(changes))
        self.db.run_many(totals.ADD, rows)
        if shrunk := [row[:3] for row in rows if row[4] < 0]:  # type: ignore[operator]
            self.db.run_many(totals.DROP_EMPTY, shrunk)
        used = {share.tariff for _, fact in changes if fact for share in fact.shares}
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
            f"SELECT scope, slot * {totals.SLOT}, profile, {', '.join(totals.COLUMNS)} "
            "FROM shimpipe_totals WHERE slot >= ? AND slot < ? AND substr(scope, 1, ?) != ?"
        )
        return self._sums(
            sql, start // totals.SLOT, end // totals.SLOT, len(totals.POOL), totals.POOL
        )

    def orphaned_forks(self) -> list[str]:
        sql = "SELECT DISTINCT scope, profile FROM shimpipe_totals WHERE input = 0 AND output = 0"
        rows = [row for row in self.db.rows(sql) if not row[0].startswith(totals.POOL)]
        return sorted({thread for thread, body in rows if self.profile(body).may_await_a_parent})

    def profile(self, body: bytes) -> Profile:
        return self._decode(Profile, body)

    def cursors(self, names: list[str]) -> dict[str, bytes]:
        """How far each record file has been read."""
        return dict(
            self._for_each("SELECT name, body FROM shimpipe_files WHERE name IN ({})", "?", names)
        )

    def put_cursor(self, name: str, body: bytes) -> None:
        sql = (
            "INSERT INTO shimpipe_files VALUES (?, ?) "
            "ON CONFLICT (name) DO UPDATE SET body = excluded.body"
        )
        self.db.rows(sql, (name, body))

    def close(self) -> None:
        self.db.close()

    def _of_thread(self, thread: str, kind: type[F], rest: str, *values: int) -> list[F]:
        sql = f"{GET_FACTS} WHERE thread = ? AND kind = ? {rest}"
        rows = self.db.rows(sql, (thread, KIND_NUMBERS[kind], *values))
        return self._decode_facts(rows)  # type: ignore[return-value]

    def _for_each(self, sql: str, mark: str, values: Sequence[object]) -> list[Row]:
        """`mark` is repeated in the statement's braces, for as many values as it can take."""
        rows, width = [], mark.count("?")
        for start in range(0, len(values), VALUES_AT_ONCE):
            some = values[start : start + VALUES_AT_ONCE]
            rows += self.db.rows(sql.format(",".join([mark] * (len(some) // width))), some)
        return rows

    def _decode_facts(self, rows: Iterable[Row]) -> list[AnyFact]:
        facts = []
        for key, thread, kind, body in rows:
            facts.append(fact := self._decode(KINDS.get(kind, Request), body))
            fact.key, fact.thread = key, thread
        if not all(map(is_well_formed, facts)):
            raise self._damaged()
        return facts

    def _sums(self, sql: str, *values: object) -> list[Row]:
        """Each row ends in turns and counts."""
        rows = self.db.rows(sql, values)
        with suppress(TypeError):
            if all(
                row[-WIDTH - 1] >= 0 and consistent(sums := row[-WIDTH:]) is sums for row in rows
            ):
                return rows
        raise self._damaged()

    def _decode(self, kind: type[T], body: bytes) -> T:
        try:
            return decoder(kind).decode(body)
        except (*NOT_JSON, TypeError):
            raise self._damaged() from None

    def _damaged(self) -> LedgerError:
        return LedgerError(f"the ledger {self.db.name} has a damaged entry")


def _row(fact: AnyFact) -> Row:
    """The body leaves out the names that have columns: they are a third of its size."""
    body = bytearray(json.encode(structs.replace(fact, key="", thread="")))  # binds faster
    return (fact.key, fact.thread, KIND_NUMBERS[type(fact)], fact.at, body)


def open_ledger(place: str, patient: bool = False) -> Ledger:
    """`patient` where no stream is waiting, and a statement may be a large one."""
    if not is_postgres(place):
        return Ledger(Sqlite(place, cache_megabytes=16 if patient else 2))
    from shimpipe.ledger.postgres import ANSWER_SECONDS, Postgres

    return Ledger(Postgres(place, ANSWER_SECONDS * (12 if patient else 1)))
