"""The fenced blocks of a docs page, so that tests can run what readers copy."""

import re
from dataclasses import dataclass

from tests.driving import ROOT

HEADING_OR_BLOCK = re.compile(r"^#+ ([^\n]+)$|^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@dataclass
class Block:
    heading: str  # the nearest one above it
    language: str
    text: str

    def transcript(self):
        """Of a `console` block: each `$ command`, with the output shown below it."""
        parts = re.split(r"^\$ ((?:.*\\\n)*.*)\n", self.text, flags=re.MULTILINE)
        return list(zip(parts[1::2], parts[2::2], strict=True))


def blocks(page, language=None, heading=None):
    """`page` is a path from the project's root, such as `docs/budgets.md`."""
    found, above = [], ""
    for match in HEADING_OR_BLOCK.finditer((ROOT / page).read_text(encoding="utf-8")):
        if match[1]:
            above = match[1]
        elif language in (None, match[2]) and heading in (None, above):
            found.append(Block(above, match[2], match[3]))
    return found


def block(page, language=None, heading=None):
    """The only one that matches."""
    found = blocks(page, language, heading)
    assert len(found) == 1, f"{page} has {len(found)} {language} blocks under {heading!r}"
    return found[0]
