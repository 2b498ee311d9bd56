"""The known requests that a tally covers, and what its own figure has beyond them."""

from collections.abc import Container, Iterable

from msgspec import Struct

from shimpipe.accounting.book import Book
from shimpipe.accounting.increments import NO_BASELINE, OUT_OF_ORDER
from shimpipe.accounting.matching import lacks_named_requests, named_requests
from shimpipe.counts import INPUT, Totals, difference, fits, minus, size
from shimpipe.facts import EXACT, INCOMPLETE, UNKNOWN, RecordedTurn, Request, Tally

# Notes that make a figure a lower bound: without records, and even with them.
HIDDEN_FROM_STREAMS = frozenset(("subagents", "unfinished", "unreadable", OUT_OF_ORDER))
HIDDEN_FROM_RECORDS = frozenset(("compaction", "routing", "loop_stopped", "line_too_long"))
HIDDEN = HIDDEN_FROM_STREAMS | HIDDEN_FROM_RECORDS
IN_FLIGHT = "request_unfinished"  # one was answered from the tally's time on, and had no counts yet


class Coverage(Struct, gc=False):
    figure: Totals  # the stream's increment, where it has one to add
    rest: Totals  # the figure less the requests; negative where the records have more
    gap: str
    requests: list[Request] = []
    rows: dict[str, str] = {}  # for a request's key, its model as the figure names it
    turns: list[RecordedTurn] = []


def cover(
    book: Book,
    tally: Tally,
    figure: Totals | None,
    turns: list[RecordedTurn],
    taken: Container[str] = (),
    until: int | None = None,
) -> Coverage:
    """`taken` holds the keys of requests that other tallies of this input cover."""
    named = named_requests(book, tally) if tally.clues else []
    if not turns:
        gap = UNKNOWN if figure is None else EXACT if HIDDEN.isdisjoint(tally.notes) else INCOMPLETE
        if not named:
            return Coverage(figure or {}, figure or {}, gap)
        coverage = Coverage(figure or {}, dict(figure or {}), INCOMPLETE if figure is None else gap)
        take(coverage, named, taken)
        return coverage

    if tally.main_only:
        figure = None  # the records hold all that such a total does, and more
    elif tally.total is not None and (tally.base is not None or figure is None):
        before = baseline_of(book, turns[0])
        figure = figure if before is None else difference(tally.total, before)
    coverage = Coverage(figure or {}, dict(figure or {}), EXACT, turns=turns)
    held = [one for turn in turns for one in requests_of(book, turn)]
    if figure is not None and tally.total is not None:
        _take_within_figure(book, tally, coverage, named, held, taken)
        return coverage
    take(coverage, named + [one for one in held if until is None or one.at <= until], taken)
    lagging = lacks_named_requests(tally, named) and not any(one.lump for one in held)
    unknown_rest = tally.total is not None and not tally.main_only and NO_BASELINE in tally.notes
    short = (lagging and until is None) or unknown_rest or any(one.unreadable for one in held)
    if IN_FLIGHT in tally.notes and tally.clues:
        short |= not any(one.main and one.at >= tally.clues.during for one in held)
    if (short and not figure) or not HIDDEN_FROM_RECORDS.isdisjoint(tally.notes):
        coverage.gap = INCOMPLETE
    return coverage


def cover_process(book: Book, turn: RecordedTurn, only: Container[str] | None = None) -> Coverage:
    """A total that a process saved, less its own lines and its subagents' (or `only` these)."""
    before = baseline_of(book, turn)
    figure = None if before is None else difference(turn.after or {}, before)
    if figure is None:
        return Coverage({}, {}, INCOMPLETE)
    coverage = Coverage(figure, dict(figure), EXACT)
    for model, counts in (turn.lined or {}).items():
        row = _row_for(Request("", "", 0, model=model, counts=counts), coverage.rest)
        if row is not None:
            coverage.rest[row] = minus(coverage.rest[row], counts)
    end = book.timeline(turn.thread).end_of(turn)
    requests = book.between(turn.thread, Request, turn.process_at, end)
    aside = [one for one in requests if not one.main and (only is None or one.key in only)]
    take(coverage, aside, (), if_fits=True)
    return coverage


def requests_of(book: Book, turn: RecordedTurn) -> list[Request]:
    return book.between(turn.thread, Request, turn.at, book.timeline(turn.thread).end_of(turn))


def baseline_of(book: Book, turn: RecordedTurn) -> Totals | None:
    """The running total that a turn's process began with. A fork's is in its parent's records."""
    if turn.before is not None or turn.origin is None:
        return turn.before
    origin = book.get(turn.origin, Request)
    if origin is None or origin.thread == turn.thread:
        return None
    turns = book.timeline(origin.thread, whole=True).turns
    saved = [one for one in turns if one.after is not None and one.at < turn.at]
    return saved[-1].after if saved and saved[-1].last >= origin.at else None


def take(
    coverage: Coverage, requests: Iterable[Request], taken: Container[str], if_fits: bool = False
) -> None:
    rest = coverage.rest
    for request in requests:
        if request.key in coverage.rows or request.key in taken:
            continue
        row = _row_for(request, rest)
        if if_fits and (row is None or not fits(request.counts, rest[row])):
            continue
        if row is not None:
            rest[row] = minus(rest[row], request.counts)
        coverage.requests.append(request)
        coverage.rows[request.key] = row or ""


def _take_within_figure(
    book: Book,
    tally: Tally,
    coverage: Coverage,
    named: list[Request],
    held: list[Request],
    taken: Container[str],
) -> None:
    """A running total covers everything, but a background request falls on either side of it."""
    take(coverage, [one for one in named if one.main], taken)
    take(coverage, named + [one for one in held if not (named and one.main)], taken, if_fits=True)
    timeline = book.timeline(tally.thread)
    for earlier in reversed(range(timeline.index_at(coverage.turns[0].at))):
        turn = timeline.turns[earlier]
        if turn.after is not None or not any(rest[INPUT] > 0 for rest in coverage.rest.values()):
            return
        requests = requests_of(book, turn)
        if named:
            take(coverage, [one for one in requests if not one.main], taken, if_fits=True)
            return
        if turn.end - turn.start > size(coverage.rest):
            return
        take(coverage, requests, taken, if_fits=True)  # a document shows only its last turn


def _row_for(request: Request, rest: Totals) -> str | None:
    """A CLI may spell a model differently in its sums: with [1m], or as a cloud's id."""
    if len(rest) < 2:
        return next(iter(rest), None)
    alike = [row for row in rest if row.partition("[")[0] == request.model]
    fitting = (row for row in alike or rest if fits(request.counts, rest[row]))
    return next(fitting, alike[0] if alike else None)
