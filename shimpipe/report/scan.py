"""Reads what is new in every CLI's records into the ledger."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial

from msgspec import Struct

from shimpipe import agents
from shimpipe.accounting.book import Book
from shimpipe.accounting.booking import Booker
from shimpipe.accounting.valuation import valuer_for
from shimpipe.errors import ShimpipeError
from shimpipe.ledger.store import Ledger, open_ledger
from shimpipe.price_files import load_table
from shimpipe.records.disk import LocalDisk
from shimpipe.records.intake import commit
from shimpipe.records.source import FACTS_AT_ONCE, Batch, Cursor, Source, cursor_from, read_new

TASK_BYTES = 40 << 20
# A commit rewrites much of the index of keys, so a larger scan makes larger commits.
FEW_TASKS, MOST_GROWTH = 20, 3
# Writes take turns and are a third of the work, so more processes would only add memory.
MOST_WORKERS = 3
Problems = dict[str, str]


class Task(Struct):
    work: list[tuple[Source, Cursor]] = []
    size: int = 0
    most_facts: int = FACTS_AT_ONCE  # in one commit


class Survey(Struct):
    places: list[str]
    files: int
    tasks: list[Task]
    problems: Problems

    @property
    def size(self) -> int:
        return sum(task.size for task in self.tasks)

    @property
    def workers(self) -> int:
        return min(MOST_WORKERS, os.cpu_count() or 1, len(self.tasks) // 3)


def survey(ledger: Ledger, providers: tuple[str, ...]) -> Survey:
    """A thread's files stay in one task, so that its subagents are there when it is settled."""
    disk, places, groups = LocalDisk(), list[str](), list[list[Source]]()
    for provider in providers:
        layout = agents.part(provider, "layout")
        places += layout.roots(disk)
        groups += [
            [Source(provider, path) for path in paths]
            for paths in layout.files(disk, None).values()
        ]
    stored = ledger.cursors([source.name for group in groups for source in group])
    changed = [_task_for(group, stored) for group in groups]
    return Survey(places, sum(map(len, groups)), _gathered(changed), disk.problems)


def _task_for(group: list[Source], stored: dict[str, bytes]) -> Task:
    task = Task()
    for source in group:
        cursor, signature = cursor_from(stored.get(source.name)), source.signature()
        if signature and signature != cursor.signature:
            task.work.append((source, cursor))
            task.size += signature[1] - cursor.offset * (cursor.offset < signature[1])
    return task


def _gathered(threads: list[Task]) -> list[Task]:
    """Large tasks need few commits.

    The first is smaller, so that the workers take the lock in turns, and so are the last, so that
    they end together.
    """
    left = sum(task.size for task in threads)
    growth = min(max(left // (FEW_TASKS * TASK_BYTES), 1), MOST_GROWTH)
    new_task = partial(Task, most_facts=FACTS_AT_ONCE * growth)
    tasks = [new_task()]
    for task in threads:
        share = left // 3 if len(tasks) > 1 else TASK_BYTES // 2
        if tasks[-1].size > min(max(share, TASK_BYTES // 4), TASK_BYTES * growth):
            tasks.append(new_task())
        tasks[-1].work += task.work
        tasks[-1].size, left = tasks[-1].size + task.size, left - task.size
    return [task for task in tasks if task.work]


def perform(task: Task, booker: Booker) -> Problems:
    disk, batches, facts = LocalDisk(), list[Batch](), 0
    for source, cursor in task.work:
        for batch in read_new(source, cursor, disk):
            if batch.problem:
                disk.problems[source.path] = batch.problem
            batches.append(batch)
            if (facts := facts + len(batch.facts)) > task.most_facts:
                commit(booker, batches)
                batches, facts = [], 0
    commit(booker, batches)
    return disk.problems


@contextmanager
def in_parallel(found: Survey, place: str, prices: str | None) -> Iterator[Iterator[Problems]]:
    """Each worker has its own connection. No connection may be open when this is entered."""
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    quiet: Callable[..., object] = signal.signal
    pool = ProcessPoolExecutor(
        found.workers, initializer=quiet, initargs=(signal.SIGINT, signal.SIG_DFL)
    )
    try:
        yield pool.map(partial(_perform_in_worker, place, prices), found.tasks)
    except BrokenExecutor:
        raise ShimpipeError(
            "a process that read records was killed; run the report again"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


@cache
def _worker_booker(place: str, prices: str | None) -> Booker:
    return Booker(Book(open_ledger(place, patient=True)), valuer_for(load_table(prices)))


def _perform_in_worker(place: str, prices: str | None, task: Task) -> Problems:
    return perform(task, _worker_booker(place, prices))
