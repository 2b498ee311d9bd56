"""One model's listed rates, and the choice of date, tier and region among them."""

from datetime import date
from decimal import Decimal

from msgspec import Struct, field, structs

from shimpipe.money import ZERO
from shimpipe.pricing.cost import Price, Rates

SPEEDS = ("standard", "fast", "ultrafast", "flex")
SPEED_SYNONYMS = {"": "standard", "default": "standard", "priority": "fast"}
NO_REGION = ("", "global", "not_available")


class ListedRates(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """USD per million tokens. None: the source lists no rate for that class."""

    input_mtok: Decimal
    output_mtok: Decimal
    cache_read_mtok: Decimal | None = None
    cache_write_mtok: Decimal | None = None
    cache_write_1h_mtok: Decimal | None = None
    reasoning_mtok: Decimal | None = None

    def filled(self, multiplier: Decimal | int, web_search_kcount: Decimal) -> Rates:
        read = self.input_mtok if self.cache_read_mtok is None else self.cache_read_mtok
        write = self.input_mtok if self.cache_write_mtok is None else self.cache_write_mtok
        hour = write if self.cache_write_1h_mtok is None else self.cache_write_1h_mtok
        reasoning = self.output_mtok if self.reasoning_mtok is None else self.reasoning_mtok
        listed = (self.input_mtok, read, write, hour, self.output_mtok, reasoning)
        return Rates(*[rate * multiplier for rate in listed], web_search_kcount)  # type: ignore[call-arg]


RATE_FIELDS = ListedRates.__struct_fields__


class Tier(ListedRates, frozen=True):
    """`long` replaces these rates for a request whose prompt is above `long_above` tokens."""

    long_above: int | None = None
    long: ListedRates | None = None


class Period(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """Every rate in force from `start` (UTC) until the next period. None: no start is known."""

    start: date | None = field(default=None, name="from")
    standard: Tier
    fast: Tier | None = None
    ultrafast: Tier | None = None
    flex: Tier | None = None
    web_search_kcount: Decimal | None = None

    def tiers(self) -> dict[str, Tier]:
        return {speed: tier for speed, tier in structs.asdict(self).items() if type(tier) is Tier}


class Entry(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    source: str
    checked: date
    estimated: bool = False
    note: str = ""
    regions: dict[str, Decimal] = {}  # multipliers of the token rates
    periods: tuple[Period, ...]  # oldest first

    def period(self, on: date) -> Period | None:
        begun = [period for period in self.periods if (period.start or on) <= on]
        return begun[-1] if begun else None

    def price(self, table: str, on: date, speed: str, region: str) -> Price | None:
        period = self.period(on)
        if period is None:
            return None
        tier = period.tiers().get(speed)
        multiplier = 1 if region in NO_REGION else self.regions.get(region)
        listed = tier or period.standard
        contexts = (listed, listed.long or listed)
        caveats = {
            "tier_unpriced": tier is None,
            "region_unpriced": multiplier is None,
            "estimated_price": self.estimated,
            "cache_read_rate_missing": any(rates.cache_read_mtok is None for rates in contexts),
            "cache_write_rate_missing": any(rates.cache_write_mtok is None for rates in contexts),
            "cache_write_1h_rate_missing": any(
                rates.cache_write_mtok is not None and rates.cache_write_1h_mtok is None
                for rates in contexts
            ),
            "web_search_unpriced": period.web_search_kcount is None,
        }
        search = period.web_search_kcount or ZERO
        return Price(
            table,
            listed.filled(multiplier or 1, search),
            period.standard.filled(1, search),
            listed.long.filled(multiplier or 1, search) if listed.long else None,
            listed.long_above,
            tuple(note for note, applies in caveats.items() if applies),
        )
