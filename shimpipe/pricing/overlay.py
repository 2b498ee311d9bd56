"""Lays a fetched document over a table, without taking a known price away."""

from __future__ import annotations

from datetime import date
from typing import Any

from msgspec import Struct, structs

from shimpipe.pricing.catalog import Catalog
from shimpipe.pricing.entry import Entry, Tier
from shimpipe.pricing.litellm import NO_PROVIDER, Document
from shimpipe.pricing.table import PriceTable


def overlaid(table: PriceTable, document: Document, on: date) -> Catalog:
    known = table.catalog
    models, names = dict(known.models), dict(known.names)
    for key, fetched in document.models.items():
        provider, _, name = key.partition("/")
        found = known.find(name if provider == NO_PROVIDER else key)
        if found is None:
            models[key] = fetched
            continue
        known_key, vendor = found[0], found[0].partition("/")[0]
        # A host's row must not displace the vendor's list price, nor any row the user's own.
        from_vendor = provider in (vendor, NO_PROVIDER) and not any(found[1:])
        free = not fetched.periods[0].standard.input_mtok
        if from_vendor and not free and known_key not in table.own_keys:
            models[f"{vendor}/{name}"] = _updated_entry(known.entry(known_key), fetched, on)
            if names.get(name) == known_key:
                names[name] = f"{vendor}/{name}"
    for name, key in document.names.items():
        if key in models and name not in names and known.find(name) is None:
            names[name] = key
    return Catalog(models, names)


def _updated_entry(known: Entry, fetched: Entry, on: date) -> Entry:
    current = known.period(on)
    if current is None:
        return fetched
    earlier = known.periods[: known.periods.index(current)]
    listed, tiers = fetched.periods[0], current.tiers()
    # The document has no dates, and can lag a change that the table knows of.
    lagging = {
        speed
        for speed, tier in listed.tiers().items()
        if not _same_rates(tier, tiers.get(speed))
        and any(_same_rates(tier, period.tiers().get(speed)) for period in earlier)
    }
    if "standard" in lagging:
        return known
    for speed, tier in listed.tiers().items():
        if speed not in lagging:
            tiers[speed] = _updated_tier(tiers.get(speed, tier), tier)
    period = structs.replace(current, **_listed(listed) | tiers, start=None)
    return structs.replace(fetched, regions=known.regions | fetched.regions, periods=(period,))


def _updated_tier(known: Tier, fetched: Tier) -> Tier:
    rates = _listed(known) | _listed(fetched)
    if known.long and fetched.long:
        rates["long"] = structs.replace(known.long, **_listed(fetched.long))
    return Tier(**rates)


def _listed(rates: Struct) -> dict[str, Any]:
    return {name: value for name, value in structs.asdict(rates).items() if value is not None}


def _same_rates(tier: Tier, other: Tier | None) -> bool:
    if other is None:
        return False
    return (tier.input_mtok, tier.output_mtok) == (other.input_mtok, other.output_mtok)
