"""Spells the annotations of turns that differ from an earlier one only in thread and figures.

What an annotation says is decided in `annotation` alone. A frame is its text, with holes.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from msgspec import Raw, structs

from shimpipe.accounting.settlement import Settlement
from shimpipe.counts import INPUT, REPORTED, SEARCHES, Counts, gaps_in, token_usage
from shimpipe.facts import UNKNOWN, split_thread
from shimpipe.money import encode_json
from shimpipe.pricing.cost import Cost, Tariff, amounts
from shimpipe.tokens import TokenUsage
from shimpipe.usage import reported_usd
from shimpipe.wire import Annotation

MOST_FRAMES = 256
MARK = b"\0"  # which JSON never holds
HOLE = Raw(MARK * 2)  # splits into an empty part


class Frames:
    def __init__(self, tariffs: dict[int, Tariff]) -> None:
        self._tariffs = tariffs
        self._frames: dict[object, Frame] = {}

    def find(self, settled: Settlement) -> "Frame | None":
        return self._frames.get(_outline(settled))

    def learn(self, settled: Settlement, annotation: Annotation) -> "Frame | None":
        if (key := _outline(settled)) is None or len(self._frames) >= MOST_FRAMES:
            return None
        frame = self._frames[key] = Frame(annotation, self._tariffs.get(settled.shares[0].tariff))
        return frame


class Frame:
    def __init__(self, annotation: Annotation, tariff: Tariff | None) -> None:
        row = structs.replace(annotation.by_model[0], tokens=HOLE, cost=HOLE)
        hollow = structs.replace(
            annotation, thread_id=HOLE, tokens=HOLE, cost=HOLE, reported_usd=HOLE, by_model=(row,)
        )
        self._parts = [part or b"null" for part in encode_json(hollow).split(MARK)]
        self._spell_cost = CostSpeller(tariff).spell if tariff else None

    def filled(self, settled: Settlement, each: Iterable[Counts]) -> Iterator[bytes]:
        parts, spell_cost, turns = self._parts, self._spell_cost, settled.turns
        parts[1] = _names(settled.thread)[1]
        for counts in each:
            tokens = token_usage(counts, turns)
            parts[3] = parts[9] = encode_json(tokens)
            if spell_cost is not None:
                parts[5] = parts[11] = spell_cost(tokens, counts[SEARCHES])
            if counts[REPORTED]:
                parts[7] = encode_json(reported_usd(counts))
            yield b"".join(parts)


class CostSpeller:
    """A tariff's costs as JSON, several times as fast as by way of Decimal.

    The sums are whole numbers of a fraction of a dollar. A float only spells one: it gives back
    the very digits of any number that has at most 15.
    """

    def __init__(self, tariff: Tariff) -> None:
        each = [rates.per_unit for rates in (tariff.rates, tariff.at_most, tariff.standard)]
        places = max(len(f"{rate:f}".partition(".")[2]) for rates in each for rate in rates)
        whole = {rates: [int(rate.scaleb(places)) for rate in rates] for rates in each}
        self._rates, self._at_most, self._standard = (whole[rates] for rates in each)
        self._tariff, self._dollar = tariff, 10**places
        self._most_tokens = 10**15 // (max(map(max, whole.values())) or 1)

    def spell(self, tokens: TokenUsage, web_searches: int) -> bytes:
        if tokens.input_tokens + tokens.output_tokens + web_searches >= self._most_tokens:
            return encode_json(self._tariff.cost(tokens, web_searches))
        dollar = self._dollar
        sums = amounts(self._rates, self._at_most, self._standard, tokens, web_searches)
        numbers: list[Any] = [amount and amount / dollar for amount in sums]
        return encode_json(Cost(*numbers))


def _outline(settled: Settlement) -> object:
    """The same for settlements that can share a frame. None where no frame will do."""
    if len(settled.shares) != 1 or settled.main or settled.gap == UNKNOWN:
        return None
    share, provider = settled.shares[0], _names(settled.thread)[0]
    if share.vouched or not share.counts[INPUT]:
        return None
    price = (share.model, share.speed, share.tariff, gaps_in(share.counts))
    return provider, settled.basis, settled.gap, settled.notes, price


@lru_cache(16)
def _names(thread: str) -> tuple[str, bytes]:
    provider, name = split_thread(thread)
    return provider, encode_json(name)
