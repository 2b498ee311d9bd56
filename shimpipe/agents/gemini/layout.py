"""`~/.gemini/tmp/<project>/chats/session-<time>-<id's first 8>.jsonl`, subagents in `<id>/`"""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shimpipe.agents.reader import Disk

ENDINGS = (".jsonl", ".json")


def roots(disk: "Disk") -> list[str]:
    return [os.path.join(home, ".gemini", "tmp") for home in disk.homes("GEMINI_CLI_HOME", "")]


def files(disk: "Disk", threads: set[str] | None) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    by_start: dict[str, list[str]] = {}
    for thread in threads or ():
        by_start.setdefault(thread[:8], []).append(thread)
    for root in roots(disk):
        for chats in (os.path.join(root, project, "chats") for project in disk.names(root)):
            if threads is None:
                found |= {
                    path: [path] for path in disk.files_below(chats) if path.endswith(ENDINGS)
                }
                continue
            for name in disk.names(chats):
                start = name.partition(".json")[0][len("session-2027-01-02T17-40-") :]
                for thread in by_start.get(start, ()) if name.endswith(ENDINGS) else ():
                    found.setdefault(thread, []).append(os.path.join(chats, name))
    return found


def side_files(disk: "Disk", path: str, thread: str) -> list[str]:
    below = disk.files_below(os.path.join(os.path.dirname(path), thread))
    return [one for one in below if one.endswith(ENDINGS)]
