"""Recorded usage at today's list prices. Nothing here is a Tariff, so none can be stored."""

from collections.abc import Callable

from msgspec import Struct, structs

from shimpipe.counts import SEARCHES, token_usage
from shimpipe.facts import Share
from shimpipe.pricing.cost import Cost, Tariff
from shimpipe.pricing.estimates import Estimates, Terms
from shimpipe.tokens import TokenUsage

# What was not known of a request stays unknown at any prices.
ABOUT_THE_USAGE = ("speed_unknown", "cache_ttl_unknown")


class Estimate(Struct, frozen=True):
    estimates: Estimates
    model: str
    terms: Terms
    notes: tuple[str, ...]
    table: str = ""

    def cost(self, tokens: TokenUsage, web_searches: int = 0) -> Cost | None:
        return self.estimates.price_tokens(self.model, tokens, web_searches, **self.terms)


class Repricer:
    def __init__(self, estimates: Estimates, table: str, recorded: Callable[[int], Tariff]) -> None:
        self._estimates, self._recorded = estimates, recorded
        self.made: dict[int, Estimate] = {}
        self.source = f"price table {table}"
        if estimates.status != "bundled":
            self.source = f"LiteLLM's file of {estimates.date}, over {self.source}"

    def revalue(self, share: Share) -> Share:
        """The context length and region are those that it was recorded with."""
        was = self._recorded(share.tariff) if share.tariff else None
        context = was.context if was else "unknown"
        terms = Terms(speed=share.speed, region=was.region if was else None, context=context)
        model, estimates, number = share.model or "", self._estimates, 0
        if estimates.rates_for(model, **terms):
            counts, number = share.counts, len(self.made) + 1
            notes = estimates.notes_for(model, token_usage(counts), counts[SEARCHES], **terms)
            notes += [note for note in (was.notes if was else ()) if note in ABOUT_THE_USAGE]
            self.made[number] = Estimate(estimates, model, terms, tuple(notes))
        return structs.replace(share, tariff=number, vouched=False)
