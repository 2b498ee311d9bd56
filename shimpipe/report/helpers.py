"""Other processes that take a share of a large scan.

They report nothing but whether all went well: what one leaves undone is found by the next survey.
"""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

from shimpipe.accounting.book import Book
from shimpipe.accounting.booking import Booker
from shimpipe.accounting.valuation import valuer_for
from shimpipe.ledger.store import open_ledger
from shimpipe.price_files import load_table
from shimpipe.report.scan import Task, perform, size_of

# Each takes some 30 MB, and their writes take turns.
MOST_PROCESSES = min(3, os.cpu_count() or 1)
SMALLEST_SHARE = 24 << 20


def shares_of(tasks: list[Task]) -> list[list[Task]]:
    """At least one. Each has its part of every CLI's files, since some are slower to read."""
    number = min(MOST_PROCESSES, len(tasks), size_of(tasks) // SMALLEST_SHARE) or 1
    shares, sizes = [list[Task]() for _ in range(number)], [0] * number
    for task in sorted(tasks, key=lambda task: (task.work[0][0].provider, -task.size)):
        least = sizes.index(min(sizes))
        shares[least].append(task)
        sizes[least] += task.size
    return shares


@contextmanager
def helped(
    shares: list[list[Task]], place: str, prices: str | None
) -> Iterator[Callable[[], bool]]:
    """Gives the function that waits for them. No ledger may be open when this is entered."""
    from multiprocessing import Process

    helpers = [
        Process(target=_help, args=(share, place, prices, number / (len(shares) + 1)))
        for number, share in enumerate(shares, 1)
    ]

    def all_went_well() -> bool:
        for helper in filter(Process.is_alive, helpers):
            helper.join()
        return all(helper.exitcode == 0 for helper in helpers)

    try:
        for helper in helpers:
            with suppress(OSError):  # at a limit on processes
                helper.start()
        yield all_went_well
    finally:
        for helper in filter(Process.is_alive, helpers):
            helper.kill()
            helper.join()


def _help(tasks: list[Task], place: str, prices: str | None, early: float) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with suppress(Exception), closing(open_ledger(place, patient=True)) as ledger:
        if not perform(tasks, Booker(Book(ledger), valuer_for(load_table(prices))), early=early):
            return
    sys.exit(1)
