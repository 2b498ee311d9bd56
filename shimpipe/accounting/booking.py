"""What each fact adds to the ledger, so that every request counts once whatever came first."""

from collections.abc import Iterable

from msgspec import structs

from shimpipe.accounting.book import FOREVER, Book
from shimpipe.accounting.coverage import Coverage, cover, cover_process, requests_of
from shimpipe.accounting.increments import (
    COUNTER_RESET,
    NO_BASELINE,
    OVERFLOW,
    closer_baselines,
)
from shimpipe.accounting.matching import find_turns
from shimpipe.accounting.merging import merged, tagged
from shimpipe.accounting.valuation import NO_SAMPLE, STANDARD, Valuer
from shimpipe.counts import NOTHING, REPORTED, Totals, difference, minus, size
from shimpipe.facts import (
    COMPLETED,
    EXACT,
    UNKNOWN,
    AnyFact,
    Fact,
    RecordedTurn,
    Request,
    Share,
    Tally,
)

RECENT_TALLIES = 8


class Booker:
    def __init__(self, book: Book, valuer: Valuer) -> None:
        self.book, self.valuer = book, valuer
        book.store.tariffs = valuer.tariffs
        self._due: dict[str, int] = {}

    def enter(self, facts: list[AnyFact], now: int) -> dict[str, int]:
        """Merge facts into the book. Gives each changed thread's earliest change."""
        book, changed = self.book, dict[str, int]()
        book.prefetch([fact.key for fact in facts])
        for fact in facts:
            fact.seen = fact.seen or now
            old = book.get(fact.key, type(fact))  # type: ignore[type-var]
            if old is not None:
                fact = merged(old, fact)
                if fact == old:
                    continue
            if isinstance(fact, Request) and not fact.shares:
                fact.shares = (self.valuer.request_share(fact),)
            book.put(fact)
            if fact.at < changed.get(fact.thread, FOREVER):
                changed[fact.thread] = fact.at
        return changed

    def rest_shares(self, coverage: Coverage, tally: Tally) -> list[Share]:
        shares = []
        for name, rest in coverage.rest.items():
            sample = tally.samples.get(name, NO_SAMPLE) if tally.samples else NO_SAMPLE
            speed = sample.speeds[-1] if sample.speeds else tally.speed or STANDARD
            model, figure = name or tally.model, coverage.figure[name]
            shares.append(self.valuer.rest_share(model, speed, figure, rest, sample, tally.at))
        return shares

    def as_described(self, request: Request, row: str, tally: Tally) -> tuple[Request, Share]:
        """A request with what the stream and the options add to its record, and its share."""
        sample = tally.samples.get(row, NO_SAMPLE) if tally.samples else NO_SAMPLE
        known = structs.replace(
            request,
            model=row or request.model or tally.model,
            speed=request.speed or tally.speed,
            vouched=request.vouched or sample.vouched,
        )
        return known, self.valuer.request_share(known, sample.priced_as, request.model)

    def put_tally(self, tally: Tally, coverage: Coverage, rest: list[Share]) -> None:
        """Store a tally with what it adds, and pass its budgets and labels to its requests."""
        shares = [share for share in rest if share.vouched or any(share.counts[:REPORTED])]
        turns = tally.turns
        if coverage.turns or coverage.requests:
            self.claim(tally, coverage)
            opened = any(turn.end > turn.start for turn in coverage.turns)
            turns *= not (opened or any(request.opens_turn for request in coverage.requests))
        if coverage.turns:
            last = coverage.turns[-1]
            tally.at = max(min(tally.at, last.last), last.at)
            tally.project = tally.project or coverage.turns[0].project
        if turns or coverage.gap:
            shares = shares or [Share(tally.model, tally.speed or STANDARD, 0)]
            shares[0] = structs.replace(shares[0], turns=turns, gap=coverage.gap)
        elif tally.figure == {} and tally.total is None and not tally.shares:
            return  # it only led to its requests
        tally.shares = (
            self._as_first_priced(shares, tally.shares) if tally.shares else tuple(shares)
        )
        self.book.put(tally)

    def reconcile_later(self, thread: str, since: int) -> None:
        self._due[thread] = min(since, self._due.get(thread, since))

    def reconcile_due(self) -> None:
        while self._due:
            self.reconcile(*self._due.popitem())

    def reconcile(self, thread: str, since: int = 0) -> None:
        """Derive again what a thread's sums add, after its facts from `since` on have changed."""
        book = self.book
        if book.last_tally(thread) is not None:
            tallies = book.between(thread, Tally, since)
            if len(tallies) < RECENT_TALLIES:  # the two clocks may differ
                tallies = book.latest(thread, Tally, RECENT_TALLIES)
            floors = {} if since else closer_baselines(tallies)
            takers = {size(one.base or {}): one for one in tallies if one.figure}
            taken: set[str] = set()
            for tally in tallies:
                if tally.shares or not since:
                    floor = floors.get(tally.key) if not since else tally.floor
                    self._rebook(structs.replace(tally, floor=floor), takers, taken)
        self.close_processes(thread, since)

    def close_processes(self, thread: str, since: int, most: int | None = None) -> None:
        """Book what a saved total holds beyond its process's requests and tallies."""
        timeline = self.book.timeline(thread)
        if timeline.index_at(since) < 0:
            timeline = self.book.timeline(thread, whole=True)
        recent = timeline.turns[max(timeline.index_at(since), 0) :]
        for turn in [turn for turn in recent if turn.after is not None][:most]:
            if turn.lined is not None:
                shares = self._as_first_priced(self._unlined(turn), turn.shares)
                if shares != turn.shares:
                    self.book.put(structs.replace(turn, shares=shares))

    def _rebook(self, tally: Tally, takers: dict[int, Tally], taken: set[str]) -> None:
        book = self.book
        figure = tally.figure
        if tally.floor is not None and tally.total is not None:
            figure = difference(tally.total, tally.floor)
        turns = find_turns(book, tally) or self._turns_after_baseline(tally)
        if figure and tally.main_only and tally.total and not turns:
            figure = self._beyond_records(tally, tally.total, figure)
        coverage = cover(book, tally, figure, turns, taken)
        taken.update(request.key for request in coverage.requests)
        if not turns and COUNTER_RESET in tally.notes:
            coverage.gap = UNKNOWN
        elif not turns and _taken_in(tally, takers):
            coverage.gap = EXACT
        self.put_tally(tally, coverage, self.rest_shares(coverage, tally))

    def _turns_after_baseline(self, tally: Tally) -> list[RecordedTurn]:
        """A turn that printed nothing, seen without records: at its baseline, or read since."""
        if not (tally.clues and tally.clues.status):
            return []
        turns = self.book.timeline(tally.thread, whole=True).turns
        broken = [turn for turn in turns if turn.status != COMPLETED]
        read_since = [turn for turn in broken if turn.seen > tally.seen]
        return [turn for turn in broken if tally.base and turn.before == tally.base] or read_since

    def _beyond_records(self, tally: Tally, total: Totals, figure: Totals) -> Totals:
        """Records that stop short of a total still hold the start of its interval."""
        start = size(total) - size(figure)
        for turn in self.book.timeline(tally.thread).turns:
            beyond = difference(total, turn.after) if turn.after else None
            if beyond is not None and size(turn.before or {}) == start:
                self._tag(requests_of(self.book, turn), tally)
                figure, start = beyond, size(total) - size(beyond)
        return figure

    def claim(self, tally: Tally, coverage: Coverage) -> None:
        for request in coverage.requests:
            row = coverage.rows[request.key]
            old, (known, share) = request.shares[0], self.as_described(request, row, tally)
            renamed = (share.model or "").partition("[")[0] != (old.model or "").partition("[")[0]
            if share != old and (renamed or share.speed != old.speed or not old.tariff):
                request = structs.replace(known, shares=(share,))
                self.book.put(request)
            self._tag((request,), tally)
        if coverage.turns and tally.base and (tally.budgets or tally.labels):
            # An increment from a baseline took in the runs since, and keeps them in its pool.
            turns = self.book.timeline(tally.thread).turns
            earlier = [turn for turn in turns if turn.at < coverage.turns[0].at]
            starts = [index for index, turn in enumerate(earlier) if turn.before == tally.base]
            for turn in earlier[starts[0] :] if starts and tally.shares else ():
                self._tag(requests_of(self.book, turn), tally)

    def _tag(self, requests: Iterable[Request], owner: Fact) -> None:
        for request in requests:
            if (marked := tagged(request, owner.budgets, owner.labels)) is not request:
                self.book.put(marked)

    def _unlined(self, turn: RecordedTurn) -> list[Share]:
        coverage = cover_process(self.book, turn)
        end = self.book.timeline(turn.thread).end_of(turn)
        tallies = self.book.between(turn.thread, Tally, turn.process_at, end)
        if coverage.gap:
            piped = any(tally.total == turn.after for tally in tallies)
            return [] if piped else [Share(None, STANDARD, 0, gap=coverage.gap)]
        self._tag(coverage.requests, turn)
        for share in (share for one in tallies if one.total is not None for share in one.shares):
            if share.model in coverage.rest:
                coverage.rest[share.model] = minus(coverage.rest[share.model], share.counts)
        shares = self.rest_shares(coverage, Tally("", "", turn.last, samples=turn.samples))
        return [share for share in shares if size({"": share.counts})]

    def _as_first_priced(self, shares: list[Share], old: tuple[Share, ...]) -> tuple[Share, ...]:
        """A newer table never moves a recorded cost."""
        kept = {(share.model, share.speed): share for share in old if share.tariff}
        for index, share in enumerate(shares):
            first = kept.get((share.model, share.speed))
            if first and first.tariff != share.tariff and share.counts != NOTHING:
                current = self.book.store.tariff(first.tariff).table == self.valuer.version
                if first.counts == share.counts or not current:
                    shares[index] = structs.replace(share, tariff=first.tariff, vouched=False)
        return tuple(shares)


def _taken_in(tally: Tally, takers: dict[int, Tally]) -> bool:
    """The next total holds what a failed turn used, if it starts from the same baseline."""
    if tally.total is not None:
        return tally.floor is not None and tally.notes == (NO_BASELINE,)
    if not tally.main_only or {OVERFLOW, "subagents"} & {*tally.notes}:
        return False
    taker = takers.get(size(tally.base or {}))
    return taker is not None and taker.at > tally.at and {*tally.budgets} <= {*taker.budgets}
