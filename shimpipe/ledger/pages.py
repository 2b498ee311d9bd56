"""The facts themselves, in pages: a row for each one would add a third to a first report.

A page is a row with facts of one thread, kind and hour. Pages may overlap in time; `at` is that of
a page's latest fact. Its body is a line for each fact, or for a series one line beside its steps.
A page of one has that fact's key. Another has a name there, to which `shimpipe_keys` leads.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, count
from operator import attrgetter
from typing import TYPE_CHECKING

from msgspec import json, structs

from shimpipe.accounting.book import F, by_key, by_time
from shimpipe.agents.decoding import NOT_JSON, decoder
from shimpipe.facts import SECOND, AnyFact, RecordedTurn, Request, Tally
from shimpipe.ledger.database import Database, Row, damaged, for_each

if TYPE_CHECKING:
    from shimpipe.accounting.series import Series

KINDS: dict[int, type[AnyFact]] = {0: Request, 1: RecordedTurn, 2: Tally}
KIND_NUMBERS: dict[type, int] = {kind: number for number, kind in KINDS.items()}
HOUR = 3600 * SECOND
MOST_FACTS, CACHED_PAGES = 100, 16
GET = "SELECT key, at, thread, kind, keys, body, steps FROM shimpipe_facts"
NAME = "\t{}.{}"  # which no key is like
OF_THREAD = "thread = ? AND kind = ?"
in_order = attrgetter("at", "key")
encode_lines = json.Encoder().encode_lines


class Pages:
    def __init__(self, db: Database) -> None:
        self._db, self._each = db, db.spellings["each_text"]
        self._serials = count()
        self._read = lru_cache(CACHED_PAGES)(self._decode)  # by content, so never stale

    def fetch(self, keys: list[str]) -> list[AnyFact]:
        pages = self._holding(keys).values()
        wanted = set(keys if pages else ())
        return [fact for page in pages for fact in page if fact.key in wanted]

    def existing_threads(self, threads: list[str]) -> set[str]:
        sql = (
            f"SELECT value FROM {self._each} "
            "WHERE (SELECT kind FROM shimpipe_facts WHERE thread = value LIMIT 1) IS NOT NULL"
        )
        return {name for (name,) in self._db.rows(sql, (_listed(threads),))}

    def between(self, thread: str, kind: type[F], start: int, end: int) -> list[F]:
        sql = f"{GET} WHERE {OF_THREAD} AND at >= ? AND at < ? AND COALESCE(earliest, at) < ?"
        rows = self._db.rows(sql, (thread, KIND_NUMBERS[kind], start, end + HOUR, end))
        facts = [fact for row in rows for fact in self._read(row) if start <= fact.at < end]
        return sorted(facts, key=in_order)  # type: ignore[arg-type]

    def latest(self, thread: str, kind: type[F], most: int) -> list[F]:
        sql = (
            f"{GET} WHERE {OF_THREAD} AND at >= COALESCE((SELECT at FROM shimpipe_facts "
            f"WHERE {OF_THREAD} ORDER BY at DESC LIMIT 1 OFFSET ?), 0) ORDER BY at DESC"
        )
        facts: list[AnyFact] = []
        for row in self._db.rows(sql, (*(thread, KIND_NUMBERS[kind]) * 2, most - 1)):
            if len(facts) >= most:
                facts = sorted(facts, key=in_order)[-most:]
                if facts[0].at > row[1]:
                    break
            facts += self._read(row)
        return sorted(facts, key=in_order)[-most:]  # type: ignore[return-value]

    def batches(self) -> Iterator[list[AnyFact]]:
        """Of whole threads, one thread after the other."""
        sql = (
            f"{GET} WHERE thread > ? AND thread <= ("
            "SELECT MAX(thread) FROM (SELECT thread FROM shimpipe_facts WHERE thread > ? "
            "ORDER BY thread LIMIT 200) AS batch)"
        )
        after = ""
        while facts := self._by_thread(self._db.rows(sql, (after, after))):
            after = facts[-1].thread
            yield facts

    def of_thread(self, thread: str) -> list[AnyFact]:
        return self._by_thread(self._db.rows(f"{GET} WHERE thread = ?", (thread,)))

    def write(
        self, olds: list[AnyFact], news: list[AnyFact], series: Sequence["Series"], revision: int
    ) -> None:
        """`revision` makes the names of new pages differ from those of other commits."""
        pages, homeless = self._take_out({*map(by_key, olds)}, news) if olds else ({}, news)
        names = (NAME.format(revision, serial) for serial in self._serials)
        rows = [_series_row(next(names), one) for one in series]
        rows += [
            _page_row(next(names) if len(facts) > 1 else facts[0].key, facts)
            for facts in _paged(homeless)
        ]
        insert = self._db.spellings["insert"]
        if listed := [(row[0], row[-2]) for row in rows if row[-2]]:
            sql = f"{insert} INTO shimpipe_keys SELECT value, ? FROM {self._each}"
            self._db.run_many(sql, listed)
        rows += [_page_row(name, facts) for name, facts in pages.items() if facts]
        sql = insert + " INTO shimpipe_facts VALUES {}"
        for_each(self._db, sql, "(?,?,?,?,?,?,?,?)", [*chain.from_iterable(rows)])

    def _take_out(
        self, keys: set[str], news: list[AnyFact]
    ) -> tuple[dict[str, list[AnyFact]], list[AnyFact]]:
        """Deletes the pages with these keys. Gives what they now hold, and the other new facts."""
        homeless = {fact.key: fact for fact in news}
        pages: dict[str, list[AnyFact]] = {}
        gone = []
        for name, facts in self._holding([*keys]).items():
            page = pages[name] = []
            for fact in facts:
                if fact.key not in keys:
                    page.append(fact)
                elif fact.key in homeless and _shelf(homeless[fact.key]) == _shelf(fact):
                    page.append(homeless.pop(fact.key))
                else:
                    gone.append(fact.key)
        for_each(self._db, "DELETE FROM shimpipe_facts WHERE key IN ({})", "?", [*pages])
        for_each(self._db, "DELETE FROM shimpipe_keys WHERE key IN ({})", "?", gone)
        return pages, [*homeless.values()]

    def _holding(self, keys: list[str]) -> dict[str, list[AnyFact]]:
        sql = (
            f"SELECT DISTINCT COALESCE(listed.page, alone.key) FROM {self._each} "
            "LEFT JOIN shimpipe_keys AS listed ON listed.key = value "
            "LEFT JOIN shimpipe_facts AS alone ON alone.key = value "
            "WHERE listed.page IS NOT NULL OR alone.key IS NOT NULL"
        )
        names = sorted(name for (name,) in self._db.rows(sql, (_listed(keys),)))
        rows = for_each(self._db, GET + " WHERE key IN ({})", "?", names)
        return {row[0]: self._read(row) for row in rows}

    def _by_thread(self, rows: Iterable[Row]) -> list[AnyFact]:
        facts = [fact for row in rows for fact in self._decode(row)]
        return sorted(facts, key=lambda f: (f.thread, KIND_NUMBERS[type(f)], in_order(f)))

    def _decode(self, row: Row) -> list[AnyFact]:
        from shimpipe.ledger.shapes import is_well_formed

        name, _, thread, kind, keys, body, steps = row
        try:
            facts = decoder(KINDS[kind]).decode_lines(body)
            names = [name] if keys is None else decoder(list[str]).decode(keys)
            if steps is not None:
                from shimpipe.accounting.series import Series, Steps

                [like] = facts
                facts = [*Series(like, names, decoder(Steps).decode(steps)).facts()]  # type: ignore[arg-type]
            for fact, key in zip(facts, names, strict=True):
                fact.key, fact.thread = key, thread
        except (*NOT_JSON, TypeError, KeyError, ValueError, AttributeError):
            raise damaged(self._db) from None
        if not facts or not all(map(is_well_formed, facts)):
            raise damaged(self._db)
        return facts


def _shelf(fact: AnyFact) -> tuple[str, type, int]:
    return fact.thread, type(fact), fact.at // HOUR


def _paged(facts: list[AnyFact]) -> Iterator[list[AnyFact]]:
    shelves = defaultdict(list)
    for fact in facts:
        shelves[_shelf(fact)].append(fact)
    for shelf in shelves.values():
        for start in range(0, len(shelf), MOST_FACTS):
            yield shelf[start : start + MOST_FACTS]


def _page_row(name: str, facts: list[AnyFact]) -> Row:
    first = facts[0]
    if name == first.key:
        return (name, *_contents(facts, first.at), None, None, None)
    times, keys = [*map(by_time, facts)], _listed([*map(by_key, facts)])
    return (name, *_contents(facts, max(times)), min(times), keys, None)


def _series_row(name: str, series: "Series") -> Row:
    times, keys, steps = series.steps.times, _listed(series.keys), json.encode(series.steps)
    return (name, *_contents([series.like], max(times)), min(times), keys, steps)


def _contents(facts: list[AnyFact], latest: int) -> Row:
    """The body leaves out the names that have columns: they are a third of its size."""
    body = encode_lines([structs.replace(fact, key="", thread="") for fact in facts])
    return facts[0].thread, KIND_NUMBERS[type(facts[0])], latest, body


def _listed(names: Sequence[str]) -> str:
    return json.encode(names).decode()
