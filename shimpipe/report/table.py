"""A report on a terminal. A narrow one gets rounded counts and four token classes.

No name is ever cut. Where the keys do not fit side by side, all but the last become headings
over their rows, and a name that is still too long gets a line of its own.
"""

import sys
from collections.abc import Iterator, Sequence
from decimal import Decimal

from rich.cells import cell_len, chop_cells
from rich.console import Console
from rich.text import Text

from shimpipe.report.formats import CLASSES, Report, key_cells, value_cell
from shimpipe.report.totals import Figures
from shimpipe.terminal import printable

NARROW_CLASSES = ("Uncached", "Cache\nread", "Cache\nwrite", "Output")
LEAST_BAR, MOST_BAR, LEAST_KEY = 6, 30, 10
GAP = "  "
EIGHTHS = " ▏▎▍▌▋▊▉"
Cells = Sequence[str]


class Columns:
    """The figures of every row and of the total, set to the right under their titles."""

    def __init__(self, report: Report, wide: bool) -> None:
        figures = [*report.totals.rows.values(), report.totals.total]
        value_title = report.value_heading.replace(" API", "\nAPI").replace(" at ", "\nat ")
        titles = [*((*CLASSES, "Turns") if wide else NARROW_CLASSES), value_title]
        stacks = [title.replace("'s ", "'s\n").split("\n") for title in titles]
        height = max(map(len, stacks))
        heads = list(zip(*([""] * (height - len(one)) + one for one in stacks), strict=True))
        cells = [
            [*_counts(one, wide), value]
            for one, value in zip(figures, _values(figures), strict=True)
        ]
        widths = [max(map(len, column)) for column in zip(*heads, *cells, strict=True)]
        lines = [GAP + GAP.join(map(str.rjust, row, widths)) for row in (*heads, *cells)]
        self.heads, self.rows, self.total = lines[:height], lines[height:-1], lines[-1]
        self.width = len(self.total)


def print_table(report: Report) -> None:
    console = Console()
    text = Text("\n").join(_lines(report, console.width, console.options.ascii_only))
    with console.capture() as captured:  # rich would turn a closed pipe into exit 1
        console.print(text, soft_wrap=True)
        console.print()
        for line in report.footnotes():
            for part in Text(_inert(line)).wrap(console, console.width, overflow="fold"):
                console.print(Text(_inert(part.plain.rstrip())))
    sys.stdout.write(captured.get())


def _lines(report: Report, width: int, plain: bool) -> Iterator[Text]:
    keys: list[Cells] = [[*map(_inert, key_cells(key))] for key in report.totals.rows]
    headings: Cells = [*map(_inert, report.headings)]
    widths = [max(map(cell_len, column)) for column in zip(headings, *keys, strict=True)]
    side_by_side = max(sum(widths) + len(GAP) * (len(widths) - 1), len("Total"))
    columns = Columns(report, wide=True)
    if side_by_side + columns.width + len(GAP) + LEAST_BAR > width:
        columns = Columns(report, wide=False)
    room = max(width - columns.width - len(GAP) - LEAST_BAR, LEAST_KEY)
    if side_by_side <= room or len(headings) == 1:
        groups = [""] * len(keys)
        title, *names = (GAP.join(map(_padded, key, widths)).rstrip() for key in (headings, *keys))
    else:
        groups = [GAP.join(key[:-1]) for key in keys]
        title, names = " / ".join(headings), [GAP + key[-1] for key in keys]
    key_width = max(size for size in map(cell_len, (title, *names, "Total")) if size <= room)
    bar_width = max(min(width - key_width - columns.width - len(GAP), MOST_BAR), 0)

    def row(name: str, figures: str, style: str = "") -> Iterator[Text]:
        if cell_len(name) > key_width:
            yield from _folded(name, width, style)
            name = ""
        yield Text().append(_padded(name, key_width) + figures.rstrip(), style)

    for head in columns.heads[:-1]:
        yield from row("", head, "bold")
    yield from row(title, columns.heads[-1], "bold")
    rule = Text(
        ("-" if plain else "─") * min(key_width + columns.width + len(GAP) + bar_width, width)
    )
    yield rule
    sizes = [one.cost.total_usd if one.cost else Decimal(0) for one in report.totals.rows.values()]
    largest, previous = max(sizes, default=0) or 1, ""
    for group, name, figures, size in zip(groups, names, columns.rows, sizes, strict=True):
        if group != previous:
            yield from _folded(previous := group, width, "bold")
        *above, line = row(name, figures)
        if size and bar_width:
            line.append(" " * figures.endswith(" ") + GAP).append(
                _bar(size / largest * bar_width, plain), "cyan"
            )
        yield from (*above, line)
    yield rule
    yield from row("Total", columns.total, "bold")


def _inert(text: str) -> str:
    """A CI runner obeys a line that begins with `::`."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith("::") else text


def _padded(text: str, width: int) -> str:
    return text + " " * (width - cell_len(text))


def _folded(text: str, width: int, style: str) -> Iterator[Text]:
    parts = [text] if cell_len(text) <= width else chop_cells(text, max(width - 1, 2))
    return (Text(_inert(part), style) for part in parts)


def _bar(cells: Decimal, plain: bool) -> str:
    """Anything above zero shows."""
    if plain:
        return "#" * max(round(cells), 1)
    whole, eighths = divmod(max(int(cells * 8), 1), 8)
    return ("█" * whole + EIGHTHS[eighths]).rstrip()


def _values(figures: list[Figures]) -> list[str]:
    """With the same number of decimals, so that the points line up. The total is the last."""
    total = figures[-1].cost
    places = 2 if total and total.total_usd >= 10 else 4
    least, no_mark = Decimal(1).scaleb(-places), " " * (not figures[-1].complete)
    cells = []
    for one in figures:
        if one.cost is None:
            cells.append(value_cell(one) + no_mark)
            continue
        usd = one.cost.total_usd
        text = f"<${least}" if 0 < usd < least else f"${usd:,.{places}f}"
        cells.append(text + (no_mark if one.complete else "+"))
    return cells


def _counts(figures: Figures, wide: bool) -> list[str]:
    uncached, read, write, hour, output, reasoning = classes = figures.tokens.classes()
    if wide:
        return [f"{count:,}" for count in (*classes, figures.tokens.turns)]
    return [_rounded(count) for count in (uncached, read, write + hour, output + reasoning)]


def _rounded(count: int) -> str:
    for unit, scale in (("T", 10**12), ("B", 10**9), ("M", 10**6), ("k", 10**3)):
        if count >= scale * 0.99995:
            return f"{count / scale:.1f}{unit}"
    return str(count)
