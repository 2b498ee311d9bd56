"""The price table that recorded costs come from. It never holds a fetched rate."""

import datetime
import os
from collections.abc import Mapping
from decimal import Decimal
from functools import cache
from typing import Any

from msgspec import Raw, Struct, json, to_builtins

from shimpipe.errors import PriceError
from shimpipe.pricing.catalog import Catalog, bare_names, today
from shimpipe.pricing.cost import Price
from shimpipe.pricing.entry import Entry
from shimpipe.tokens import TokenUsage

PINNED_PATH = os.path.join(os.path.dirname(__file__), "pinned.json")


class Pinned(Struct):
    version: str
    date: datetime.date
    models: dict[str, Raw]
    aliases: dict[str, str]


class PriceTable:
    """Build one with `from_dict` or `with_entries`, which check their input."""

    def __init__(
        self,
        version: str,
        date: datetime.date,
        models: Mapping[str, Entry | Raw],
        aliases: Mapping[str, str],
        own_keys: frozenset[str] = frozenset(),
    ) -> None:
        self.version = version
        self.date = date
        self.aliases = aliases
        self.own_keys = own_keys  # the user's entries, which outrank fetched rates too
        self.catalog = Catalog(models, {**bare_names(models), **aliases})

    @classmethod
    def from_dict(cls, data: Mapping[str, object]) -> "PriceTable":
        """A table of these entries alone. Raises PriceError, naming the entry and the field."""
        return cls("", datetime.date.min, {}, {}).with_entries(data)

    def with_entries(self, data: Mapping[str, object]) -> "PriceTable":
        """A new table: `data`, shaped as for `from_dict`, laid over this one."""
        from shimpipe.pricing.checks import checked_table

        own = checked_table(data)
        if own.version == self.version:
            raise PriceError(f"version: {own.version!r} is taken; give your table its own")
        models = {**self.catalog.models, **own.models}
        claimed, shared = bare_names(own.models), bare_names(models)
        aliases = {
            name: key
            for name, key in self.aliases.items()
            if name not in claimed and name not in own.models
        }
        aliases |= {name: key for name, key in claimed.items() if key and not shared[name]}
        targets = Catalog(models, {**shared, **aliases})
        for name, target in own.aliases.items():
            found = targets.find(target)
            if found is None:
                raise PriceError(f"alias {name!r}: {target!r} is not in the table")
            if any(found[1:]):
                raise PriceError(
                    f"alias {name!r}: it cannot carry a region or tier; use {found[0]}"
                )
            aliases[name] = found[0]
        return PriceTable(own.version, own.date, models, aliases, self.own_keys.union(own.models))

    def to_dict(self) -> dict[str, Any]:
        """The inverse of `from_dict`, ready for JSON: rates and dates are strings."""
        models = {key: to_builtins(self.catalog.entry(key)) for key in sorted(self.catalog.models)}
        head = {"version": self.version, "date": self.date.isoformat()}
        return {**head, "models": models, "aliases": dict(sorted(self.aliases.items()))}


@cache
def pinned_table() -> PriceTable:
    with open(PINNED_PATH, "rb") as file:
        pinned = json.decode(file.read(), type=Pinned)
    return PriceTable(pinned.version, pinned.date, pinned.models, pinned.aliases)


def price_for(
    model: str,
    *,
    on: datetime.date | None = None,
    speed: str = "standard",
    region: str | None = None,
    provider: str | None = None,
    table: PriceTable | None = None,
) -> Price | None:
    """None where the model is unknown, or has no rate on that day (by default today, in UTC)."""
    table = table or pinned_table()
    return table.catalog.price(table.version, on or today(), model, speed, region, provider)


def cost_usd(
    model: str,
    tokens: TokenUsage,
    *,
    web_searches: int = 0,
    prompt_tokens: int = 0,
    on: datetime.date | None = None,
    speed: str = "standard",
    region: str | None = None,
    provider: str | None = None,
    table: PriceTable | None = None,
) -> Decimal | None:
    """Estimated API value, or None where the table lacks a rate that the figure needs.

    `prompt_tokens` is the size of each request's prompt. Without it, the requests count as short.
    """
    from shimpipe.pricing.notes import UNPRICED, notes_that_apply

    price = price_for(model, on=on, speed=speed, region=region, provider=provider, table=table)
    if price is None or UNPRICED.intersection(notes_that_apply(price.notes, tokens, web_searches)):
        return None
    return price.tariff(prompt_tokens, prompt_tokens).cost(tokens, web_searches).total_usd
