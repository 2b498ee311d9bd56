"""Keeps the ledger up with the records of the threads in a stream."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from shimpipe import agents
from shimpipe.accounting.booking import Booker
from shimpipe.facts import Request, scoped, split_thread
from shimpipe.records.disk import LocalDisk
from shimpipe.records.finder import Finder

if TYPE_CHECKING:
    from shimpipe.records.source import Cursor

LAG_SECONDS, PAUSE_SECONDS = 0.25, 0.004


class Follower:
    def __init__(self) -> None:
        self.finder = Finder(LocalDisk())
        self._booker: Booker | None = None
        self._patient = True
        self._cursors: dict[str, Cursor] = {}
        self._unreadable: set[str] = set()
        self._waited_in_vain: set[str] = set()

    def with_files(self, threads: set[str], patient: bool) -> set[str]:
        self._patient = patient
        return self.finder.find(threads, patient)

    def name_thread(self, provider: str, anchor: str, since: int, patient: bool) -> str | None:
        return self.finder.thread_holding(provider, anchor, since, patient)

    def lacks(self, thread: str, subagents: tuple[str, ...]) -> bool:
        provider = split_thread(thread)[0]
        named = {scoped(provider, name) for name in subagents}
        return thread in self._unreadable or self.finder.find(named, True) != named

    def catch_up(
        self,
        booker: Booker,
        thread: str,
        subagents: tuple[str, ...],
        behind: Callable[[], bool] | None,
    ) -> bool:
        grew = self._read_thread(booker, thread, subagents)
        if behind is not None and thread not in self._unreadable:
            if grew or thread not in self._waited_in_vain:
                self._wait(booker, thread, subagents, behind)
            self._read_parent(booker, thread)
        return grew

    def _wait(
        self, booker: Booker, thread: str, subagents: tuple[str, ...], behind: Callable[[], bool]
    ) -> None:
        self._waited_in_vain.discard(thread)
        deadline = time.monotonic() + LAG_SECONDS
        while behind():
            while not self._read_thread(booker, thread, subagents):
                if time.monotonic() > deadline:
                    self._waited_in_vain.add(thread)
                    return
                time.sleep(PAUSE_SECONDS)
            if time.monotonic() > deadline:
                return

    def _read_parent(self, booker: Booker, thread: str) -> None:
        """A fork starts from the total that its parent saved on exit, after we last read it."""
        with booker.book.transaction():
            turns = booker.book.timeline(thread).turns
            key = next((turn.origin for turn in turns if turn.origin), None)
            origin = booker.book.get(key, Request) if key else None
        if origin is not None and origin.thread != thread:
            self._read_thread(booker, origin.thread, ())

    def _read_thread(self, booker: Booker, thread: str, subagents: tuple[str, ...]) -> bool:
        from shimpipe.records.intake import commit, stored_cursor
        from shimpipe.records.source import Source, read_new

        if booker is not self._booker or len(self._cursors) > 4096:
            self._booker, self._cursors = booker, {}
        provider, name = split_thread(thread)
        layout, disk = agents.part(provider, "layout"), self.finder.disk
        family, grew = [name or "", *subagents], False
        self._unreadable.discard(thread)
        for member in family:
            key = scoped(provider, member)
            paths = self.finder.found[key] if self.finder.find((key,), self._patient) else []
            for path in [
                *paths,
                *(one for p in paths for one in layout.side_files(disk, p, member)),
            ]:
                source = Source(provider, path, member)
                cursor = self._cursors.get(source.name) or stored_cursor(booker, source)
                for batch in read_new(source, cursor, disk):
                    if batch.cursor is None:
                        self._unreadable.add(thread)
                        continue
                    commit(booker, [batch])
                    cursor, grew = batch.cursor, True
                self._cursors[source.name] = cursor
                family += [one for one in cursor.subagents if one not in family]
        return grew
