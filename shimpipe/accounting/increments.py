"""From running totals to increments, for every CLI that prints them.

- An increment is a total less its baseline, on the raw counts. Nothing is negative.
- The baseline is zero only on evidence that the thread began in this input.
- A total that fell, or follows a context overflow, is unknown and is the next baseline.
- A fall is either a reset or an older run fed late. Where the totals allow both, it stays in
  its lane, whose intervals never overlap: the ledger then holds a lower bound for either.
"""

from collections.abc import Callable
from itertools import pairwise

from shimpipe.counts import Counts, Totals, difference, fits, minus, size, summed
from shimpipe.facts import Report, Tally

NO_BASELINE, COUNTER_RESET, OVERFLOW = "no_baseline", "counter_reset", "context_overflow"
OUT_OF_ORDER = "out_of_order"


def take_increment(
    tally: Tally,
    report: Report,
    last: Tally | None,
    began_here: bool | None,
    thread: Callable[[str], list[Tally]],
) -> None:
    """Fill in a new tally. `began_here` is True for --fresh and False for --resumed."""
    baseline, overflowed = None, False
    if last is not None:
        baseline = last.total if last.total is not None else last.base
        tally.lane, tally.ceiling = last.lane, last.ceiling
        overflowed = last.total is None and OVERFLOW in last.notes
    total = tally.total
    if total is None:  # nothing was printed: hand on the baseline, and that it is void
        tally.base = baseline
        if overflowed and OVERFLOW not in tally.notes:
            tally.notes += (OVERFLOW,)
    elif tally.figure is not None:
        return
    elif report.previous is not None:
        tally.figure = difference(total, report.previous)
        tally.notes += (COUNTER_RESET,) * (tally.figure is None)
    elif overflowed:
        _reset(tally, total)
    elif baseline is None or (report.looks_new and not tally.main_only):
        if began_here or (began_here is None and report.looks_new):
            tally.figure = total
        else:
            tally.notes += (NO_BASELINE,)
    else:
        figure = difference(total, baseline)
        if figure is None:
            _after_a_fall(tally, total, bool(began_here), _lane(thread(tally.thread), tally.lane))
            return
        if report.main and not fits(report.main, summed(figure.values())):
            _reset(tally, total)  # the turn alone used more than the total grew by
            return
        tally.figure, tally.base = figure, baseline
        if tally.ceiling and size(total) >= tally.ceiling:
            _after_disorder(tally, total, baseline, _lane(thread(tally.thread), tally.lane))


def improve_replay(
    tally: Tally, began_here: bool | None, thread: Callable[[str], list[Tally]]
) -> None:
    """A total that had no baseline is an increment after all, once --fresh says so."""
    if not began_here or tally.figure is not None or tally.total is None:
        return
    lane = _lane(thread(tally.thread), tally.lane)
    if tally.lane or not lane or lane[0][1].key != tally.key:
        return
    tally.figure = tally.total
    tally.notes = tuple(note for note in tally.notes if note not in (NO_BASELINE, COUNTER_RESET))


def closer_baselines(tallies: list[Tally]) -> dict[str, Totals]:
    """For tallies whose interval holds another total, or had no start: the total just below."""
    floors = {}
    for name in {tally.lane for tally in tallies}:
        lane = _lane(tallies, name)
        anchored = bool(lane) and lane[0][1].figure == lane[0][0]
        counted_from: Totals | None = None  # the lowest baseline of any interval above
        for (below, _), (total, tally) in reversed(list(pairwise(lane))):
            if tally.base is not None and size(tally.base) < size(counted_from or total):
                counted_from = tally.base
            inside = counted_from is not None and size(counted_from) <= size(below)
            movable = tally.figure is None or tally.base is not None
            differs = below != tally.base and difference(total, below) is not None
            if movable and differs and (anchored or inside):
                floors[tally.key] = below
    return floors


def request_step(previous: Counts | None, total: Counts, last: Counts) -> Counts | None:
    """What one (running total, last request) pair adds. None for a repeat or a stale row."""
    if total == previous:
        return None
    if previous is None or total == last:  # inherited from a parent, or restarted
        return last
    step = minus(total, previous)
    return step if step == last or min(step) >= 0 else None


def _lane(tallies: list[Tally], name: int) -> list[tuple[Totals, Tally]]:
    points = [(one.total, one) for one in tallies if one.total is not None and one.lane == name]
    return sorted(points, key=lambda point: (size(point[0]), point[1].at, point[1].key))


def _reset(tally: Tally, total: Totals) -> None:
    tally.lane, tally.ceiling = size(total) + 1, 0
    tally.notes += (COUNTER_RESET,)


def _after_a_fall(
    tally: Tally, total: Totals, began_here: bool, lane: list[tuple[Totals, Tally]]
) -> None:
    above = [one for other, one in lane if difference(other, total) is not None]
    below = [one for other, one in lane if difference(total, other) is not None]
    within_one_turn = bool(above) and above[0].figure is not None and above[0].base is None
    if not above or len(above) + len(below) < len(lane) or within_one_turn:
        _reset(tally, total)
        return
    tally.ceiling = size(above[0].total or {})
    if began_here and not below and not tally.lane:
        tally.figure = total
    else:
        tally.notes += (COUNTER_RESET,)


def _after_disorder(
    tally: Tally, total: Totals, baseline: Totals, lane: list[tuple[Totals, Tally]]
) -> None:
    below = [other for other, _ in lane if difference(total, other) is not None]
    tally.ceiling = next((size(other) for other, _ in lane if size(other) > size(total)), 0)
    if below and size(below[-1]) > size(baseline):
        tally.figure, tally.base = difference(total, below[-1]), below[-1]
        tally.notes += (OUT_OF_ORDER,)
