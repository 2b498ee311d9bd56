"""`$CLAUDE_CONFIG_DIR/projects/<project>/<session id>.jsonl` and `<session id>/subagents/**`"""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shimpipe.agents.reader import Disk


def roots(disk: "Disk") -> list[str]:
    homes = disk.homes("CLAUDE_CONFIG_DIR", ".claude", os.path.join(".config", "claude"))
    return [os.path.join(home, "projects") for home in homes]


def files(disk: "Disk", threads: set[str] | None) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for root in roots(disk):
        if threads is None:
            for path in sorted(disk.files_below(root)):
                if path.endswith(".jsonl"):
                    below = path[len(root) + 1 :].split(os.sep)
                    found.setdefault(below[:2][-1].removesuffix(".jsonl"), []).append(path)
            continue
        # The agent most likely runs where we do; that saves a look into every other project.
        here = "".join(char if char.isalnum() else "-" for char in disk.working_directory())
        for project in sorted(disk.names(root), key=here.__ne__):
            folder = os.path.join(root, project)
            wanted = threads - found.keys()
            if not wanted:
                break
            if len(wanted) > 8:
                wanted &= {name.removesuffix(".jsonl") for name in disk.names(folder)}
            paths = {thread: f"{folder}{os.sep}{thread}.jsonl" for thread in wanted}
            found |= {thread: [path] for thread, path in paths.items() if disk.modified(path)}
    return found


def side_files(disk: "Disk", path: str, thread: str) -> list[str]:
    below = disk.files_below(os.path.join(path.removesuffix(".jsonl"), "subagents"))
    return [one for one in below if one.endswith(".jsonl")]
