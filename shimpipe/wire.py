"""The JSON that shimpipe writes. Fields are only ever added."""

from __future__ import annotations

from decimal import Decimal
from enum import StrEnum
from typing import Literal

from msgspec import UNSET, Struct, UnsetType, field, structs

from shimpipe.pricing.cost import Cost
from shimpipe.tokens import TokenUsage

SCHEMA = 1


class CostSource(StrEnum):
    PRICE_TABLE = "price_table"
    PROVIDER_REPORTED = "provider_reported"
    UNKNOWN_MODEL = "unknown_model"
    NOT_REPORTED = "not_reported"


class ModelUsage(Struct, frozen=True, gc=False):
    """What one model used at one speed."""

    model: str | None
    speed: str = "standard"
    primary: bool = False
    tokens: TokenUsage = field(default_factory=TokenUsage)
    cost: Cost | None = None


class Priced(Struct, frozen=True, gc=False):
    tokens: TokenUsage
    cost: Cost | None


class Annotation(Struct, frozen=True, gc=False):
    """The `shimpipe` key of a usage event."""

    schema: int
    provider: str
    thread_id: str | None
    increment_known: bool
    complete: bool
    basis: Literal["stream", "baseline", "records"]
    notes: tuple[str, ...]
    tokens: TokenUsage
    cost: Cost | None
    cost_source: CostSource
    price_table: str
    reported_usd: Decimal | None
    by_model: tuple[ModelUsage, ...]
    main_tokens: TokenUsage | UnsetType = UNSET
    thread_total: Priced | UnsetType = UNSET


class Stamp(Struct, frozen=True):
    """The `shimpipe` key of any other event, with `--annotate all`."""

    running: Priced


class LimitUse(Struct, frozen=True):
    limit: Literal["tokens", "output_tokens", "usd", "turns", "weighted"]
    max: Decimal
    used: Decimal
    left: Decimal


class Verdict(Struct, frozen=True):
    """A budget's standing. `used` is a lower bound wherever `reasons` has any."""

    verdict: Literal["within", "over", "unproven"]
    name: str | None
    per: str | None
    limits: tuple[LimitUse, ...]
    reasons: tuple[str, ...]


class UsageEvent(Struct, tag_field="type", tag="shimpipe.usage"):
    """Our own line, for a turn that the input ended inside."""

    shimpipe: Annotation


class BudgetEvent(Struct, tag_field="type", tag="shimpipe.budget"):
    """Our own line, at the first breach."""

    budget: Verdict


class Summary(Struct, frozen=True):
    """One input's totals. `cost` is null unless all its counts are priced; see `priced_cost`."""

    schema: int
    increment_known: bool
    complete: bool
    tokens: TokenUsage
    cost: Cost | None
    priced_cost: Cost | None
    by_model: tuple[ModelUsage, ...]
    unknown_increments: int
    unpriced_models: tuple[str | None, ...]
    price_table: str
    notes: tuple[str, ...]
    labels: dict[str, str]
    budget: Verdict | None


def merge_model_usage(*groups: tuple[ModelUsage, ...] | list[ModelUsage]) -> list[ModelUsage]:
    """Rows of the same model and speed add up. The first primary stays the only one."""
    merged: dict[tuple[str | None, str], ModelUsage] = {}
    primary = None
    for row in (row for group in groups for row in group):
        key = (row.model, row.speed)
        primary = primary or (key if row.primary else None)
        if earlier := merged.get(key):
            cost = earlier.cost + row.cost if earlier.cost and row.cost else None
            row = structs.replace(row, tokens=earlier.tokens + row.tokens, cost=cost)
        merged[key] = row
    return [structs.replace(row, primary=key == primary) for key, row in merged.items()]
