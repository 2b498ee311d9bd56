"""Other processes that take a share of a large scan."""

import os
import signal
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, cast

from shimpipe.accounting.book import Book
from shimpipe.accounting.booking import Booker
from shimpipe.accounting.valuation import valuer_for
from shimpipe.ledger.store import open_ledger
from shimpipe.price_files import load_table
from shimpipe.report.scan import Problems, Task, perform, size_of

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

# Each takes some 30 MB, and their writes take turns.
MOST_PROCESSES = min(3, os.cpu_count() or 1)
SMALLEST_SHARE = 24 << 20


def shares_of(tasks: list[Task]) -> list[list[Task]]:
    """At least one, each in order. All get their part of every CLI, since some are slower."""
    number = min(MOST_PROCESSES, len(tasks), size_of(tasks) // SMALLEST_SHARE) or 1
    shares, sizes = [list[int]() for _ in range(number)], [0] * number
    ranks = sorted((task.work[0][0].provider, -task.size, n) for n, task in enumerate(tasks))
    for _, _, index in ranks:
        least = sizes.index(min(sizes))
        shares[least].append(index)
        sizes[least] += tasks[index].size
    return [[tasks[index] for index in sorted(share)] for share in shares]


@contextmanager
def helped(
    shares: list[list[Task]], place: str, prices: str | None
) -> Iterator[Iterator[Problems | None]]:
    """Gives each helper's problems once it is done, or None if it failed.

    No ledger may be open when this is entered.
    """
    from multiprocessing import Pipe, Process

    helpers, answers = [], []
    try:
        for number, share in enumerate(shares, 1):
            answer, reply = Pipe(duplex=False)
            early = number / (len(shares) + 1)
            helper = Process(target=_help, args=(share, place, prices, early, reply))
            with reply, suppress(OSError):  # at a limit on processes
                helper.start()
                helpers.append(helper)
            answers.append(answer)
        yield map(_received, answers)
    finally:
        for helper in helpers:
            helper.kill()
            helper.join()


def _received(answer: "Connection") -> Problems | None:
    with answer, suppress(EOFError):
        return cast(Problems, answer.recv())
    return None


def _help(
    tasks: list[Task], place: str, prices: str | None, early: float, reply: "Connection"
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with suppress(Exception):  # the main process does the work again, and says what is wrong
        with closing(open_ledger(place, patient=True)) as ledger:
            booker = Booker(Book(ledger), valuer_for(load_table(prices)))
            problems = perform(tasks, booker, early=early)
        reply.send(problems)
