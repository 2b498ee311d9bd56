"""`$XDG_DATA_HOME/opencode/opencode.db`"""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shimpipe.agents.reader import Disk


def roots(disk: "Disk") -> list[str]:
    homes = disk.homes("XDG_DATA_HOME", os.path.join(".local", "share"))
    return [os.path.join(home, "opencode") for home in homes]


def files(disk: "Disk", threads: set[str] | None) -> dict[str, list[str]]:
    """One database holds every session; other release channels keep theirs beside it."""
    paths = [
        os.path.join(root, name)
        for root in roots(disk)
        for name in sorted(disk.names(root))
        if name.startswith("opencode") and name.endswith(".db")
    ]
    return dict.fromkeys([""] if threads is None else threads, paths) if paths else {}


def side_files(disk: "Disk", path: str, thread: str) -> list[str]:
    return []
