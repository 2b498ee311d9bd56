"""Requests and sums become priced shares."""

from collections.abc import Callable
from datetime import date, timedelta
from functools import cache, partial
from typing import Protocol

from msgspec import json, structs

from shimpipe.counts import (
    HOUR,
    INPUT,
    OUTPUT,
    REASONING,
    REPORTED,
    SEARCHES,
    WRITE,
    Counts,
    consistent,
    token_usage,
)
from shimpipe.facts import DAY, UNKNOWN, Request, Sample, Share, fingerprint
from shimpipe.money import ZERO
from shimpipe.pricing.cost import Price, Tariff
from shimpipe.pricing.table import PriceTable, price_for

STANDARD = "standard"
NO_SAMPLE = Sample()


class PricingFunction(Protocol):
    def __call__(self, model: str, *, on: date, speed: str, region: str | None) -> Price | None: ...


class Card:
    """A price, with its tariff for short, long and uncertain prompts."""

    def __init__(self, price: Price, region: str | None, register: Callable[[Tariff], int]) -> None:
        self.price, self._region, self._register = price, region, register
        self._threshold = price.long_above or 2**62
        self._tariffs = [0, 0, 0]

    def tariff(self, shortest: int, longest: int) -> int:
        case = 0 if longest <= self._threshold else 1 if shortest <= self._threshold else 2
        if not self._tariffs[case]:
            tariff = self.price.tariff(shortest, longest)
            self._tariffs[case] = self._register(structs.replace(tariff, region=self._region))
        return self._tariffs[case]


class Valuer:
    def __init__(self, pricing: PricingFunction, version: str) -> None:
        self.version = version
        self.tariffs: dict[int, Tariff] = {}
        self._pricing = pricing
        self._card_on = cache(self._new_card)

    def card(self, model: str | None, speed: str, region: str | None, at: int) -> Card | None:
        return self._card_on(at // DAY, model, speed, region)

    def request_share(self, request: Request, *other_names: str | None) -> Share:
        """`other_names` are tried in order if the request's own model has no price."""
        counts, speed = consistent(request.counts), request.speed or STANDARD
        if request.unreadable:
            return Share(request.model, speed, 0, gap=UNKNOWN)
        card = self.card(request.model, speed, request.region, request.at)
        for name in other_names:
            card = card or self.card(name, speed, request.region, request.at)
        prompt, turns = request.prompt or counts[INPUT], 1 if request.opens_turn else 0
        if card is None:
            return Share(request.model, speed, 0, counts, turns, request.vouched)
        tariff = card.tariff(0 if request.lump else prompt, prompt)
        return Share(request.model, speed, tariff, counts, turns)

    def rest_share(
        self, model: str | None, speed: str, figure: Counts, rest: Counts, sample: Sample, at: int
    ) -> Share:
        """The part of a sum that no known request explains."""
        card = self._sample_card(model, speed, sample, at)
        hour_unknown = False
        if not sample.has_hour:
            rest, hour_unknown = _with_hour(figure, rest, sample, card)
        if rest is not figure:
            rest = _without_overdraft(rest)
        counts = consistent(rest)
        if card is None:
            return Share(model, speed, 0, counts, 0, sample.vouched)
        shortest, longest = 0, counts[INPUT]
        if sample.longest:
            unseen = figure[INPUT] - sample.counts[INPUT]
            shortest, longest = (0 if unseen else sample.shortest), max(sample.longest, unseen)
            if counts[INPUT] and counts[INPUT] == unseen:
                longest = unseen
        tariff = card.tariff(shortest, longest)
        if len(sample.speeds) > 1 and (counts[INPUT] or counts[OUTPUT]):
            cards = [self._sample_card(model, one, sample, at) or card for one in sample.speeds]
            tariff = self._between([one.tariff(shortest, longest) for one in cards])
        if hour_unknown:
            tariff = self._up_to_an_hour(tariff)
        return Share(model, speed, tariff, counts)

    def _new_card(self, day: int, model: str | None, speed: str, region: str | None) -> Card | None:
        on = date(1970, 1, 1) + timedelta(day)
        price = self._pricing(model, on=on, speed=speed, region=region) if model else None
        return Card(price, region, self._register) if price else None

    def _sample_card(self, model: str | None, speed: str, sample: Sample, at: int) -> Card | None:
        card = self.card(model, speed, sample.region, at)
        return card or self.card(sample.priced_as, speed, sample.region, at)

    def _between(self, options: list[int]) -> int:
        tariffs = sorted(map(self.tariffs.__getitem__, options), key=lambda t: t.rates.output_mtok)
        notes = (*tariffs[0].notes, "speed_unknown")
        return self._register(structs.replace(tariffs[0], at_most=tariffs[-1].at_most, notes=notes))

    def _up_to_an_hour(self, known: int) -> int:
        tariff = self.tariffs[known]
        dear = structs.replace(tariff.at_most, cache_write_mtok=tariff.at_most.cache_write_1h_mtok)
        notes = (*tariff.notes, "cache_ttl_unknown")
        return self._register(structs.replace(tariff, at_most=dear, notes=notes))

    def _register(self, tariff: Tariff) -> int:
        self.tariffs[number := tariff_id(tariff)] = tariff
        return number


def valuer_for(table: PriceTable, pricing: PricingFunction | None = None) -> Valuer:
    return Valuer(pricing or partial(price_for, table=table), table.version)


def tariff_id(tariff: Tariff) -> int:
    return fingerprint(json.encode(tariff))


def _with_hour(
    figure: Counts, rest: Counts, sample: Sample, card: Card | None
) -> tuple[Counts, bool]:
    """Older Claude releases give the 1h writes per message only. True if some stay unknown."""
    hour = max(sample.counts[HOUR], -rest[HOUR])
    unseen = figure[WRITE] - max(sample.counts[WRITE], figure[WRITE] - rest[WRITE])
    if unseen > 0 and card:
        # The CLI's own dollar figure settles it, where it is the list price of a whole number.
        rates = card.price.rates
        listed = card.price.tariff(0, 0).cost(token_usage(consistent(figure)), figure[SEARCHES])
        short = listed.total_usd.scaleb(12)
        premium = (rates.cache_write_1h_mtok - rates.cache_write_mtok) * 10**6
        implied = (figure[REPORTED] - short) / premium if premium else ZERO + hour
        if hour <= round(implied) <= hour + unseen and abs(implied - round(implied)) * 1000 < 1:
            hour, unseen = round(implied), 0
    return (*rest[:HOUR], rest[HOUR] + hour, *rest[OUTPUT:]), unseen > 0


def _without_overdraft(rest: Counts) -> Counts:
    """Gemini's stream counts tool prompts with the output, and its records with the input."""
    if rest[INPUT] >= 0:
        return rest
    output, reasoning = rest[OUTPUT] + rest[INPUT], rest[REASONING] + rest[INPUT]
    return (0, 0, 0, 0, output, reasoning, *rest[SEARCHES:])
