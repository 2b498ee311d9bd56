"""Reads what is new in every CLI's records into the ledger."""

from collections.abc import Callable

from msgspec import Struct

from shimpipe import agents
from shimpipe.accounting.booking import Booker
from shimpipe.ledger.store import Ledger
from shimpipe.records.disk import LocalDisk
from shimpipe.records.intake import commit
from shimpipe.records.source import Batch, Cursor, Source, cursor_from, read_new

# A commit rewrites much of the index of keys, so a larger scan makes larger commits.
FEWEST_FACTS, MOST_FACTS, BYTES_PER_FACT = 6000, 16_000, 100_000
Problems = dict[str, str]


class Task(Struct):
    """One thread's files, so that its subagents are there when it is settled."""

    work: list[tuple[Source, Cursor]] = []
    size: int = 0


class Survey(Struct):
    places: list[str]
    files: int
    tasks: list[Task]
    problems: Problems


def size_of(tasks: list[Task]) -> int:
    return sum(task.size for task in tasks)


def survey(ledger: Ledger, providers: tuple[str, ...]) -> Survey:
    disk, places, groups = LocalDisk(), list[str](), list[list[Source]]()
    for provider in providers:
        layout = agents.part(provider, "layout")
        places += layout.roots(disk)
        groups += [
            [Source(provider, path) for path in paths]
            for paths in layout.files(disk, None).values()
        ]
    stored = ledger.cursors([source.name for group in groups for source in group])
    tasks = [task for group in groups if (task := _task_for(group, stored)).work]
    return Survey(places, sum(map(len, groups)), tasks, disk.problems)


def _task_for(group: list[Source], stored: dict[str, bytes]) -> Task:
    task = Task()
    for source in group:
        cursor, signature = cursor_from(stored.get(source.name)), source.signature()
        if signature and signature != cursor.signature:
            task.work.append((source, cursor))
            task.size += signature[1] - cursor.offset * (cursor.offset < signature[1])
    return task


def perform(
    tasks: list[Task],
    booker: Booker,
    advance: Callable[[int], None] = lambda size: None,
    early: float = 0,
) -> Problems:
    """The first commit is `early` by this part, so that processes take the lock in turns."""
    most_facts = min(max(size_of(tasks) // BYTES_PER_FACT, FEWEST_FACTS), MOST_FACTS)
    disk, batches, facts = LocalDisk(), list[Batch](), int(most_facts * early)
    for task in tasks:
        for source, cursor in task.work:
            for batch in read_new(source, cursor, disk):
                if batch.problem:
                    disk.problems[source.path] = batch.problem
                batches.append(batch)
                if (facts := facts + len(batch.facts) + 1) > most_facts:
                    commit(booker, batches)
                    batches, facts = [], 0
        advance(task.size)
    if batches:
        commit(booker, batches)
    return disk.problems
