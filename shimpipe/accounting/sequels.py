"""A shortcut for turns that only move their thread's running total on.

Such a turn is booked like the one before it, with other counts. Anything else (records, a replay,
a fall, a note, another tariff or slot) ends the shortcut, and `settling` decides.
"""

from collections.abc import Callable
from typing import cast

from msgspec import structs

from shimpipe.accounting.booking import Booker
from shimpipe.accounting.series import LONGEST, SHORTEST, Series, Steps
from shimpipe.accounting.settlement import Settlement, Taken
from shimpipe.counts import INPUT, Counts, consistent, gaps_in, minus
from shimpipe.facts import SLOT, Report, Tally


def settle_all(
    booker: Booker,
    taken: Taken,
    reports: list[Report],
    settle: Callable[[Report], Settlement | None],
) -> list[Settlement | None]:
    """A settlement stands for its report and for its sequels."""
    settlements, done = [], 0
    while done < len(reports):
        report, done = reports[done], done + 1
        thread = report.tally.thread
        leads = done < len(reports) and _is_bare(reports[done], thread) and _is_bare(report, thread)
        leads = leads and booker.book.get(report.tally.key, Tally) is None
        settlements.append(settled := settle(report))
        if leads and settled is not None:
            settled.sequels = _book_sequels(booker, taken, settled, reports, done)
            done += len(settled.sequels)
    return settlements


def _book_sequels(
    booker: Booker, taken: Taken, settled: Settlement, reports: list[Report], start: int
) -> list[Counts]:
    """The increments of the reports from `start` on. `settled` is of the one before them."""
    book, thread = booker.book, settled.thread
    if settled.basis != "baseline" or settled.notes or book.timeline(thread).turns:
        return []
    last = book.last_tally(thread)
    if last is None or last.key != reports[start - 1].tally.key or last.ceiling:
        return []
    base, share = (last.total or {})[""], last.shares[0]
    card, gaps = booker.valuer.card(share.model, share.speed, None, last.at), gaps_in(share.counts)
    keys, steps = list[str](), list[Counts]()
    for report in reports[start : start + min(LONGEST, SLOT - last.at % SLOT - 1)]:
        key, total = report.tally.key, report.tally.total
        if total is None or not _is_bare(report, thread):
            break
        step = minus(total[""], base)
        if consistent(step) is not step or gaps_in(step) != gaps:
            break
        if card and card.tariff(0, step[INPUT]) != share.tariff:
            break
        if book.get(key, Tally) or not taken.add(key):
            break
        keys.append(key)
        steps.append(step)
        base = total[""]
    # The last is the thread's baseline, so it is put by itself.
    if (most := len(steps) - 1 if len(steps) > SHORTEST else 0) > 0:
        book.put_series(_series(last, keys[:most], steps[:most]))
        last = structs.replace(last, at=last.at + most, total={"": minus(base, steps[-1])})
    for tally in _series(last, keys[most:], steps[most:]).facts():
        book.put(tally)
        taken.pending_baselines[thread] = cast(Tally, tally)
    return steps


def _series(after: Tally, keys: list[str], steps: list[Counts]) -> Series:
    times = [*range(after.at + 1, after.at + 1 + len(steps))]
    return Series(after, keys, Steps(times, steps, [True] * len(steps)))


def _is_bare(report: Report, thread: str) -> bool:
    """It states the total of this thread's main conversation, and nothing more."""
    tally = report.tally
    return tally.main_only and tally.thread == thread and not (tally.notes or report.rivals)
