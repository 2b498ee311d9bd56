"""The ledger's sums, filtered and grouped."""

from collections.abc import Callable
from datetime import date, datetime, timedelta, tzinfo
from functools import cache

from msgspec import Struct

from shimpipe.counts import Counts, summed
from shimpipe.errors import UsageError
from shimpipe.facts import SECOND, Labels, Share, split_thread
from shimpipe.ledger.database import Row
from shimpipe.ledger.store import Ledger
from shimpipe.ledger.totals import Profile
from shimpipe.pricing.cost import Cost
from shimpipe.tokens import TokenUsage
from shimpipe.usage import Pricer, Usage

PERIODS = ("day", "week", "month")
DIMENSIONS = (*PERIODS, "model", "provider", "thread", "project", "budget")
UNNAMED_LEFT_OUT = "unnamed_model_left_out"
Key = tuple[str | None, ...]


class Query(Struct):
    by: tuple[str, ...]
    zone: tzinfo | None  # None is the local one
    providers: tuple[str, ...]
    models: tuple[str, ...]  # made `comparable`
    labels: Labels


class Figures(Struct):
    """`cost` is that of the priced part; `complete` says whether that is all."""

    tokens: TokenUsage
    cost: Cost | None
    complete: bool
    unknown_increments: int
    incomplete_increments: int
    unpriced_tokens: int


class Totals(Struct):
    rows: dict[Key, Figures]
    total: Figures
    unpriced: dict[str | None, int]
    tables: list[str]
    notes: tuple[str, ...]


def dimensions(given: list[str] | None) -> tuple[str, ...]:
    names = []
    for word in (word.strip() for text in given or ["day"] for word in text.split(",")):
        kind, _, key = (part.strip() for part in word.partition(":"))
        if not (key if kind.lower() == "label" else word.lower() in DIMENSIONS):
            raise UsageError(f"--by {word!r}: use {', '.join(DIMENSIONS)} or label:KEY")
        names.append(f"label:{key}" if key else word.lower())
    return tuple(dict.fromkeys(names))


def comparable(model: str) -> str:
    """Copilot writes claude-sonnet-4.6 for claude-sonnet-4-6."""
    return model.strip().lower().replace(".", "-")


def add_up(
    ledger: Ledger,
    sums: list[Row],
    query: Query,
    tariff: Callable[[int], Pricer],
    revalue: Callable[[Share], Share] = lambda share: share,
) -> Totals:
    by_period = any(name in query.by for name in PERIODS)
    periods = cache(lambda at: _periods(datetime.fromtimestamp(at // SECOND, query.zone).date()))
    profile_of = cache(ledger.profile)
    by_thread = "thread" in query.by
    groups: dict[tuple[Key, str, bytes], list[Counts]] = {}
    for row in sums:
        place = row[0] if by_thread else row[0].partition(":")[0]
        groups.setdefault((periods(row[1]) if by_period else (), place, row[2]), []).append(row[3:])
    rows: dict[Key, Usage] = {}
    total, unnamed = Usage(tariff), False
    for (when, place, body), parts in groups.items():
        profile, (provider, thread) = profile_of(body), split_thread(place)
        if not _is_wanted(provider, profile, query):
            continue
        entries, turns, *counts = summed(parts)
        if not _has_model(profile, query.models):
            unnamed |= profile.model is None and bool(profile.gap or any(counts))
        else:
            share = revalue(profile.share(turns, tuple(counts)))
            facts = {
                "provider": provider,
                "thread": thread,
                **dict(zip(PERIODS, when, strict=False)),
            }
            key = tuple(
                facts[name] if name in facts else _value(name, profile) for name in query.by
            )
            rows.setdefault(key, Usage(tariff)).add(share, entries)
            total.add(share, entries)
    order = sorted(rows, key=lambda key: [(part is None, part or "") for part in key])
    figures = {key: _figures(rows[key]) for key in order}
    notes = (*total.price_notes(), *[UNNAMED_LEFT_OUT] * unnamed)
    return Totals(figures, _figures(total), total.unpriced(), total.tables(), notes)


@cache
def _periods(day: date) -> Key:
    return day.isoformat(), (day - timedelta(day.weekday())).isoformat(), day.isoformat()[:7]


def _is_wanted(provider: str, profile: Profile, query: Query) -> bool:
    has_labels = all(label in profile.labels for label in query.labels)
    return has_labels and (not query.providers or provider in query.providers)


def _has_model(profile: Profile, models: tuple[str, ...]) -> bool:
    model = comparable(profile.model or "")
    return not models or model in models or model.partition("[")[0] in models


def _value(name: str, profile: Profile) -> str | None:
    if name == "budget":
        return ", ".join(profile.budgets) or None
    if name.startswith("label:"):
        return dict(profile.labels).get(name.removeprefix("label:"))
    return profile.model if name == "model" else profile.project


def _figures(usage: Usage) -> Figures:
    unpriced = usage.unpriced()
    complete = not (usage.unknown or usage.incomplete or unpriced)
    tokens, cost = usage.tokens(), usage.priced_cost()
    return Figures(tokens, cost, complete, usage.unknown, usage.incomplete, sum(unpriced.values()))
