"""The accountant's view of a ledger: cached reads, and writes gathered for one commit."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import filterfalse, repeat
from operator import attrgetter
from typing import TYPE_CHECKING, Literal, Protocol, TypeVar

from shimpipe.counts import Totals, size
from shimpipe.facts import AnyFact, RecordedTurn, Request, Tally
from shimpipe.pricing.cost import Tariff

if TYPE_CHECKING:
    from shimpipe.accounting.series import Series

F = TypeVar("F", Request, RecordedTurn, Tally)

FOREVER = 2**62
RECENT_TURNS = 32
MOST_THREADS = 4096
by_key, by_time = attrgetter("key"), attrgetter("at")


class Facts(Protocol):
    """Lists of a thread's facts are in the order of their times, then of their keys."""

    def fetch(self, keys: list[str]) -> list[AnyFact]: ...

    def existing_threads(self, threads: list[str]) -> set[str]: ...

    def between(self, thread: str, kind: type[F], start: int, end: int) -> list[F]: ...

    def latest(self, thread: str, kind: type[F], most: int) -> list[F]: ...


class Store(Protocol):
    tariffs: dict[int, Tariff]

    @property
    def facts(self) -> Facts: ...

    def transaction(self) -> AbstractContextManager[bool]:
        """Holds the write lock. True if another process has written since our last one."""

    def tariff(self, number: int) -> Tariff: ...

    def write(
        self, olds: list[AnyFact], news: list[AnyFact], series: Sequence["Series"]
    ) -> None: ...

    def cursors(self, names: list[str]) -> dict[str, bytes]: ...

    def put_cursor(self, name: str, body: bytes) -> None: ...


class Timeline:
    """A thread's recorded turns in order: the recent ones, until more are needed."""

    def __init__(self, turns: list[RecordedTurn], whole: bool) -> None:
        self.turns, self.whole = turns, whole
        self._by_total: dict[str, dict[int, list[RecordedTurn]]] = {}

    def at_total(self, side: Literal["before", "after"], total: Totals) -> list[RecordedTurn]:
        """The turns whose running total on that side has the size of this one."""
        if side not in self._by_total:
            index = self._by_total[side] = {}
            for turn in self.turns:
                if own := getattr(turn, side):
                    index.setdefault(size(own), []).append(turn)
        return self._by_total[side].get(size(total), [])

    def index_at(self, moment: int) -> int:
        """Of the turn that was under way; -1 before the first."""
        from bisect import bisect_right  # a run without records never needs it

        return bisect_right(self.turns, moment, key=by_time) - 1

    def within(self, start: int, end: int) -> list[RecordedTurn]:
        """Those that began at `start` or later, and before `end`."""
        return self.turns[self.index_at(start - 1) + 1 : self.index_at(end - 1) + 1]

    def end_of(self, turn: RecordedTurn) -> int:
        following = self.index_at(turn.at) + 1
        return self.turns[following].at if following < len(self.turns) else FOREVER

    def put(self, turn: RecordedTurn) -> None:
        index, self._by_total = self.index_at(turn.at), {}
        if index >= 0 and self.turns[index].key == turn.key:
            self.turns[index] = turn
        elif index >= 0 or self.whole:
            self.turns.insert(index + 1, turn)


