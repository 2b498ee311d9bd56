"""Users' text stays text in Markdown and CSV."""

import re
from collections.abc import Iterable, Sequence

from shimpipe.terminal import printable


def markdown_text(text: str) -> str:
    escaped = re.sub(r"[\\`*_\[\]|~#!@$]|:(?! )|^[-+=]|(?<=www)\.", r"\\\g<0>", printable(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[str]], texts: int) -> str:
    """The first `texts` columns are text; the rest are our own figures, set to the right."""
    rule = ["---"] * texts + ["--:"] * (len(headings) - texts)
    cells = [[*map(markdown_text, row[:texts]), *row[texts:]] for row in (headings, *rows)]
    return "".join(f"| {' | '.join(row)} |\n" for row in (cells[0], rule, *cells[1:]))


def csv_text(text: str) -> str:
    """A spreadsheet takes such a cell for a formula, and a CI runner `::` for a command."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@", "::")) else text
