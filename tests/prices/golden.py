"""What every rate and every spelling costs, as `price_for` computes it."""

from datetime import date
from pathlib import Path

from msgspec import structs

from shimpipe.pricing.names import ANY_DATE
from shimpipe.pricing.table import pinned_table, price_for
from shimpipe.tokens import TokenUsage

PATH = Path(__file__).parents[2] / "golden" / "prices.txt"
MILLION_OF_EACH = TokenUsage(4 * 10**6, 10**6, 2 * 10**6, 10**6, 2 * 10**6, 10**6)
HEAD = """\
# Written by `python -m tests.prices.generate`.
# MODEL FROM TIER: USD for a million each of uncached input, cache reads, writes, 1h writes, output
#   and reasoning, then for a thousand web searches. After >N: the same for prompts above N tokens.
# MODEL in / MODEL as: the sum of the seven on the table's date, by region / by spelling.
"""


def dollars(price, prompt=0) -> list[str]:
    cost = price.tariff(prompt, prompt).cost(MILLION_OF_EACH, 1000)
    return [f"{usd.normalize():f}" for usd in structs.astuple(cost)[:8]]


def text() -> str:
    table = pinned_table()
    lines = []
    for key in table.catalog.models:
        entry = table.catalog.entry(key)
        for period in entry.periods:
            for speed in period.tiers():
                price = price_for(key, on=period.start or date.min, speed=speed)
                figures = dollars(price)[:7]
                if price.long_above:
                    figures += [f">{price.long_above}", *dollars(price, price.long_above + 1)[:7]]
                lines.append(f"{key} {period.start or '-'} {speed}: {' '.join(figures)}")
        aliases = [name for name, target in table.aliases.items() if target == key]
        names = [name.replace(ANY_DATE, "-20270101") for name in (key.partition("/")[2], *aliases)]
        prices = {
            "in": {
                name: price_for(key, on=table.date, region=name) for name in sorted(entry.regions)
            },
            "as": {name: price_for(name, on=table.date) for name in names},
        }
        for word, by_name in prices.items():
            if by_name:
                sums = " ".join(f"{name}={dollars(price)[7]}" for name, price in by_name.items())
                lines.append(f"{key} {word} {sums}")
    return HEAD + "\n".join(lines) + "\n"
