"""Settles one input's reports against the records and the ledger."""

from collections.abc import Callable
from functools import partial
from typing import Literal, Protocol, TypeVar

from msgspec import Struct, structs

from shimpipe.accounting.book import Book, Store
from shimpipe.accounting.booking import Booker
from shimpipe.accounting.coverage import HIDDEN_FROM_STREAMS, Coverage, cover, cover_process
from shimpipe.accounting.increments import (
    COUNTER_RESET,
    NO_BASELINE,
    OUT_OF_ORDER,
    improve_replay,
    take_increment,
)
from shimpipe.accounting.matching import (
    NO_CLUES,
    find_turns,
    lacks_named_requests,
    live_turn,
    named_requests,
    saved_turn,
)
from shimpipe.accounting.merging import tagged
from shimpipe.accounting.valuation import STANDARD, Valuer
from shimpipe.counts import Counts, consistent, difference, minus, size, summed
from shimpipe.errors import LedgerError
from shimpipe.facts import (
    DAY,
    EXACT,
    FAILED,
    INCOMPLETE,
    OPEN,
    SECOND,
    UNKNOWN,
    AnyFact,
    Labels,
    RecordedTurn,
    Report,
    Request,
    Share,
    Tally,
)

T = TypeVar("T")
SETTLED_BY_RECORDS = HIDDEN_FROM_STREAMS | {NO_BASELINE, COUNTER_RESET, OUT_OF_ORDER}
GROWING_REQUESTS = 256


class Settings(Struct, frozen=True):
    model: str | None = None
    speed: str | None = None
    began_here: bool | None = None  # True for --fresh, False for --resumed
    budgets: tuple[str, ...] = ()
    labels: Labels = ()


class Settlement(Struct, gc=False):
    """What one report used, priced with this run's table."""

    thread: str
    shares: list[Share]
    primary: tuple[str | None, str]
    turns: int
    gap: str
    basis: Literal["stream", "baseline", "records"]
    notes: tuple[str, ...]
    main: Counts | None = None
    thread_total: list[Share] | None = None


class Records(Protocol):
    def with_files(self, threads: set[str], patient: bool) -> set[str]:
        """Those that have records here. Unless `patient`, a failed search is not soon repeated."""

    def catch_up(
        self,
        booker: Booker,
        thread: str,
        subagents: tuple[str, ...],
        behind: Callable[[], bool] | None,
    ) -> bool:
        """Enter what is new, waiting a little while `behind`. True if there was any."""

    def name_thread(self, provider: str, anchor: str, since: int, patient: bool) -> str | None: ...

    def lacks(self, thread: str, subagents: tuple[str, ...]) -> bool:
        """True if a file of the thread is unreadable, or one of these has none."""


