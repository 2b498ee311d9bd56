"""The file system, read-only, as the agents' layouts and readers see it."""

import os
import sys
from collections.abc import Iterator
from functools import partial
from typing import IO

from shimpipe.agents.decoding import MOST_LINE_BYTES
from shimpipe.facts import SECOND, now
from shimpipe.places import home_path

BUFFER = 1 << 17
# A folder that changed this recently may change again within its clock's tick.
SETTLED = 2 * SECOND


class LocalDisk:
    def __init__(self) -> None:
        self.problems: dict[str, str] = {}  # by path
        self._listings: dict[str, tuple[int, list[str]]] = {}

    def homes(self, variable: str, *defaults: str) -> list[str]:
        """The variable may list several folders, with commas."""
        value = os.environ.get(variable, "").strip()
        named = [value] if os.path.isdir(value) else [name.strip() for name in value.split(",")]
        homes = [os.path.abspath(os.path.expanduser(name)) for name in named if name]
        return homes or [home_path(default) for default in defaults]

    def working_directory(self) -> str:
        return os.environ.get("PWD", "")

    def modified(self, path: str) -> int:
        """0 if it is not there."""
        try:
            return max(os.stat(path).st_mtime_ns // 1000, 1)
        except (OSError, ValueError):
            return 0

    def names(self, folder: str) -> list[str]:
        modified = self.modified(folder)
        listed_at, names = self._listings.get(folder, (0, []))
        if modified and modified != listed_at:
            try:
                names = os.listdir(folder)
            except OSError as error:
                self._complain(folder, error)
            settled = now() - modified > SETTLED
            self._listings[folder] = (modified if settled else 0, names)
        return names if modified else []

    def files_below(self, folder: str, depth: int = 8) -> list[str]:
        """Folders are told by their names, which saves a system call for each file."""
        paths = []
        for name in self.names(folder):
            if ".json" in name:
                paths.append(f"{folder}{os.sep}{name}")
            elif depth:
                paths += self.files_below(f"{folder}{os.sep}{name}", depth - 1)
        return paths

    def lines(self, path: str) -> Iterator[bytes]:
        try:
            with open_record(path) as file:
                yield from map(within_limit, lines_of(file))
        except read_errors() as error:
            self._complain(path, error)

    def _complain(self, path: str, error: Exception) -> None:
        if not isinstance(error, FileNotFoundError | NotADirectoryError):
            self.problems[path] = reason_for(error)


def reason_for(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error)


def open_record(path: str) -> IO[bytes]:
    if not os.path.isfile(path):  # opening a FIFO would block
        raise FileNotFoundError(path)
    if not path.endswith(".zst"):
        return open(path, "rb", BUFFER)
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd.open(path)  # type: ignore[return-value]


def read_errors() -> tuple[type[Exception], ...]:
    """zstd's own is known only once a compressed file has been opened."""
    zstd = sys.modules.get("compression.zstd") or sys.modules.get("backports.zstd")
    return (OSError, EOFError, *([zstd.ZstdError] if zstd else []))


def lines_of(file: IO[bytes]) -> Iterator[bytes]:
    """One that is over the limit is cut just beyond it."""
    return iter(partial(file.readline, MOST_LINE_BYTES + 1), b"")


def within_limit(line: bytes) -> bytes:
    if len(line) > MOST_LINE_BYTES:
        raise OSError("a line is longer than 128 MiB")
    return line
