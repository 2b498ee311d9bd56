"""One folder for each CLI, with the same parts under the same names.

    __init__.py  `recognise`: which of its dialects an event belongs to
    stream.py    its stream's events, as reports
    records.py   its record lines, as facts
    layout.py    where its records are
    command.py   what its arguments say about a run

Each part is imported only when it is needed.
"""

import sys
from types import ModuleType

PROVIDERS = ("codex", "claude", "gemini", "opencode", "copilot")


def part(provider: str, name: str = "") -> ModuleType:
    path = f"{__name__}.{provider}.{name}".rstrip(".")
    if path not in sys.modules:
        __import__(path)
    return sys.modules[path]
