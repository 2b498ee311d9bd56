"""One report of a stream becomes a settlement and entries in the book."""

from collections.abc import Callable

from shimpipe.accounting.booking import Booker
from shimpipe.accounting.coverage import HIDDEN_FROM_STREAMS, IN_FLIGHT, Coverage, cover
from shimpipe.accounting.increments import COUNTER_RESET, NO_BASELINE
from shimpipe.accounting.placing import Placer
from shimpipe.accounting.settlement import Basis, Settings, Settlement, Taken, duplicate
from shimpipe.accounting.valuation import STANDARD
from shimpipe.counts import consistent, difference, summed
from shimpipe.facts import EXACT, INCOMPLETE, UNKNOWN, Report, Request, Share, Tally

SETTLED_BY_RECORDS = HIDDEN_FROM_STREAMS | {NO_BASELINE, COUNTER_RESET}


class Settler:
    def __init__(
        self,
        settings: Settings,
        taken: Taken,
        started: int,
        records_lack: Callable[[str, tuple[str, ...]], bool],
    ) -> None:
        self._settings, self._taken, self._records_lack = settings, taken, records_lack
        self._placer = Placer(taken, started)

    def settle(self, booker: Booker, report: Report, now: int) -> Settlement:
        book, settings = booker.book, self._settings
        tally = settings.tally_of(report, now)
        stated = None
        if report.requests or report.turns:
            booker.enter(settings.facts_of(report, now), now)
            if report.requests and "unfinished" not in tally.notes:
                stated = book.get(report.requests[-1].key, Request)
        turns = self._placer.recorded_turns(book, tally, report, True)
        if tally.key and not self._taken.add(tally.key):
            return duplicate(tally, "records" if turns else "stream")
        affected = self._placer.place(book, tally, report, turns, settings.began_here)
        figure = tally.figure
        if figure is None and tally.floor and tally.total and COUNTER_RESET not in tally.notes:
            figure = difference(tally.total, tally.floor)
        coverage = cover(book, tally, figure, turns, self._taken, stated.at if stated else None)
        if turns and not coverage.figure and self._records_lack(tally.thread, report.subagents):
            coverage.gap = INCOMPLETE
        rest = booker.rest_shares(coverage, tally)
        settlement = describe(booker, tally, report, coverage, rest, self._taken)
        if stated and not coverage.requests:
            settlement.notes += ("duplicate",)
        booker.put_tally(tally, coverage, rest)
        if tally.total is not None or tally.base is not None:
            self._taken.pending_baselines[tally.thread] = tally
        if affected is not None:
            booker.reconcile_later(tally.thread, affected)
        if turns and not tally.main_only:
            from shimpipe.accounting.reconciling import close_processes

            close_processes(booker, tally.thread, turns[0].at, most=1)
        return settlement

    def so_far(self, booker: Booker, report: Report, now: int) -> list[Share]:
        """Of a turn under way. Its requests join the run's pool, and stay to be settled."""
        tally = self._settings.tally_of(report, now)
        booker.enter(self._settings.facts_of(report, now), now)
        turns = self._placer.recorded_turns(booker.book, tally, report, False)
        coverage = cover(booker.book, tally, None, turns, self._taken)
        booker.claim(tally, coverage)
        shares = _request_shares(booker, coverage, tally)
        begun = 0 if any(share.turns for share in shares) else tally.turns
        return [*shares, Share(tally.model, STANDARD, 0, turns=begun)]


def describe(
    booker: Booker,
    tally: Tally,
    report: Report,
    coverage: Coverage,
    rest: list[Share],
    taken: Taken,
) -> Settlement:
    """Also marks the covered requests as counted by this input."""
    notes, turns, main = tally.notes, tally.turns, report.main
    basis: Basis = "stream" if tally.base is None or tally.figure is None else "baseline"
    primary, shares = (tally.model, tally.speed or STANDARD), rest
    if coverage.turns:
        basis = "records"
        notes = tuple(note for note in notes if note not in SETTLED_BY_RECORDS)
        if coverage.gap == EXACT:
            notes = tuple(note for note in notes if note != IN_FLIGHT)
        notes += ("records_incomplete",) * (coverage.gap == INCOMPLETE and not notes)
    raw = coverage.figure.values()
    if requests := coverage.requests:
        own = _request_shares(booker, coverage, tally)
        shares, raw = rest + own, {one.key: one.counts for one in requests}.values()
        if mains := [share for share, one in zip(own, requests, strict=True) if one.main]:
            primary = (mains[-1].model, mains[-1].speed)
            main = main or summed([share.counts for share in mains])
        opening = {one.key for one in report.requests if one.opens_turn and not turns}
        turns += sum(one.main and one.key in opening for one in requests)
        for request in requests:
            taken.add(request.key)
    for counts in raw:
        if consistent(counts) is not counts:
            notes += ("clamped",)
    settlement = Settlement(tally.thread, shares, primary, turns, coverage.gap, basis, notes, main)
    if coverage.gap == UNKNOWN and tally.total:
        settlement.thread_total = booker.rest_shares(
            Coverage(tally.total, tally.total, EXACT), tally
        )
    return settlement


def _request_shares(booker: Booker, coverage: Coverage, tally: Tally) -> list[Share]:
    return [booker.as_described(one, coverage.rows[one.key], tally)[1] for one in coverage.requests]
