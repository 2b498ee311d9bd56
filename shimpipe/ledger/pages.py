"""The facts themselves, in pages: a row for each one would be most of a first report's time.

A page holds facts of one thread, kind and hour that were committed together. Pages may overlap
in time. `shimpipe_keys` says which page has a key. A page's body is a line for each fact, or for a
series one line and its steps.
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
GET = "SELECT id, latest, thread, kind, keys, body, steps FROM shimpipe_pages"
OF_THREAD = "thread = ? AND kind = ?"
in_order = attrgetter("at", "key")
encode_lines = json.Encoder().encode_lines


class Pages:
    def __init__(self, db: Database) -> None:
        self._db, self._each = db, db.spellings["json_each"].format
        self._read = lru_cache(CACHED_PAGES)(self._decode)  # by content, so never stale

    def fetch(self, keys: list[str]) -> list[AnyFact]:
        pages = self._holding(keys).values()
        wanted = set(keys if pages else ())
        return [fact for page in pages for fact in page if fact.key in wanted]

    def existing_threads(self, threads: list[str]) -> set[str]:
        sql = (
            f"SELECT value FROM {self._each('?')} "
            "WHERE (SELECT kind FROM shimpipe_pages WHERE thread = value LIMIT 1) IS NOT NULL"
        )
        return {name for (name,) in self._db.rows(sql, (_listed(threads),))}

    def between(self, thread: str, kind: type[F], start: int, end: int) -> list[F]:
        sql = f"{GET} WHERE {OF_THREAD} AND latest >= ? AND latest < ? AND earliest < ?"
        rows = self._db.rows(sql, (thread, KIND_NUMBERS[kind], start, end + HOUR, end))
        facts = [fact for row in rows for fact in self._read(row) if start <= fact.at < end]
        return sorted(facts, key=in_order)  # type: ignore[arg-type]

    def latest(self, thread: str, kind: type[F], most: int) -> list[F]:
        sql = (
            f"{GET} WHERE {OF_THREAD} AND latest >= COALESCE((SELECT latest FROM shimpipe_pages "
            f"WHERE {OF_THREAD} ORDER BY latest DESC LIMIT 1 OFFSET ?), 0) ORDER BY latest DESC"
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
            "SELECT MAX(thread) FROM (SELECT thread FROM shimpipe_pages WHERE thread > ? "
            "ORDER BY thread LIMIT 100) AS batch)"
        )
        after = ""
        while facts := self._by_thread(self._db.rows(sql, (after, after))):
            after = facts[-1].thread
            yield facts

    def of_thread(self, thread: str) -> list[AnyFact]:
        return self._by_thread(self._db.rows(f"{GET} WHERE thread = ?", (thread,)))

    def write(self, olds: list[AnyFact], news: list[AnyFact], series: Sequence["Series"]) -> None:
        last = self._db.rows("SELECT MAX(id) FROM shimpipe_pages")[0][0] or 0
        pages, homeless = self._take_out({*map(by_key, olds)}, news) if olds else ({}, news)
        numbers = count(last + 1)
        rows = [_page_row(number, facts) for number, facts in pages.items() if facts]
        rows += [_page_row(next(numbers), facts) for facts in _paged(homeless)]
        rows += [_series_row(next(numbers), one) for one in series]
        sql = "INSERT INTO shimpipe_pages VALUES {}"
        for_each(self._db, sql, "(?,?,?,?,?,?,?,?)", [*chain.from_iterable(rows)])
        if homeless or series:
            sql = (
                "INSERT INTO shimpipe_keys SELECT value, page.id FROM shimpipe_pages AS page "
                f"CROSS JOIN {self._each('page.keys')} WHERE page.id > ?"
            )
            self._db.rows(sql, (last,))

    def _take_out(
        self, keys: set[str], news: list[AnyFact]
    ) -> tuple[dict[int, list[AnyFact]], list[AnyFact]]:
        """Deletes the pages with these keys. Gives what they now hold, and the other new facts."""
        homeless = {fact.key: fact for fact in news}
        pages: dict[int, list[AnyFact]] = {}
        gone = []
        for number, facts in self._holding([*keys]).items():
            page = pages[number] = []
            for fact in facts:
                if fact.key not in keys:
                    page.append(fact)
                elif fact.key in homeless and _shelf(homeless[fact.key]) == _shelf(fact):
                    page.append(homeless.pop(fact.key))
                else:
                    gone.append(fact.key)
        for_each(self._db, "DELETE FROM shimpipe_pages WHERE id IN ({})", "?", [*pages])
        for_each(self._db, "DELETE FROM shimpipe_keys WHERE key IN ({})", "?", gone)
        return pages, [*homeless.values()]

    def _holding(self, keys: list[str]) -> dict[int, list[AnyFact]]:
        sql = (
            f"SELECT page FROM {self._each('?')} CROSS JOIN shimpipe_keys "
            "WHERE shimpipe_keys.key = value"
        )
        numbers = sorted({number for (number,) in self._db.rows(sql, (_listed(keys),))})
        rows = for_each(self._db, GET + " WHERE id IN ({})", "?", numbers)
        return {row[0]: self._read(row) for row in rows}

    def _by_thread(self, rows: Iterable[Row]) -> list[AnyFact]:
        facts = [fact for row in rows for fact in self._decode(row)]
        return sorted(facts, key=lambda f: (f.thread, KIND_NUMBERS[type(f)], f.at, f.key))

    def _decode(self, row: Row) -> list[AnyFact]:
        from shimpipe.ledger.shapes import is_well_formed

        _, _, thread, kind, keys, body, steps = row
        try:
            facts, names = decoder(KINDS[kind]).decode_lines(body), decoder(list[str]).decode(keys)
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


def _page_row(number: int, facts: list[AnyFact]) -> Row:
    return (number, *_columns(facts, [*map(by_key, facts)], [*map(by_time, facts)]), None)


def _series_row(number: int, series: "Series") -> Row:
    columns = _columns([series.like], series.keys, series.steps.times)
    return (number, *columns, json.encode(series.steps))


def _columns(facts: list[AnyFact], keys: Sequence[str], times: Sequence[int]) -> Row:
    """The body leaves out the names that have columns: they are a third of its size."""
    body = encode_lines([structs.replace(fact, key="", thread="") for fact in facts])
    kind = KIND_NUMBERS[type(facts[0])]
    return facts[0].thread, kind, min(times), max(times), _listed(keys), body


def _listed(names: Sequence[str]) -> str:
    return json.encode(names).decode()
