"""Builds the pinned table from the snapshots. genai-prices decides; LiteLLM fills what it lacks."""

import re
from datetime import date
from decimal import Decimal

from msgspec.structs import replace

from shimpipe.pricing import litellm
from shimpipe.pricing.catalog import Catalog, bare_names
from shimpipe.pricing.entry import RATE_FIELDS, SPEEDS, Entry, ListedRates, Period, Tier
from shimpipe.pricing.litellm import plain
from shimpipe.pricing.names import ANY_DATE, SNAPSHOT_DATE
from tests.prices import snapshot

UNSOURCED = "Listed by LiteLLM alone, which names no price page for it."


class Merge:
    def __init__(self) -> None:
        self.date = date.fromisoformat(snapshot.read("manifest")["genai-prices"]["date"])
        self.models: dict[str, Entry] = {}
        self.aliases: dict[str, str] = {}
        self.disagreements: list[str] = []
        genai, rows = snapshot.read("genai-prices"), snapshot.read("litellm")
        for key, model in genai.items():
            self.add_genai(key, model)
        matched = {name: key for key, model in genai.items() for name in model["litellm_names"]}
        for name, row in rows.items():
            if not snapshot.BEDROCK_ROW.match(name):
                self.add_litellm(name, row, matched)
        for key in self.models:  # Copilot's spelling
            dotted = re.sub(r"^anthropic/(claude-[a-z]+-\d)-(\d)$", r"\1.\2", key)
            if dotted != key:
                self.aliases[dotted] = key
        for name, row in rows.items():
            if snapshot.BEDROCK_ROW.match(name):
                self.add_bedrock_region(name, row)
        for key, entry in self.models.items():
            if key.startswith("openai/"):
                self.models[key] = replace(entry, periods=tuple(map(one_write_rate, entry.periods)))

    def find(self, name: str):
        return Catalog(self.models, bare_names(self.models) | self.aliases).find(name)

    def add_genai(self, key: str, model: dict) -> None:
        starts = sorted({price["from"] for price in model["prices"] + model["variants"]})
        self.models[key] = Entry(
            source=model["source"],
            checked=self.date,
            regions={name: plain(Decimal(times)) for name, times in model["regions"].items()},
            periods=tuple(genai_period(model, start) for start in starts),
        )
        dated = [name + ANY_DATE for name in model["dated"] if not re.search(SNAPSHOT_DATE, name)]
        names = {*model["names"], *dated} - {key.partition("/")[2]}
        self.aliases |= dict.fromkeys(names, key)

    def add_litellm(self, written: str, row: dict, matched: dict[str, str]) -> None:
        theirs = litellm.entry_of(row, self.date)
        if theirs is None or not theirs.periods[0].standard.input_mtok:
            return
        own_key = litellm.key_of(written, row)
        name, listed = own_key.partition("/")[2], theirs.periods[0]
        found = self.find(name)
        key = found[0] if found else matched.get(name)
        # genai-prices matches by prefix, so its match counts only where the rates bear it out.
        if key is None or not (found or any(agree(p, listed) for p in self.models[key].periods)):
            unsourced = theirs.source == litellm.HOME
            note = UNSOURCED if unsourced else "From LiteLLM."
            self.models[own_key] = replace(theirs, estimated=unsourced, note=note)
            return
        if key != own_key:
            self.aliases[name] = key
        self.compare(name, self.models[key].period(self.date), listed)
        if key == own_key:
            self.fill(key, theirs)

    def fill(self, key: str, theirs: Entry) -> None:
        """LiteLLM has no dates, so its rates go only to periods whose standard rates it shares."""
        ours, listed = self.models[key], theirs.periods[0]
        lacking = {
            name: getattr(listed, name)
            for name in (*SPEEDS, "web_search_kcount")
            if getattr(listed, name) and not any(getattr(p, name) for p in ours.periods)
        }
        periods = tuple(replace(p, **lacking) if agree(p, listed) else p for p in ours.periods)
        note = f"From LiteLLM: {', '.join(lacking)}." if periods != ours.periods else ours.note
        regions = theirs.regions | ours.regions
        self.models[key] = replace(ours, periods=periods, regions=regions, note=note)

    def add_bedrock_region(self, name: str, row: dict) -> None:
        found = self.find(name)
        if found is None or found[1] == "global":
            return
        key, region, _ = found
        entry = self.models[key]
        regional = litellm.entry_of(row, self.date).periods[0].standard.input_mtok
        times = plain(regional / entry.period(self.date).standard.input_mtok)
        regions = {region: times} | entry.regions
        if regions[region] != times:
            # One multiplier serves the vendor and Bedrock, so it would be wrong for one of them.
            self.disagreements.append(f"{name}: {regions.pop(region)} | {times} times; left out")
        self.models[key] = replace(entry, regions=regions)

    def compare(self, name: str, ours: Period, theirs: Period) -> None:
        for speed, tier in ours.tiers().items():
            other = theirs.tiers().get(speed)
            if other and flat(tier) != flat(other):
                left, right = flat(tier), flat(other)
                differences = [
                    f"{field} {left.get(field, '-')} | {right.get(field, '-')}"
                    for field in left | right
                    if left.get(field) != right.get(field)
                ]
                self.disagreements.append(f"{name} {speed}: {', '.join(differences)}")


def flat(tier: Tier) -> dict:
    rates = {name: getattr(tier, name) for name in (*RATE_FIELDS, "long_above")}
    rates |= {f"long.{name}": getattr(tier.long, name) for name in RATE_FIELDS if tier.long}
    return {name: rate for name, rate in rates.items() if rate is not None}


def agree(ours: Period, theirs: Period) -> bool:
    left, right = ours.standard, theirs.standard
    return (left.input_mtok, left.output_mtok) == (right.input_mtok, right.output_mtok)


def one_write_rate(period: Period) -> Period:
    """OpenAI has no separate charge for an hour's cache, so that rate is not a missing one."""

    def stated(rates):
        return rates and replace(rates, cache_write_1h_mtok=rates.cache_write_mtok)

    tiers = period.tiers().items()
    return replace(period, **{s: replace(stated(t), long=stated(t.long)) for s, t in tiers})


def genai_period(model: dict, start: str) -> Period:
    """Upstream, the last price that has begun wins, and the first variant, rate by rate."""
    standard = [price["rates"] for price in model["prices"] if price["from"] <= start][-1]
    rates = {"standard": standard}
    for variant in reversed(model["variants"]):
        if variant["from"] <= start:
            speed = snapshot.SPEEDS[variant["tier"]]
            rates[speed] = rates.get(speed, standard) | variant["rates"]
    search = standard.get("web_searches_kcount")
    return Period(
        start=date.fromisoformat(start) if start else None,
        web_search_kcount=search and plain(Decimal(search)),
        **{speed: genai_tier(listed) for speed, listed in rates.items()},
    )


def genai_tier(rates: dict) -> Tier:
    short, long, thresholds = {}, {}, set()
    for key, rate in rates.items():
        if key.endswith("_mtok"):
            name = key.replace("output_reasoning", "reasoning")
            base, *above, high = rate if isinstance(rate, list) else (rate, rate)
            short[name], long[name] = plain(Decimal(base)), plain(Decimal(high))
            thresholds.update(above)
    if not thresholds:
        return Tier(**short)
    (threshold,) = thresholds
    return Tier(**short, long_above=threshold, long=ListedRates(**long))
