"""What a price table must satisfy. Every refusal names the entry and the field."""

import datetime
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, TypeVar

from msgspec import Struct, ValidationError, convert

from shimpipe.errors import PriceError
from shimpipe.pricing.entry import NO_REGION, RATE_FIELDS, Entry, ListedRates, Period
from shimpipe.pricing.names import LONGEST_NAME

# Rates within these bounds keep costs inside Decimal's 28 digits.
HIGHEST_RATE = 1_000_000
RATE_STEP = Decimal("1e-12")
LONGEST_VERSION = 100

Shape = TypeVar("Shape")


class TableFile(Struct, forbid_unknown_fields=True):
    version: str
    date: datetime.date
    models: dict[str, Any] = {}
    aliases: dict[str, Any] = {}


def checked_table(data: object) -> TableFile:
    """With names in lower case, each model an Entry and each alias a string."""
    table = _converted(data, TableFile, "the table")
    version = table.version
    if not version.strip() or not version.isprintable() or len(version) > LONGEST_VERSION:
        raise PriceError(f"version: give 1 to {LONGEST_VERSION} printable characters")
    models = _by_name(table.models, "entry")
    aliases = _by_name(table.aliases, "alias")
    table.models = {key: _checked_entry(key, entry) for key, entry in models.items()}
    table.aliases = {name: _converted(to, str, f"alias {name!r}") for name, to in aliases.items()}
    return table


def _converted(data: object, shape: type[Shape], place: str) -> Shape:
    try:
        return convert(data, shape, strict=False)
    except (ValidationError, UnicodeError) as error:
        problem, _, path = str(error).partition(" - at `$")
        problem = problem.replace("Invalid RFC3339 encoded date", "write a date like 2027-01-31")
        field = f", {path.strip('.`')}" if path else ""
        raise PriceError(f"{place}{field}: {problem}") from None


def _by_name(items: Mapping[str, object], kind: str) -> dict[str, object]:
    named = {}
    for written, item in items.items():
        name = written.strip().lower()
        if not 0 < len(name) <= LONGEST_NAME or not name.isprintable():
            raise PriceError(
                f"{kind} {written[:80]!r}: use 1 to {LONGEST_NAME} printable characters"
            )
        if name in named:
            raise PriceError(f"{kind} {written!r} is there twice; letter case does not count")
        named[name] = item
    return named


def _checked_entry(key: str, data: object) -> Entry:
    place = f"entry {key!r}"
    vendor, _, model = key.partition("/")
    if not vendor or not model:
        raise PriceError(f"{place}: write the name as vendor/model, like openai/gpt-5.4")
    entry = _converted(data, Entry, place)
    if not entry.source.strip():
        raise PriceError(f"{place}, source: say where the rates come from")
    if entry.estimated and not entry.note.strip():
        raise PriceError(f"{place}, note: an estimated entry must say how it was estimated")
    for region, multiplier in entry.regions.items():
        if region in NO_REGION or region != region.strip().lower():
            raise PriceError(f"{place}, regions: {region!r} is not a region's name in lower case")
        _check_number(multiplier, f"{place}, regions.{region}", may_be_zero=False)
    starts = [period.start or datetime.date.min for period in entry.periods]
    if not starts or starts != sorted(set(starts)):
        raise PriceError(f"{place}, periods: give one or more, each `from` later than the last")
    for index, period in enumerate(entry.periods):
        _check_period(period, f"{place}, periods[{index}]")
    return entry


def _check_period(period: Period, place: str) -> None:
    _check_number(period.web_search_kcount, f"{place}.web_search_kcount")
    for speed, tier in period.tiers().items():
        _check_rates(tier, f"{place}.{speed}")
        if (tier.long is None) != (tier.long_above is None):
            raise PriceError(f"{place}.{speed}: give both `long` and `long_above`, or neither")
        if tier.long_above is not None and not 0 < tier.long_above <= 10**9:
            raise PriceError(f"{place}.{speed}.long_above: give 1 to 1,000,000,000 tokens")
        if tier.long:
            _check_rates(tier.long, f"{place}.{speed}.long")


def _check_rates(rates: ListedRates, place: str) -> None:
    for name in RATE_FIELDS:
        # A zero input rate is how price lists spell "unknown", and unknown is never free.
        _check_number(getattr(rates, name), f"{place}.{name}", may_be_zero=name != "input_mtok")


def _check_number(number: Decimal | None, place: str, *, may_be_zero: bool = True) -> None:
    if number is None:
        return
    if not number.is_finite() or number.is_signed() or number > HIGHEST_RATE:
        raise PriceError(f"{place}: give a number from 0 to {HIGHEST_RATE:,}")
    if number != number.quantize(RATE_STEP):
        raise PriceError(f"{place}: give at most 12 decimal places")
    if not number and not may_be_zero:
        raise PriceError(f"{place}: must be above 0")
