"""`$COPILOT_HOME/session-state/<session id>/events.jsonl`"""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shimpipe.agents.reader import Disk


def roots(disk: "Disk") -> list[str]:
    return [os.path.join(home, "session-state") for home in disk.homes("COPILOT_HOME", ".copilot")]


def files(disk: "Disk", threads: set[str] | None) -> dict[str, list[str]]:
    """A named session's folder is enough: its events follow within half a second."""
    found: dict[str, list[str]] = {}
    for root in roots(disk):
        for thread in disk.names(root) if threads is None else threads:
            folder = f"{root}{os.sep}{thread}"
            path = f"{folder}{os.sep}events.jsonl"
            if disk.modified(path if threads is None else folder):
                found.setdefault(thread, []).append(path)
    return found


def side_files(disk: "Disk", path: str, thread: str) -> list[str]:
    return []
