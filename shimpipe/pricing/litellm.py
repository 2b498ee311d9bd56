"""Reads LiteLLM's price file, whose rows hold USD per token as floats."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from typing import Any

from msgspec import Struct

from shimpipe.errors import PriceError
from shimpipe.pricing.checks import HIGHEST_RATE, RATE_STEP
from shimpipe.pricing.entry import RATE_FIELDS, Entry, ListedRates, Period, Tier
from shimpipe.pricing.names import LONGEST_NAME, SELECTORS

Row = Mapping[str, Any]

COLUMNS = {
    "input_mtok": "input_cost_per_token",
    "output_mtok": "output_cost_per_token",
    "cache_read_mtok": "cache_read_input_token_cost",
    "cache_write_mtok": "cache_creation_input_token_cost",
    "cache_write_1h_mtok": "cache_creation_input_token_cost_above_1hr",
    "reasoning_mtok": "output_cost_per_reasoning_token",
}
TIER_SUFFIXES = {"fast": "_priority", "ultrafast": "_ultrafast", "flex": "_flex"}
LONG_COLUMN = re.compile(r"input_cost_per_token_above_([1-9]\d{0,4})k_tokens", re.ASCII)
VENDORS = {"openai": "openai", "anthropic": "anthropic", "gemini": "google"}
TEXT_MODES = (None, "chat", "responses", "completion")
NO_PROVIDER = "unknown"
HOME = "https://github.com/BerriAI/litellm"


class Document(Struct, frozen=True):
    """Entries by `provider/model`, and the bare names that lead to one without doubt."""

    date: date
    models: dict[str, Entry]
    names: dict[str, str]


def parse_document(content: bytes, checked: date) -> Document:
    """Raises PriceError, and nothing else, unless at least one model is priced."""
    try:
        # Not orjson, which refuses the whole file for one row's NaN or 1e999.
        rows = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise PriceError(f"not a JSON document: {error}") from None
    models: dict[str, Entry] = {}
    exact: dict[str, str] = {}
    for written, row in rows.items() if isinstance(rows, dict) else ():
        name = written.strip().lower()
        entry = entry_of(row, checked) if isinstance(row, dict) else None
        if entry and name != "sample_spec" and (key := key_of(name, row)):
            models[key] = entry
            if "/" not in name:
                exact[name] = key
    if not models:
        raise PriceError("not a LiteLLM price file: no model has input and output rates")
    return Document(checked, models, _agreed_names(models) | exact)


def key_of(name: str, row: Row) -> str:
    """`provider/model`, with the three vendors named as in the pinned table; "" if unusable."""
    provider, _, model = name.partition("/")
    if not model:
        listed = row.get("litellm_provider")
        provider, model = listed.lower() if isinstance(listed, str) else NO_PROVIDER, name
    key = f"{VENDORS.get(provider, provider)}/{model}"
    usable = provider and model and key.isprintable() and len(key) <= LONGEST_NAME
    return key if usable and key == key.strip() else ""


def _agreed_names(models: Mapping[str, Entry]) -> dict[str, str]:
    keys_by_name: dict[str, list[str]] = {}
    for key in models:
        keys_by_name.setdefault(key.rpartition("/")[2], []).append(key)
    agreed = {}
    for name, keys in keys_by_name.items():
        tiers = {models[key].periods[0].standard for key in keys}
        # One reseller's giveaway says nothing of what the model costs elsewhere.
        if name and name not in SELECTORS and len(tiers) == 1 and tiers.pop().input_mtok:
            agreed[name] = keys[0]
    return agreed


def entry_of(row: Row, checked: date) -> Entry | None:
    """None unless the row is a text model with usable input and output rates."""
    standard = _tier(row, "", None)
    if standard is None or row.get("mode") not in TEXT_MODES:
        return None
    multipliers = _object(row, "provider_specific_entry")
    tiers = {speed: _tier(row, suffix, standard) for speed, suffix in TIER_SUFFIXES.items()}
    if fast := _number(multipliers.get("fast")):
        long = standard.long and ListedRates(**_scaled(standard.long, fast))
        tiers["fast"] = Tier(**_scaled(standard, fast), long_above=standard.long_above, long=long)
    regions = {
        region: multiplier
        for region in ("us", "eu")
        if (
            multiplier := _number(multipliers.get(region))
            or _number(row.get(f"regional_processing_uplift_multiplier_{region}"))
        )
    }
    search = _object(row, "search_context_cost_per_query").get("search_context_size_medium")
    source = row.get("source")
    return Entry(
        source=source
        if isinstance(source, str) and source.strip() and source.isprintable()
        else HOME,
        checked=checked,
        regions=regions,
        periods=(Period(standard=standard, web_search_kcount=_number(search, 3), **tiers),),  # type: ignore[arg-type]
    )


def _tier(row: Row, suffix: str, standard: Tier | None) -> Tier | None:
    rates = _rates(row, suffix, standard)
    if rates is None:
        return None
    for thousands in sorted(int(found[1]) for found in map(LONG_COLUMN.fullmatch, row) if found):
        if long := _rates(row, f"_above_{thousands}k_tokens{suffix}", ListedRates(**rates)):
            return Tier(**rates, long_above=thousands * 1000, long=ListedRates(**long))
    return Tier(**rates)


def _rates(row: Row, suffix: str, like: ListedRates | None) -> dict[str, Any] | None:
    """A cache rate that these columns lack keeps the ratio to input that it has in `like`."""
    rates = {name: _number(row.get(column + suffix), 6) for name, column in COLUMNS.items()}
    input_rate = rates["input_mtok"]
    if input_rate is None or rates["output_mtok"] is None:
        return None
    if rates["reasoning_mtok"] == rates["output_mtok"]:
        rates["reasoning_mtok"] = None
    if like and like.input_mtok:
        if not input_rate:  # a placeholder: no paid model has a free tier
            return None
        for name, rate in _scaled(like, input_rate / like.input_mtok).items():
            if name.startswith("cache") and rates[name] is None:
                rates[name] = rate
    return rates


def _scaled(rates: ListedRates, factor: Decimal) -> dict[str, Any]:
    listed = {name: getattr(rates, name) for name in RATE_FIELDS}
    return {name: rate and plain(min(rate * factor, HIGHEST_RATE)) for name, rate in listed.items()}


def _object(row: Row, column: str) -> Row:
    value = row.get(column)
    return value if isinstance(value, dict) else {}


def _number(value: object, shift: int = 0) -> Decimal | None:
    if type(value) not in (int, float) or not 0 <= value <= HIGHEST_RATE / 10**shift:  # type: ignore[operator]
        return None
    return plain(abs(Decimal(repr(value))).scaleb(shift))


def plain(number: Decimal | int) -> Decimal:
    """Without float noise, trailing zeros or an exponent."""
    return Decimal(f"{Decimal(number).quantize(RATE_STEP).normalize():f}")
