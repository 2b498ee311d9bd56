"""What each fact adds to the ledger, so that every request counts once whatever came first."""

from collections.abc import Iterable

from msgspec import structs

from shimpipe.accounting.book import Book, by_key
from shimpipe.accounting.coverage import Coverage, requests_of
from shimpipe.accounting.valuation import NO_SAMPLE, STANDARD, Valuer
from shimpipe.counts import NOTHING, REPORTED
from shimpipe.facts import (
    AnyFact,
    Fact,
    Request,
    Share,
    Tally,
    tagged,
)


class Booker:
    def __init__(self, book: Book, valuer: Valuer) -> None:
        self.book, self.valuer = book, valuer
        book.store.tariffs = valuer.tariffs
        self._due: dict[str, int] = {}

    def enter(self, facts: list[AnyFact], now: int) -> dict[str, int]:
        """Merge facts into the book. Gives each changed thread's earliest change."""
        from shimpipe.accounting.series import runs_of, series_of

        book, changed = self.book, dict[str, int]()
        book.prefetch(map(by_key, facts))
        for run in runs_of(facts):
            series = series_of(run, now, self.valuer.request_share)
            if series is not None and book.are_vacant(series.keys):
                book.put_series(series)
                changes = [(series.like.thread, min(series.steps.times))]
            else:
                changes = [(one.thread, one.at) for fact in run if (one := self._merge(fact, now))]
            for thread, at in changes:
                changed[thread] = min(at, changed.get(thread, at))
        return changed

    def _merge(self, fact: AnyFact, now: int) -> AnyFact | None:
        """Gives the fact as it now stands, if it has changed."""
        fact.seen = fact.seen or now
        if (old := self.book.get(fact.key, type(fact))) is not None:  # type: ignore[type-var]
            from shimpipe.accounting.merging import merged

            if (fact := merged(old, fact)) == old:
                return None
        if isinstance(fact, Request) and not fact.shares:
            fact.shares = (self.valuer.request_share(fact),)
        self.book.put(fact)
        return fact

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
        tally.shares = self.as_first_priced(shares, tally.shares) if tally.shares else tuple(shares)
        self.book.put(tally)

    def reconcile_later(self, thread: str, since: int) -> None:
        self._due[thread] = min(since, self._due.get(thread, since))

    def reconcile_due(self) -> None:
        while self._due:
            from shimpipe.accounting.reconciling import reconcile

            reconcile(self, *self._due.popitem())

    def claim(self, tally: Tally, coverage: Coverage) -> None:
        for request in coverage.requests:
            row = coverage.rows[request.key]
            old, (known, share) = request.shares[0], self.as_described(request, row, tally)
            renamed = (share.model or "").partition("[")[0] != (old.model or "").partition("[")[0]
            if share != old and (renamed or share.speed != old.speed or not old.tariff):
                request = structs.replace(known, shares=(share,))
                self.book.put(request)
            self.tag((request,), tally)
        if coverage.turns and tally.base and tally.shares and (tally.budgets or tally.labels):
            # An increment from a baseline took in the runs since, and keeps them in its pool.
            timeline = self.book.timeline(tally.thread)
            starts = [
                one for one in timeline.at_total("before", tally.base) if one.before == tally.base
            ]
            for turn in timeline.within(starts[0].at, coverage.turns[0].at) if starts else ():
                self.tag(requests_of(self.book, turn), tally)

    def tag(self, requests: Iterable[Request], owner: Fact) -> None:
        for request in requests:
            if (marked := tagged(request, owner.budgets, owner.labels)) is not request:
                self.book.put(marked)

    def as_first_priced(self, shares: list[Share], old: tuple[Share, ...]) -> tuple[Share, ...]:
        """A newer table never moves a recorded cost."""
        kept = {(share.model, share.speed): share for share in old if share.tariff}
        for index, share in enumerate(shares):
            first = kept.get((share.model, share.speed))
            if first and first.tariff != share.tariff and share.counts != NOTHING:
                current = self.book.store.tariff(first.tariff).table == self.valuer.version
                if first.counts == share.counts or not current:
                    shares[index] = structs.replace(share, tariff=first.tariff, vouched=False)
        return tuple(shares)
