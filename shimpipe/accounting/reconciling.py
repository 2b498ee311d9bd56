"""Derives again what a thread's sums add, once its other facts have changed."""

from msgspec import structs

from shimpipe.accounting.booking import Booker
from shimpipe.accounting.coverage import cover, cover_process, requests_of
from shimpipe.accounting.increments import (
    COUNTER_RESET,
    NO_BASELINE,
    OVERFLOW,
    closer_baselines,
)
from shimpipe.accounting.matching import find_turns
from shimpipe.accounting.valuation import STANDARD
from shimpipe.counts import Totals, difference, minus, size
from shimpipe.facts import (
    COMPLETED,
    EXACT,
    UNKNOWN,
    RecordedTurn,
    Share,
    Tally,
)

RECENT_TALLIES = 8


def reconcile(booker: Booker, thread: str, since: int = 0) -> None:
    """`since` is the time of the earliest fact that changed."""
    book = booker.book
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
                _rebook(booker, structs.replace(tally, floor=floor), takers, taken)
    close_processes(booker, thread, since)


def close_processes(booker: Booker, thread: str, since: int, most: int | None = None) -> None:
    """Book what a saved total holds beyond its process's requests and tallies."""
    timeline = booker.book.timeline(thread)
    if timeline.index_at(since) < 0:
        timeline = booker.book.timeline(thread, whole=True)
    recent = timeline.turns[max(timeline.index_at(since), 0) :]
    for turn in [turn for turn in recent if turn.after is not None][:most]:
        if turn.lined is not None:
            shares = booker.as_first_priced(_unlined(booker, turn), turn.shares)
            if shares != turn.shares:
                booker.book.put(structs.replace(turn, shares=shares))


def _rebook(booker: Booker, tally: Tally, takers: dict[int, Tally], taken: set[str]) -> None:
    book = booker.book
    figure = tally.figure
    if tally.floor is not None and tally.total is not None:
        figure = difference(tally.total, tally.floor)
    turns = find_turns(book, tally) or _turns_after_baseline(booker, tally)
    if figure and tally.main_only and tally.total and not turns:
        figure = _beyond_records(booker, tally, tally.total, figure)
    coverage = cover(book, tally, figure, turns, taken)
    taken.update(request.key for request in coverage.requests)
    if not turns and COUNTER_RESET in tally.notes:
        coverage.gap = UNKNOWN
    elif not turns and _taken_in(tally, takers):
        coverage.gap = EXACT
    booker.put_tally(tally, coverage, booker.rest_shares(coverage, tally))


def _turns_after_baseline(booker: Booker, tally: Tally) -> list[RecordedTurn]:
    """A turn that printed nothing, seen without records: at its baseline, or read since."""
    if not (tally.clues and tally.clues.status):
        return []
    turns = booker.book.timeline(tally.thread, whole=True).turns
    broken = [turn for turn in turns if turn.status != COMPLETED]
    read_since = [turn for turn in broken if turn.seen > tally.seen]
    return [turn for turn in broken if tally.base and turn.before == tally.base] or read_since


def _beyond_records(booker: Booker, tally: Tally, total: Totals, figure: Totals) -> Totals:
    """Records that stop short of a total still hold the start of its interval."""
    start = size(total) - size(figure)
    for turn in booker.book.timeline(tally.thread).turns:
        beyond = difference(total, turn.after) if turn.after else None
        if beyond is not None and size(turn.before or {}) == start:
            booker.tag(requests_of(booker.book, turn), tally)
            figure, start = beyond, size(total) - size(beyond)
    return figure


def _unlined(booker: Booker, turn: RecordedTurn) -> list[Share]:
    coverage = cover_process(booker.book, turn)
    end = booker.book.timeline(turn.thread).end_of(turn)
    tallies = booker.book.between(turn.thread, Tally, turn.process_at, end)
    if coverage.gap:
        piped = any(tally.total == turn.after for tally in tallies)
        return [] if piped else [Share(None, STANDARD, 0, gap=coverage.gap)]
    booker.tag(coverage.requests, turn)
    for share in (share for one in tallies if one.total is not None for share in one.shares):
        if share.model in coverage.rest:
            coverage.rest[share.model] = minus(coverage.rest[share.model], share.counts)
    shares = booker.rest_shares(coverage, Tally("", "", turn.last, samples=turn.samples))
    return [share for share in shares if size({"": share.counts})]


def _taken_in(tally: Tally, takers: dict[int, Tally]) -> bool:
    """The next total holds what a failed turn used, if it starts from the same baseline."""
    if tally.total is not None:
        return tally.floor is not None and tally.notes == (NO_BASELINE,)
    if not tally.main_only or {OVERFLOW, "subagents"} & {*tally.notes}:
        return False
    taker = takers.get(size(tally.base or {}))
    return taker is not None and taker.at > tally.at and {*tally.budgets} <= {*taker.budgets}
