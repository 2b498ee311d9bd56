"""Rates and costs, laid out for people."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from decimal import Decimal

from msgspec import structs

from shimpipe.money import ZERO, format_usd
from shimpipe.pricing.cost import Cost, Rates
from shimpipe.pricing.entry import Entry, ListedRates, Period
from shimpipe.terminal import printable
from shimpipe.tokens import TokenUsage

CLASSES = ("input", "cache read", "cache write", "1h write", "output", "reasoning")
UNITS = "USD per million tokens"
UNLISTED = "- is not listed: cache reads and writes then cost as input, 1h writes as writes."


def print_list(periods: Mapping[str, Period], origin: str) -> None:
    rows = [
        (
            key,
            *map(_number, _listed(period.standard)[:5]),
            f"{period.standard.long_above:,}" if period.standard.long_above else "",
            " ".join(list(period.tiers())[1:]),
        )
        for key, period in periods.items()
    ]
    print(f"{UNITS}, standard tier; {origin}\n")
    _print_table(("model", *CLASSES[:5], "long above", "tiers"), rows)
    print(f"\n{UNLISTED}")


def print_entry(key: str, entry: Entry, period: Period, origin: str) -> None:
    rows = []
    for speed, tier in period.tiers().items():
        rows.append((speed, *map(_number, _listed(tier))))
        if tier.long:
            rows.append((f"  prompt > {tier.long_above:,}", *map(_number, _listed(tier.long))))
    if period.standard.input_mtok:
        multiples = input_multiples(period.standard.filled(1, ZERO))
        rows.append(("standard / input", *(f"{_number(times)}x" for times in multiples.values())))
    print(f"{printable(key)}, in {UNITS}\n")
    _print_table(("tier", *CLASSES), rows)
    later = entry.periods[entry.periods.index(period) + 1 :]
    search = period.web_search_kcount
    facts = {
        "web search": "no rate" if search is None else f"${_number(search)} per thousand",
        "regions": ", ".join(f"{name} {_number(x)}x" for name, x in sorted(entry.regions.items())),
        "in force": f"from {period.start}" if period.start else "",
        "changes on": ", ".join(str(change.start) for change in later),
        "source": f"{entry.source} (checked {entry.checked})",
        "estimated" if entry.estimated else "note": entry.note,
        "rates from": origin,
    }
    print()
    for label, fact in facts.items():
        if fact:
            print(f"{label:<12}{printable(fact)}")
    if any("-" in row for row in rows):
        print(f"\n{UNLISTED}")


def print_cost(
    subject: str, on: date, counts: tuple[TokenUsage, int], rates: Rates, cost: Cost, origin: str
) -> None:
    tokens, web_searches = counts
    classes = zip(
        ("uncached input", *CLASSES[1:], "web searches"),
        (*tokens.classes(), web_searches),
        [f"{_number(rate)}/M" for rate in structs.astuple(rates)[:6]]
        + [f"{_number(rates.web_search_kcount)}/k"],
        structs.astuple(cost),
        strict=False,
    )
    rows = [(name, f"{n:,}", rate, _number(usd)) for name, n, rate, usd in classes if n]
    rows.append(("total", f"{tokens.total_tokens:,}", "", _number(cost.total_usd)))
    print(f"{printable(subject)}, on {on}; {origin}\n")
    _print_table(("class", "count", "rate", "USD"), rows)
    bound = ""
    if cost.at_most_usd != cost.total_usd:
        bound = f", or {format_usd(cost.at_most_usd)} at the long-context rates (see --context)"
    print(f"\nEstimated API value: {format_usd(cost.total_usd)}{bound}")


def input_multiples(rates: Rates) -> dict[str, Decimal]:
    """Each token rate over the input rate: the weights that make tokens track dollars."""
    return {
        name.removesuffix("_mtok"): Decimal(_number(round(rate / rates.input_mtok, 4)))
        for name, rate in structs.asdict(rates).items()
        if name.endswith("_mtok") and rates.input_mtok
    }


def _listed(rates: ListedRates) -> tuple[Decimal | None, ...]:
    return (
        rates.input_mtok,
        rates.cache_read_mtok,
        rates.cache_write_mtok,
        rates.cache_write_1h_mtok,
        rates.output_mtok,
        rates.filled(1, ZERO).reasoning_mtok,
    )


def _number(number: Decimal | None) -> str:
    return "-" if number is None else f"{number.normalize():f}"


def _print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for heading in headings:
        is_text = heading in (headings[0], "tiers")
        table.add_column(heading, justify="left" if is_text else "right")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    # Wide enough that no name or figure is ever cut to fit.
    console = Console(width=10_000)
    with console.capture() as drawn:
        console.print(table)
    sys.stdout.writelines(line.rstrip() + "\n" for line in drawn.get().splitlines())
