"""Estimates at today's list prices.

They hand out rates and costs, never a Price or a Tariff, which is what the ledger stores: a
fetched rate cannot reach a recorded cost.
"""

from __future__ import annotations

import datetime
from decimal import Decimal
from typing import Literal, TypedDict, Unpack

from shimpipe.pricing.catalog import today
from shimpipe.pricing.cost import Cost, Price, Rates, Tariff
from shimpipe.pricing.litellm import Document
from shimpipe.pricing.notes import notes_that_apply
from shimpipe.pricing.overlay import overlaid
from shimpipe.pricing.table import PriceTable, pinned_table
from shimpipe.tokens import TokenUsage

Status = Literal["fresh", "cached", "bundled"]
Context = Literal["short", "long", "unknown"]


class Terms(TypedDict, total=False):
    """By default the standard tier, no region and short context."""

    speed: str
    region: str | None
    provider: str | None
    context: Context


def tariff_in(price: Price, context: Context, input_tokens: int) -> Tariff:
    """With the context unknown, one request may have held all of the input."""
    long = (price.long_above or 0) + 1
    bounds = {"short": (0, 0), "long": (long, long), "unknown": (0, input_tokens)}
    return price.tariff(*bounds[context])


class Estimates:
    """A fetched document over a table. Every figure is None where the model has no price."""

    def __init__(
        self,
        table: PriceTable | None = None,
        document: Document | None = None,
        *,
        fresh: bool = False,
        on: datetime.date | None = None,
    ) -> None:
        table = table or pinned_table()
        self.on = on or today()
        self.status: Status = "bundled" if document is None else "fresh" if fresh else "cached"
        self.date = document.date if document else table.date
        self.catalog = overlaid(table, document, self.on) if document else table.catalog
        self._prices: dict[tuple[str, str, str | None, str | None], Price | None] = {}

    def rates_for(self, model: str, **terms: Unpack[Terms]) -> Rates | None:
        tariff = self._tariff(model, 0, terms)
        return tariff.rates if tariff else None

    def price_tokens(
        self, model: str, tokens: TokenUsage, web_searches: int = 0, **terms: Unpack[Terms]
    ) -> Cost | None:
        tariff = self._tariff(model, tokens.input_tokens, terms)
        return tariff.cost(tokens, web_searches) if tariff else None

    def notes_for(
        self, model: str, tokens: TokenUsage, web_searches: int = 0, **terms: Unpack[Terms]
    ) -> list[str]:
        """The caveats of `price_tokens` with the same arguments."""
        tariff = self._tariff(model, tokens.input_tokens, terms)
        return notes_that_apply(tariff.notes, tokens, web_searches) if tariff else []

    def speed_premium_usd(
        self, model: str, tokens: TokenUsage, **terms: Unpack[Terms]
    ) -> Decimal | None:
        """What the tier adds to the standard one. Negative for flex; None if it has no rate."""
        found = self.catalog.terms(model, "standard", terms.get("region"), terms.get("provider"))
        tariff = self._tariff(model, tokens.input_tokens, terms)
        if found is None or tariff is None or "tier_unpriced" in tariff.notes:
            return None
        key, _, region = found
        context = terms.get("context", "short")
        standard = self.price_tokens(key, tokens, region=region, context=context)
        return tariff.cost(tokens).total_usd - standard.total_usd if standard else None

    def cache_savings_usd(
        self, model: str, tokens: TokenUsage, **terms: Unpack[Terms]
    ) -> Decimal | None:
        cost = self.price_tokens(model, tokens, **terms)
        return cost.cache_savings_usd if cost else None

    def _tariff(self, model: str, input_tokens: int, terms: Terms) -> Tariff | None:
        asked = (model, terms.get("speed", "standard"), terms.get("region"), terms.get("provider"))
        if asked not in self._prices:  # a report asks again for each of its requests
            self._prices[asked] = self.catalog.price(self.status, self.on, *asked)
        price = self._prices[asked]
        return tariff_in(price, terms.get("context", "short"), input_tokens) if price else None
