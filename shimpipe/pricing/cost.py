"""The arithmetic from rates and counts to dollars."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from operator import mul
from typing import Literal, TypeVar

from msgspec import Struct, structs

from shimpipe.money import ZERO, tidy
from shimpipe.tokens import TokenUsage

N = TypeVar("N", int, Decimal)


class Rates(Struct, frozen=True, dict=True):
    """USD per million tokens of each disjoint class, and per thousand web searches."""

    input_mtok: Decimal
    cache_read_mtok: Decimal
    cache_write_mtok: Decimal
    cache_write_1h_mtok: Decimal
    output_mtok: Decimal
    reasoning_mtok: Decimal
    web_search_kcount: Decimal = ZERO

    @cached_property
    def per_unit(self) -> tuple[Decimal, ...]:
        *per_million, per_thousand = structs.astuple(self)
        rates = (*(rate.scaleb(-6) for rate in per_million), per_thousand.scaleb(-3))
        return tuple(map(tidy, rates))


class Cost(Struct, frozen=True, gc=False):
    """Estimated API value. The seven classes add up to `total_usd`.

    Where only the CLI's own figure is known, all but `total_usd` and `at_most_usd` are None.
    """

    uncached_input_usd: Decimal | None
    cache_read_usd: Decimal | None
    cache_write_usd: Decimal | None
    cache_write_1h_usd: Decimal | None
    output_usd: Decimal | None
    reasoning_usd: Decimal | None
    web_search_usd: Decimal | None
    total_usd: Decimal
    at_most_usd: Decimal
    standard_usd: Decimal | None
    cache_savings_usd: Decimal | None

    @classmethod
    def reported(cls, usd: Decimal) -> Cost:
        return cls(None, None, None, None, None, None, None, usd, usd, None, None)

    def __add__(self, other: Cost) -> Cost:
        pairs = zip(structs.astuple(self), structs.astuple(other), strict=True)
        sums = [None if a is None or b is None else tidy(a + b) for a, b in pairs]
        return Cost(*sums)  # type: ignore[arg-type]


NO_COST = Cost(*[ZERO] * len(Cost.__struct_fields__))


class Tariff(Struct, frozen=True):
    """The rates that some usage was priced at. The ledger keeps it, so that cost never moves."""

    table: str
    rates: Rates
    at_most: Rates
    standard: Rates
    notes: tuple[str, ...] = ()
    context: Literal["short", "long", "unknown"] = "short"
    region: str | None = None

    def cost(self, tokens: TokenUsage, web_searches: int = 0) -> Cost:
        rates = (self.rates.per_unit, self.at_most.per_unit, self.standard.per_unit)
        return Cost(*[tidy(usd) if usd else ZERO for usd in amounts(*rates, tokens, web_searches)])


def amounts(
    rates: Sequence[N],
    at_most: Sequence[N],
    standard: Sequence[N],
    tokens: TokenUsage,
    searches: int,
) -> tuple[N, ...]:
    """The fields of a `Cost`, in the unit of the rates. Spelled out: it runs for every turn."""
    used = uncached, read, write, hour, output, reasoning = tokens.classes()
    s, t, u, v, w, x, y = rates
    a, b, c, d, e, f = s * uncached, t * read, u * write, v * hour, w * output, x * reasoning
    total = dearest = usual = a + b + c + d + e + f + (g := y * searches)
    if at_most is not rates:
        dearest = sum(map(mul, at_most, used), at_most[-1] * searches)
    if standard is not rates and standard != rates:
        usual = sum(map(mul, standard, used), standard[-1] * searches)
    return a, b, c, d, e, f, g, total, dearest, usual, s * read - b


class Price(Struct, frozen=True):
    """What one model costs on one day, at one tier, in one region."""

    table: str
    rates: Rates
    standard: Rates  # standard tier, short context, no regional multiplier
    long_rates: Rates | None = None
    long_above: int | None = None  # prompt tokens, cache included
    notes: tuple[str, ...] = ()

    def tariff(self, shortest_prompt: int, longest_prompt: int) -> Tariff:
        """For requests whose prompts lie between these bounds."""
        if self.long_rates is None or self.long_above is None or longest_prompt <= self.long_above:
            return Tariff(self.table, self.rates, self.rates, self.standard, self.notes)
        if shortest_prompt > self.long_above:
            return Tariff(
                self.table, self.long_rates, self.long_rates, self.standard, self.notes, "long"
            )
        notes = (*self.notes, "context_tier_unknown")
        return Tariff(self.table, self.rates, self.long_rates, self.standard, notes, "unknown")
