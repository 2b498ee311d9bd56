"""Entries by name: what the pinned table and the estimates have in common."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime

from msgspec import Raw, json

from shimpipe.pricing.cost import Price
from shimpipe.pricing.entry import NO_REGION, SPEED_SYNONYMS, Entry
from shimpipe.pricing.names import HOSTS, LONGEST_NAME, spellings


def today() -> date:
    return datetime.now(UTC).date()


def bare_names(keys: Iterable[str]) -> dict[str, str]:
    """Each model's name without its vendor. A name that two vendors share leads to ""."""
    names: dict[str, str] = {}
    for key in keys:
        name = key.partition("/")[2]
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
                # Copilot and opencode offer a model's fast tier as a model of its own.
                key = self._key(vendor, spelling.removesuffix("-fast"))
                if key and self.entry(key).periods[-1].fast:
                    return key, region, "fast"
            if not rest or not (provider in HOSTS or provider == prefix):
                break
        return None

    def _key(self, vendor: str, name: str) -> str:
        qualified = f"{vendor}/{name}"
        if key := self.names.get(qualified) or (qualified if qualified in self.models else ""):
            return key
        key = self.names.get(name) or (name if name in self.models else "")
        return key if vendor in HOSTS or key.startswith(vendor + "/") else ""

    def price(
        self,
        version: str,
        model: str,
        on: date,
        speed: str,
        region: str | None,
        provider: str | None,
    ) -> Price | None:
        found = self.find(model, provider)
        if found is None:
            return None
        key, named_region, named_speed = found
        speed, region = speed.strip().lower(), (region or "").strip().lower()
        speed = named_speed or SPEED_SYNONYMS.get(speed, speed)
        region = region if named_region in NO_REGION else named_region
        return self.entry(key).price(version, on, speed, region)
