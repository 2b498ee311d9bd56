"""`$CODEX_HOME/sessions/YYYY/MM/DD/rollout-<local time>-<thread id>[_<rollout id>].jsonl[.zst]`"""

import os
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

from shimpipe.agents.codex.usage import created_at
from shimpipe.facts import DAY, SECOND

if TYPE_CHECKING:
    from shimpipe.agents.reader import Disk

ID_START = len("rollout-2027-01-02T17-39-54-")


def roots(disk: "Disk") -> list[str]:
    homes = disk.homes("CODEX_HOME", ".codex")
    return [
        os.path.join(home, name) for home in homes for name in ("sessions", "archived_sessions")
    ]


def files(disk: "Disk", threads: set[str] | None) -> dict[str, list[str]]:
    """A UUIDv7 tells the day of its folder, give or take the time zone. Else look everywhere."""
    places = [root for root in roots(disk) if disk.modified(root)]
    found: dict[str, list[str]] = {}
    if not places:
        return found
    if threads is not None:
        days = {created_at(thread) // DAY for thread in threads} | {
            int(time.time()) * SECOND // DAY
        }
        near = sorted({day + step for day in days if 1 < day < 10**6 for step in (-1, 0, 1)})
        dates = [time.strftime("%Y/%m/%d", time.gmtime(day * DAY // SECOND)) for day in near]
        for folder in (os.path.join(root, date) for root in places for date in dates):
            names = [
                name for name in disk.names(folder) if name[ID_START : ID_START + 36] in threads
            ]
            _gather(found, (os.path.join(folder, name) for name in names), threads)
        threads = threads - found.keys()
    if threads is None or threads:
        for root in places:
            _gather(found, disk.files_below(root), threads)
    return found


def thread_of(path: str) -> str:
    name = path.rpartition(os.sep)[2].partition(".jsonl")[0][ID_START:]
    return name[:36] if name[36:37] == "_" else name


def _gather(found: dict[str, list[str]], paths: Iterable[str], threads: set[str] | None) -> None:
    for path in sorted(path for path in paths if threads is None or thread_of(path) in threads):
        if path.endswith((".jsonl", ".jsonl.zst")):
            own = found.setdefault(thread_of(path) or path, [])
            if path.removesuffix(".zst") not in own:  # the plain twin wins
                own.append(path)


def side_files(disk: "Disk", path: str, thread: str) -> list[str]:
    """Subagents are threads of their own, which the rollout names."""
    return []
