"""Finds the record files of the threads that a stream names."""

import time
from collections.abc import Iterable

from shimpipe import agents
from shimpipe.facts import SECOND, scoped, split_thread
from shimpipe.records.disk import LocalDisk

# A search that failed is repeated after this many times its own cost, so idling stays cheap.
BACKOFF = 400
PATIENT_SEARCHES = 3
MOST_THREADS = 4096
MARKS = str.maketrans("-._", "000")


class Misses:
    def __init__(self) -> None:
        self.patient = 0
        self.first = self.retry = time.monotonic()


class Finder:
    def __init__(self, disk: LocalDisk) -> None:
        self.disk = disk
        self.found: dict[str, list[str]] = {}
        self._misses: dict[str, Misses] = {}
        self._named: dict[str, str] = {}

    def find(self, threads: Iterable[str], patient: bool) -> set[str]:
        if len(self.found) + len(self._misses) > MOST_THREADS:
            self.found, self._misses = {}, {}
        threads, wanted = set(threads), dict[str, set[str]]()
        for thread in threads - self.found.keys():
            provider, name = split_thread(thread)
            if name and _is_plain(name) and self._is_due(thread, patient):
                wanted.setdefault(provider, set()).add(name)
        for provider, names in wanted.items():
            layout, began = agents.part(provider, "layout"), time.process_time()
            files = layout.files(self.disk, names)
            self.found |= {scoped(provider, name): paths for name, paths in files.items()}
            for name in names - files.keys() if len(names) < 64 else ():
                self._miss(scoped(provider, name), began, patient)
        return threads & self.found.keys()

    def thread_holding(self, provider: str, anchor: str, since: int, patient: bool) -> str | None:
        """The thread whose record has this text, among those written to since then."""
        if anchor not in self._named and self._is_due(anchor, patient):
            began, disk = time.process_time(), self.disk
            files = agents.part(provider, "layout").files(disk, None)
            dated = [(disk.modified(path), name, path) for name in files for path in files[name]]
            wanted = anchor.encode()
            for modified, name, path in sorted(dated, reverse=True):
                if modified < since - 2 * SECOND:
                    break
                if any(wanted in line for line in disk.lines(path)):
                    self._named[anchor] = scoped(provider, name)
                    break
            else:
                self._miss(anchor, began, patient)
        return self._named.get(anchor)

    def _is_due(self, name: str, patient: bool) -> bool:
        misses = self._misses.get(name)
        if misses is None or (patient and misses.patient < PATIENT_SEARCHES):
            return True
        return time.monotonic() >= misses.retry

    def _miss(self, name: str, began: float, patient: bool) -> None:
        """A new record is most likely to appear in the first moments, so those are not spared."""
        misses, now = self._misses.setdefault(name, Misses()), time.monotonic()
        misses.patient += patient
        misses.retry = now + min((time.process_time() - began) * BACKOFF, (now - misses.first) / 4)


def _is_plain(name: str) -> bool:
    """An id is data: only letters, digits and a few marks may become part of a path."""
    return name.isascii() and name[0] != "." and name.translate(MARKS).isalnum()
