"""Entries by name: what the pinned table and the estimates have in common."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime

from msgspec import Raw, json

from shimpipe.pricing.cost import Price
from shimpipe.pricing.entry import NO_REGION, SPEED_SYNONYMS, SPEEDS, Entry
from shimpipe.pricing.names import HOSTS, LONGEST_NAME, spellings


def today() -> date:
    return datetime.now(UTC).date()


def bare_names(keys: Iterable[str]) -> dict[str, str]:
    """Each model's name without its vendor. A name that two vendors share leads to ""."""
    names: dict[str, str] = {}
    for key in keys:
        name = key.partition("/")[2]
        if "/" not in name:  # openrouter/openai/gpt-5 must not answer for openai/gpt-5
            names[name] = "" if name in names else key
    return names


class Catalog:
    """`models` is keyed by `vendor/model`; `names` leads from every other name to such a key."""

    def __init__(self, models: Mapping[str, Entry | Raw], names: Mapping[str, str]) -> None:
        self.models = dict(models)
        self.names = names

    def entry(self, key: str) -> Entry:
        """Decoded on first use: a run prices one or two models, and must start quickly."""
        entry = self.models[key]
        if isinstance(entry, Raw):
            entry = self.models[key] = json.decode(entry, type=Entry)
        return entry

    def find(self, model: str, provider: str | None = None) -> tuple[str, str, str] | None:
        """The entry's key, then the region and the speed that the name implies (or "")."""
        if len(model) > LONGEST_NAME:
            return None
        name, provider = model.strip().lower(), (provider or "").strip().lower()
        prefix, _, rest = name.partition("/")
        for vendor, wrapped in ((provider, name), (prefix, rest)):
            for spelling, region in spellings(wrapped):
                if key := self._key(vendor, spelling):
                    return key, region, ""
                # Copilot and opencode offer a model's tiers as models of their own.
                stem, _, speed = spelling.rpartition("-")
                key = self._key(vendor, stem) if speed in SPEEDS[1:] else ""
                if key and any(speed in period.tiers() for period in self.entry(key).periods):
                    return key, region, speed
            if not rest or not (provider in HOSTS or provider == prefix):
                break
        return None

    def _key(self, vendor: str, name: str) -> str:
        qualified = f"{vendor}/{name}"
        if key := self.names.get(qualified) or (qualified if qualified in self.models else ""):
            return key
        key = self.names.get(name) or (name if name in self.models else "")
        return key if vendor in HOSTS or key.startswith(vendor + "/") else ""

    def terms(
        self, model: str, speed: str, region: str | None, provider: str | None
    ) -> tuple[str, str, str] | None:
        """The entry's key, the speed and the region. What the name implies outranks the rest."""
        found = self.find(model, provider)
        if found is None:
            return None
        key, named_region, named_speed = found
        speed, region = speed.strip().lower(), (region or "").strip().lower()
        return (
            key,
            named_speed or SPEED_SYNONYMS.get(speed, speed),
            region if named_region in NO_REGION else named_region,
        )

    def price(
        self,
        version: str,
        on: date,
        model: str,
        speed: str,
        region: str | None,
        provider: str | None,
    ) -> Price | None:
        terms = self.terms(model, speed, region, provider)
        return self.entry(terms[0]).price(version, on, *terms[1:]) if terms else None