class Accountant:
    def __init__(
        self,
        settings: Settings,
        valuer: Valuer,
        store: Store,
        replacement: Callable[[LedgerError], Store],
        records: Records | None,
        clock: Callable[[], int],
        started: int,
    ) -> None:
        self.settings, self.valuer, self.records = settings, valuer, records
        self.booker = Booker(Book(store), valuer)
        self._replacement, self._clock, self._started = replacement, clock, started
        self._now = started
        # Hashes, so that a long input's memory stays small.
        self._taken: set[int] = set()
        self._newly_taken: list[int] = []
        self._recent: dict[str, Counts] = {}
        self._watched: tuple[list[Report], list[Share]] = ([], [])

    def settle(self, reports: list[Report]) -> list[Settlement | None]:
        """Everything is committed when this returns. None where there is nothing to say."""
        self._watched = ([], [])
        return self.guarded(lambda: self._settle_all(reports))

    def watch(self, reports: list[Report]) -> list[Share]:
        """What the turns under way have used so far. Their pool sees it at once."""
        return self.guarded(lambda: self._watch(reports))

    def guarded(self, work: Callable[[], T]) -> T:
        """If the ledger fails, do the work again in its replacement, with the known baselines."""
        while True:
            baselines = dict(self.booker.book.last_tallies)
            try:
                return work()
            except LedgerError as error:
                self._taken.difference_update(self._newly_taken)
                self._watched = ([], [])
                self.booker = Booker(Book(self._replacement(error)), self.valuer)
                carried = [structs.replace(one, shares=()) for one in baselines.values() if one]
                self.guarded(partial(self._carry, carried))
            finally:
                self._newly_taken = []

    def _carry(self, baselines: list[Tally]) -> None:
        with self.booker.book.transaction():
            self.booker.enter([*baselines], self._now)

    def _settle_all(self, reports: list[Report]) -> list[Settlement | None]:
        self._follow(reports, wait=True)
        book = self.booker.book
        with book.transaction():
            self._now = self._clock()
            tallies = [report.tally for report in reports]
            book.prefetch([one.key for one in tallies], {one.thread for one in tallies})
            book.prefetch([one.key for report in reports for one in report.requests])
            return [self._settle(report) for report in reports]

    def _watch(self, reports: list[Report]) -> list[Share]:
        if self._follow(reports, wait=False) or reports != self._watched[0]:
            shares = []
            with self.booker.book.transaction():
                self._now = self._clock()
                for report in reports:
                    tally = self._own_copy(report.tally)
                    self._enter(report)
                    turns = self._find(tally, report, saved=False)
                    coverage = cover(self.booker.book, tally, None, turns, self._taken)
                    self.booker.claim(tally, coverage)
                    own = self._request_shares(coverage, tally)
                    begun = 0 if any(share.turns for share in own) else tally.turns
                    shares += [*own, Share(tally.model, STANDARD, 0, turns=begun)]
            self._watched = (reports, shares)
        return self._watched[1]

    def _follow(self, reports: list[Report], wait: bool) -> bool:
        if (records := self.records) is None:
            return False
        for report in reports:
            if report.anchor and report.tally.clues:
                provider, since = report.tally.thread.partition(":")[0], report.tally.clues.began
                named = records.name_thread(provider, report.anchor, since, wait)
                report.tally.thread = named or report.tally.thread
        lasts = {report.tally.thread: report for report in reports if not report.from_records}
        rivals = {thread for report in lasts.values() for thread in report.rivals}
        grew = False
        for thread in records.with_files({*lasts, *rivals}, patient=wait):
            last = lasts.get(thread)
            behind = partial(self._behind, last) if last and wait else None
            grew |= records.catch_up(self.booker, thread, last.subagents if last else (), behind)
        return grew

    def _behind(self, report: Report) -> bool:
        book, tally = self.booker.book, report.tally
        clues = tally.clues or NO_CLUES
        if clues.status == OPEN:
            return False
        with book.transaction():
            if clues.status == FAILED:
                turns = book.timeline(tally.thread).turns
                return not turns or turns[-1].status == OPEN
            if lacks_named_requests(tally, named_requests(book, tally)):
                return True
            idle = tally.figure is not None and not clues.size and not clues.requests
            return not idle and not find_turns(book, tally, search_all=False)

    def _settle(self, report: Report) -> Settlement | None:
        if report.from_records:
            return self._settle_record_line(report)
        book = self.booker.book
        tally = self._own_copy(report.tally)
        if report.requests or report.turns:
            self._enter(report)
        turns = self._find(tally, report, saved=True)
        if tally.key and not self._take(tally.key):
            return self._duplicate(tally)
        self._place(tally, report, turns)
        figure = tally.figure
        if figure is None and tally.floor and tally.total and COUNTER_RESET not in tally.notes:
            figure = difference(tally.total, tally.floor)
        stated = (
            report.requests[-1] if report.requests and "unfinished" not in tally.notes else None
        )
        until = (book.get(stated.key, Request) or stated).at if stated else None
        coverage = cover(book, tally, figure, turns, self._taken, until)
        records = self.records if turns and not coverage.figure else None
        if records and records.lacks(tally.thread, report.subagents):
            coverage.gap = INCOMPLETE
        rest = self.booker.rest_shares(coverage, tally)
        settlement = self._settlement(tally, report, coverage, rest)
        if stated and not coverage.requests:
            settlement.notes += ("duplicate",)
        if tally.floor is None:
            self.booker.put_tally(tally, coverage, rest)
        else:
            book.put(tally)
        if tally.floor is not None or tally.disordered:
            self.booker.reconcile(tally.thread)
        elif turns and not tally.main_only:
            self.booker.close_processes(tally.thread, turns[0].at, most=1)
        elif tally.figure and report.follows_a_gap:
            self.booker.reconcile(tally.thread, since=tally.at)
        return settlement

    def _own_copy(self, tally: Tally) -> Tally:
        settings = self.settings
        return structs.replace(
            tally,
            seen=self._now,
            model=tally.model or settings.model,
            speed=tally.speed or settings.speed,
            budgets=settings.budgets,
            labels=settings.labels,
        )

    def _enter(self, report: Report) -> None:
        facts: tuple[AnyFact, ...] = (*report.turns, *report.requests)
        dated = [one if one.at else structs.replace(one, at=self._now) for one in facts]
        settings = self.settings
        self.booker.enter([tagged(f, settings.budgets, settings.labels) for f in dated], self._now)

    def _find(self, tally: Tally, report: Report, saved: bool) -> list[RecordedTurn]:
        """The tally's recorded turns. What it takes to find them again goes into its clues."""
        book, clues = self.booker.book, tally.clues
        if clues is not None and clues.status and tally.main_only and clues.turn is None:
            turn = live_turn(book, tally.thread, self._started, self._now + SECOND, self._taken)
            turn = turn or (saved_turn(book, tally, clues.status) if saved else None)
            return [turn] if turn else []
        if clues is not None and clues.status and clues.began >= self._started:
            tally.clues = structs.replace(clues, ended=self._now)
        turns = find_turns(book, tally)
        for rival in report.rivals if not turns else ():
            if turns := find_turns(book, structs.replace(tally, thread=rival)):
                tally.key, tally.thread = tally.key.replace(tally.thread, rival), rival
                break
        return [turn for turn in turns if not turn.streamed]

    def _place(self, tally: Tally, report: Report, turns: list[RecordedTurn]) -> None:
        """Give a tally its key, date and increment, or those that it got when first seen."""
        book = self.booker.book
        began_here = None if turns else self.settings.began_here
        if turns and tally.main_only:
            self._take(turns[0].key)
            tally.clues = structs.replace(tally.clues or NO_CLUES, turn=turns[0].id)
            tally.key = tally.key or f"{tally.thread}:ended:{turns[0].id}"
            tally.total = tally.total or turns[0].after
        stored = book.get(tally.key, Tally) if tally.key else None
        if stored is None or stored.total is None:
            last = book.last_tally(tally.thread)
            report.follows_a_gap = last is not None and last.total is None
            tally.at = tally.at or max(self._now, last.at + 1 if last else 0)
            last = last if turns else self._with_recorded_baseline(tally.thread, last)
            take_increment(tally, report, last, began_here, self._tallies)
            if not tally.key:
                tally.key = self._key_without_marks(tally)
                stored = book.get(tally.key, Tally)
        if stored is not None:
            self._as_before(tally, stored, began_here)

    def _as_before(self, tally: Tally, stored: Tally, began_here: bool | None) -> None:
        both = tagged(stored, tally.budgets, tally.labels)
        tally.at, tally.seen, tally.shares = stored.at, stored.seen, stored.shares
        tally.budgets, tally.labels = both.budgets, both.labels
        tally.model, tally.speed = tally.model or stored.model, tally.speed or stored.speed
        if stored.total is not None and tally.figure is None:
            tally.figure, tally.base, tally.floor = stored.figure, stored.base, stored.floor
            tally.lane, tally.notes = stored.lane, stored.notes
            improve_replay(tally, began_here, self._tallies)
            tally.disordered = stored.disordered or tally.figure != stored.figure

    def _with_recorded_baseline(self, thread: str, last: Tally | None) -> Tally | None:
        for turn in reversed(self.booker.book.timeline(thread).turns):
            if last is not None and turn.last <= last.at:
                break
            total = turn.before if turn.status == OPEN and turn.lined is None else turn.after
            if total is not None:
                return Tally("", thread, turn.last, total=total, lane=last.lane if last else 0)
        return last

    def _key_without_marks(self, tally: Tally) -> str:
        """Two failed turns can print the same: they differ by their place in the input."""
        stem = f"{tally.thread}:after:{size(tally.base or {})}:{tally.at // DAY}"
        number = self._recent.get(stem, (0,))[0] + 1
        self._recent[stem] = (number,)
        return f"{stem}:{number}"

    def _settlement(
        self, tally: Tally, report: Report, coverage: Coverage, rest: list[Share]
    ) -> Settlement:
        notes, turns, main = tally.notes, tally.turns, report.main
        basis: Literal["stream", "baseline", "records"] = "stream"
        if tally.base is not None and tally.figure is not None:
            basis = "baseline"
        primary, shares = (tally.model, tally.speed or STANDARD), rest
        if coverage.turns:
            basis = "records"
            notes = tuple(note for note in notes if note not in SETTLED_BY_RECORDS)
            notes += ("records_incomplete",) * (coverage.gap == INCOMPLETE and not notes)
        if coverage.requests:
            own = self._request_shares(coverage, tally)
            shares = rest + own
            mains = [s for s, one in zip(own, coverage.requests, strict=True) if one.main]
            if mains:
                primary = (mains[-1].model, mains[-1].speed)
                main = main or summed(share.counts for share in mains)
            opening = {one.key for one in report.requests if one.opens_turn and not turns}
            turns += sum(one.main and one.key in opening for one in coverage.requests)
            for request in coverage.requests:
                self._take(request.key)
            if any(consistent(one.counts) is not one.counts for one in coverage.requests):
                notes += ("clamped",)
        else:
            for counts in coverage.figure.values():
                if consistent(counts) is not counts:
                    notes += ("clamped",)
        settlement = Settlement(
            tally.thread, shares, primary, turns, coverage.gap, basis, notes, main
        )
        if coverage.gap == UNKNOWN and tally.total:
            whole = Coverage(tally.total, tally.total, EXACT)
            settlement.thread_total = self.booker.rest_shares(whole, tally)
        return settlement

    def _settle_record_line(self, report: Report) -> Settlement | None:
        book, tally = self.booker.book, self._own_copy(report.tally)
        self._enter(report)
        if report.turns:
            self.booker.reconcile(tally.thread, report.turns[0].at)
        requests = [grown for one in report.requests if (grown := self._growth(one))]
        coverage = Coverage({}, {}, EXACT)
        if closing := [turn for turn in report.turns if turn.lined is not None]:
            if not self._take(closing[-1].key):
                return None
            coverage = cover_process(book, closing[-1], only=self._taken)
            coverage.requests, tally.samples, tally.at = [], closing[-1].samples, closing[-1].last
        elif any(request.unreadable for request in report.requests):
            coverage.gap, tally.notes = UNKNOWN, ("unreadable",)
        elif not requests:
            return self._duplicate(tally) if report.requests else None
        coverage.requests += requests
        coverage.rows = {request.key: "" for request in requests}
        if not closing and not any(one.lump for one in requests):
            stored = [one for request in requests if (one := book.get(request.key, Request))]
            self.booker.claim(tally, structs.replace(coverage, requests=stored))
        rest = self.booker.rest_shares(coverage, tally)
        settlement = self._settlement(tally, report, coverage, rest)
        settlement.basis = "records"
        return settlement

    def _growth(self, request: Request) -> Request | None:
        """A record line may state a request again with larger counts: the part that is new."""
        before = self._recent.pop(request.key, None)
        self._recent[request.key] = max(request.counts, before or (), key=sum)
        if len(self._recent) > GROWING_REQUESTS:
            del self._recent[next(iter(self._recent))]
        if hash(request.key) not in self._taken:
            return request
        if before is None or sum(request.counts) <= sum(before):
            return None
        more = tuple(max(count, 0) for count in minus(request.counts, before))
        return structs.replace(request, counts=more, opens_turn=False, prompt=request.counts[0])

    def _request_shares(self, coverage: Coverage, tally: Tally) -> list[Share]:
        rows = coverage.rows
        return [self.booker.as_described(one, rows[one.key], tally)[1] for one in coverage.requests]

    def _duplicate(self, tally: Tally) -> Settlement:
        primary = (tally.model, tally.speed or STANDARD)
        return Settlement(tally.thread, [], primary, 0, EXACT, "stream", ("duplicate",))

    def _tallies(self, thread: str) -> list[Tally]:
        return self.booker.book.between(thread, Tally)

    def _take(self, key: str) -> bool:
        """False if this input has counted it already."""
        if (mark := hash(key)) in self._taken:
            return False
        self._taken.add(mark)
        self._newly_taken.append(mark)
        return True
