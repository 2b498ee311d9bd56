"""A report on a terminal. A narrow one gets rounded counts and four token classes."""

from decimal import Decimal

from rich import box
from rich.bar import Bar
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from shimpipe.report.formats import CLASSES, Report, key_cells, value_cell
from shimpipe.report.totals import Figures
from shimpipe.terminal import printable

NARROW_CLASSES = ("Uncached", "Cache\nread", "Cache\nwrite", "Output")
WIDE_FIGURES, LEAST_BAR, MOST_BAR = 92, 6, 30


def print_table(report: Report) -> None:
    console, totals = Console(highlight=False), report.totals
    keys = [[printable(cell) for cell in key_cells(key)] for key in totals.rows]
    keys.append(["Total", *[""] * (len(report.by) - 1)])
    headings = [printable(name.capitalize() if name.isalpha() else name) for name in report.by]
    widths = [max(map(cell_len, column)) for column in zip(headings, *keys, strict=True)]
    wide = console.width >= sum(widths) + 2 * len(widths) + WIDE_FIGURES + LEAST_BAR
    figures = [*totals.rows.values(), totals.total]
    cells = [[*_counts(one, wide), value_cell(one)] for one in figures]
    titles = [
        *((*CLASSES, "Turns") if wide else NARROW_CLASSES),
        report.value_heading.replace(" API", "\nAPI")
        .replace(" at ", "\nat ")
        .replace("'s ", "'s\n"),
    ]
    columns = [
        max(map(len, [*title.split("\n"), *column]))
        for title, *column in zip(titles, *cells, strict=True)
    ]
    room = console.width - sum(columns) - 2 * (len(columns) + len(widths))
    while sum(widths) > room - LEAST_BAR and max(widths) > 6:  # long names fold onto more lines
        widths[widths.index(max(widths))] -= 1

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for heading, width in zip(headings, widths, strict=True):
        table.add_column(Text(heading), width=width, overflow="fold")
    for title, width in zip(titles, columns, strict=True):
        table.add_column(title, width=width, justify="right", overflow="fold")
    bar_width = max(min(room - sum(widths), MOST_BAR), 1)
    table.add_column(width=bar_width)
    sizes = [one.cost.total_usd if one.cost else Decimal(0) for one in totals.rows.values()]
    largest = float(max(sizes, default=0)) or 1
    for key, row, size in zip(keys, cells, sizes, strict=False):
        bar = Bar(largest, 0, float(size), color="cyan")
        plain = "#" * round(bar_width * float(size) / largest)
        table.add_row(*map(Text, key), *row, plain if console.options.ascii_only else bar)
    table.add_row(*keys[-1], *cells[-1], style="bold")
    console.print(table)
    console.print()
    for line in report.footnotes():
        console.print(Text(printable(line)), overflow="fold")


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