class Book:
    """Facts that it hands out are never changed in place: `put` takes a changed copy."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.last_tallies: dict[str, Tally | None] = {}
        self._facts: dict[str, AnyFact | None] = {}
        self._news: dict[str, AnyFact] = {}  # to be written
        self._olds: list[AnyFact] = []  # the stored facts that they replace
        self._series: list[Series] = []
        self._changed_threads: set[str] = set()
        self._timelines: dict[str, Timeline] = {}
        self._has_requests: dict[str, bool] = {}

    @contextmanager
    def transaction(self) -> Iterator[None]:
        try:
            with self.store.transaction() as stale:
                if stale or len(self._timelines) + len(self._has_requests) > MOST_THREADS:
                    self.last_tallies, self._timelines, self._has_requests = {}, {}, {}
                yield
                self._flush()
        finally:
            self._facts = {}
            self._forget_changes()

    def prefetch(self, keys: Iterable[str], threads: Iterable[str] = ()) -> None:
        """One query for many facts, and one to learn which threads are new."""
        if unseen := [thread for thread in threads if thread not in self._timelines]:
            self._flush()
            for thread in set(unseen) - self.store.facts.existing_threads(unseen):
                self._timelines[thread] = Timeline([], whole=True)
                self.last_tallies[thread], self._has_requests[thread] = None, False
        if wanted := [*filterfalse(self._facts.__contains__, keys)]:
            if self._series:
                self._flush()
            self._facts.update(dict.fromkeys(wanted))
            self._facts.update({fact.key: fact for fact in self.store.facts.fetch(wanted)})

    def get(self, key: str, kind: type[F]) -> F | None:
        if key not in self._facts:
            self.prefetch((key,))
        fact = self._facts[key]
        return fact if type(fact) is kind else None

    def put(self, fact: AnyFact) -> None:
        key, thread = fact.key, fact.thread
        if key not in self._facts:
            self.prefetch((key,))
        if (old := self._facts[key]) is not None and old == fact:
            return
        if old is not None and key not in self._news:
            self._olds.append(old)
        self._facts[key] = self._news[key] = fact
        self._changed_threads.add(thread)
        if old is not None:
            self._changed_threads.add(old.thread)
        if isinstance(fact, Request):
            self._has_requests[thread] = True
        elif old is not None and old.at != fact.at:
            (self.last_tallies if isinstance(fact, Tally) else self._timelines).pop(thread, None)
        elif isinstance(fact, RecordedTurn):
            if thread in self._timelines:
                self._timelines[thread].put(fact)
        elif thread in self.last_tallies:
            last = self.last_tallies[thread]
            if last is None or _follows(fact, last):
                self.last_tallies[thread] = fact

    def are_vacant(self, keys: Sequence[str]) -> bool:
        """They were prefetched, no fact has any of them, and none is there twice."""
        held = map(self._facts.get, keys, repeat(True))
        return not any(held) and len({*keys}) == len(keys)

    def put_series(self, series: "Series") -> None:
        """Its keys are vacant. If it is of tallies, a later one is to be `put` next."""
        self._series.append(series)
        self._changed_threads.add(thread := series.like.thread)
        for key in series.keys:
            del self._facts[key]
        if isinstance(series.like, Request):
            self._has_requests[thread] = True

    def last_tally(self, thread: str) -> Tally | None:
        if thread not in self.last_tallies:
            last, *earlier = (*reversed(self.latest(thread, Tally, 3)), None)
            later = (one for one in earlier if one and last and _follows(one, last))
            self.last_tallies[thread] = next(later, last)
        return self.last_tallies[thread]

    def tallies(self, thread: str) -> list[Tally]:
        return self.between(thread, Tally)

    def has_requests(self, thread: str) -> bool:
        if thread not in self._has_requests:
            self._has_requests[thread] = bool(self.latest(thread, Request, 1))
        return self._has_requests[thread]

    def timeline(self, thread: str, whole: bool = False) -> Timeline:
        timeline = self._timelines.get(thread)
        if timeline is None or (whole and not timeline.whole):
            turns = self.latest(thread, RecordedTurn, FOREVER if whole else RECENT_TURNS)
            timeline = Timeline(turns, whole or len(turns) < RECENT_TURNS)
            self._timelines[thread] = timeline
        return timeline

    def latest(self, thread: str, kind: type[F], most: int) -> list[F]:
        if thread in self._changed_threads:
            self._flush()
        return self.store.facts.latest(thread, kind, most)

    def between(self, thread: str, kind: type[F], start: int = 0, end: int = FOREVER) -> list[F]:
        if thread in self._changed_threads:
            self._flush()
        facts = self.store.facts.between(thread, kind, start, end)
        self._facts.update({fact.key: fact for fact in facts})
        return facts

    def _flush(self) -> None:
        if self._news or self._series:
            self.store.write(self._olds, [*self._news.values()], self._series)
            self._forget_changes()

    def _forget_changes(self) -> None:
        self._news, self._olds, self._series, self._changed_threads = {}, [], [], set()


def _follows(tally: Tally, last: Tally) -> bool:
    """A saved stream with no dates is dated when it is fed, so its sequel may seem the older."""
    if tally.at >= last.at:
        return True
    is_sequel = tally.seen >= last.seen and last.at >= last.seen and last.total is not None
    return is_sequel and size(tally.total or {}) > size(last.total or {})
