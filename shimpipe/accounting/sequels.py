"""A shortcut for turns that only move their thread's running total on.

Such a turn is booked like the one before it, with other counts. Anything else (records, a replay,
a fall, a note, another tariff or day) ends the shortcut, and `settling` decides.
"""

from collections.abc import Callable
from itertools import islice

from msgspec import structs

from shimpipe.accounting.booking import Booker
from shimpipe.accounting.settlement import Settlement, Taken
from shimpipe.counts import INPUT, Counts, consistent, gaps_in, minus
from shimpipe.facts import DAY, Report, Share, Tally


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
    base = last.total or {}
    first, at = last.shares[0], last.at
    model, speed, tariff, gaps = first.model, first.speed, first.tariff, gaps_in(first.counts)
    card = booker.valuer.card(model, speed, None, at)
    tallies: list[Tally] = []
    steps: list[Counts] = []
    for report in islice(reports, start, min(len(reports), start + DAY - at % DAY - 1)):
        key, total = report.tally.key, report.tally.total
        if total is None or not _is_bare(report, thread):
            break
        step = minus(total[""], base[""])
        if consistent(step) is not step or gaps_in(step) != gaps:
            break
        if (card and card.tariff(0, step[INPUT]) != tariff) or book.get(key, Tally):
            break
        if not taken.add(key):
            break
        tally = structs.replace(last)
        tally.key, tally.total, tally.base = key, total, base
        tally.figure, tally.shares = {"": step}, (Share(model, speed, tariff, step, 1),)
        tally.at = at = at + 1
        tallies.append(tally)
        steps.append(step)
        base = total
    if tallies:
        book.put_new(tallies[:-1])
        book.put(tallies[-1])
        taken.pending_baselines[thread] = tallies[-1]
    return steps


def _is_bare(report: Report, thread: str) -> bool:
    """It states the total of this thread's main conversation, and nothing more."""
    tally = report.tally
    return tally.main_only and tally.thread == thread and not (tally.notes or report.rivals)
