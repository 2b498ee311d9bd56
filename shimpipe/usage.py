"""Shares summed: for one annotation, one input, a pool or a row of a report."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Protocol

from shimpipe.counts import INPUT, OUTPUT, REPORTED, SEARCHES, Counts, summed, token_usage
from shimpipe.facts import INCOMPLETE, UNKNOWN, Share
from shimpipe.money import tidy
from shimpipe.pricing.cost import NO_COST, Cost
from shimpipe.tokens import TokenUsage
from shimpipe.wire import ModelUsage, merge_model_usage

Row = tuple[str | None, str]  # model, speed
Group = tuple[str | None, str, int, bool]  # model, speed, tariff, vouched
FOLD_AT = 256


class Pricer(Protocol):
    """A tariff, or an estimate."""

    @property
    def table(self) -> str: ...

    @property
    def notes(self) -> tuple[str, ...]: ...

    def cost(self, tokens: TokenUsage, web_searches: int = 0) -> Cost | None: ...


def reported_usd(counts: Counts) -> Decimal:
    return tidy(Decimal(counts[REPORTED]).scaleb(-12))


class Usage:
    """Cost is linear, so counts are added as integers and priced only when asked for."""

    def __init__(self, tariff: Callable[[int], Pricer], shares: Iterable[Share] = ()) -> None:
        self._tariff = tariff
        self._groups: dict[Group, list[Counts]] = defaultdict(list)
        self._turns: dict[Row, int] = defaultdict(int)
        self.unknown = self.incomplete = 0
        for share in shares:
            self.add(share)

    def add(self, share: Share, times: int = 1) -> None:
        """`times` is the number of entries that were summed into this share."""
        self.add_turn((share,), (share.model, share.speed), share.turns, share.gap, times)

    def add_turn(
        self, shares: Iterable[Share], primary: Row, turns: int, gap: str, times: int = 1
    ) -> None:
        for share in shares:
            key = (share.model, share.speed, share.tariff, share.vouched)
            if len(group := self._groups[key]) >= FOLD_AT:
                group[:] = [summed(group)]
            group.append(share.counts)
        self._turns[primary] += turns
        if gap:
            self.unknown += times * (gap == UNKNOWN)
            self.incomplete += times * (gap == INCOMPLETE)

    def plus(self, shares: Iterable[Share]) -> "Usage":
        both = Usage(self._tariff)
        both._groups.update({key: [counts] for key, counts in self._sums()})
        both._turns.update(self._turns)
        both.unknown, both.incomplete = self.unknown, self.incomplete
        for share in shares:
            both.add(share)
        return both

    def tokens(self) -> TokenUsage:
        return token_usage(
            summed([counts for _, counts in self._sums()]), sum(self._turns.values())
        )

    def rows(self) -> list[ModelUsage]:
        """One for each model and speed that used anything, without turns."""
        rows = [
            ModelUsage(key[0], key[1], False, token_usage(counts), self._cost(key, counts))
            for key, counts in self._used()
        ]
        return rows if len(rows) < 2 else merge_model_usage(rows)

    def turns_of(self, row: ModelUsage) -> int:
        return self._turns.get((row.model, row.speed), 0)

    def priced_cost(self) -> Cost | None:
        """Of the part that has a price. None where nothing has one and something is unknown."""
        costs = [cost for key, counts in self._used() if (cost := self._cost(key, counts))]
        if not costs:
            return None if self.unknown or self.unpriced() else NO_COST
        return sum(costs[1:], costs[0])

    def cost(self) -> Cost | None:
        return None if self.unpriced() else self.priced_cost()

    def unpriced(self) -> dict[str | None, int]:
        """Tokens by model."""
        tokens: dict[str | None, int] = {}
        for (model, _, tariff, vouched), counts in self._used():
            if not tariff and not vouched:
                tokens[model] = tokens.get(model, 0) + counts[INPUT] + counts[OUTPUT]
        return tokens

    def tables(self) -> list[str]:
        return sorted({self._tariff(key[2]).table for key, _ in self._used() if key[2]})

    def price_notes(self) -> tuple[str, ...]:
        notes: dict[str, None] = {}
        for (_, _, tariff, _), counts in self._used():
            if tariff and (possible := self._tariff(tariff).notes):
                from shimpipe.pricing.notes import notes_that_apply

                notes |= dict.fromkeys(
                    notes_that_apply(possible, token_usage(counts), counts[SEARCHES])
                )
        return tuple(notes)

    def _sums(self) -> list[tuple[Group, Counts]]:
        for group in self._groups.values():
            if len(group) > 1:
                group[:] = [summed(group)]
        return [(key, group[0]) for key, group in self._groups.items()]

    def _used(self) -> list[tuple[Group, Counts]]:
        """The CLI's own dollars count only where nothing else prices the model."""
        return [
            (key, counts)
            for key, counts in self._sums()
            if any(counts[:REPORTED]) or (key[3] and counts[REPORTED])
        ]

    def _cost(self, key: Group, counts: Counts) -> Cost | None:
        if key[2]:
            return self._tariff(key[2]).cost(token_usage(counts), counts[SEARCHES])
        return Cost.reported(reported_usd(counts)) if key[3] else None
