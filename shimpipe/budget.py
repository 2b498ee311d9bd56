"""Limits, and whether some usage is proven to lie within them."""

from datetime import date, timedelta
from decimal import Decimal

from msgspec import Struct, field, structs

from shimpipe.facts import DAY
from shimpipe.money import ZERO
from shimpipe.pricing.notes import UNPRICED
from shimpipe.tokens import TokenWeights
from shimpipe.usage import Usage
from shimpipe.wire import LimitUse, Verdict

EPOCH = date(1970, 1, 1)


class Budget(Struct, frozen=True):
    limits: dict[str, Decimal] = {}  # by the names of `LimitUse.limit`
    weights: TokenWeights = field(default_factory=TokenWeights)
    name: str | None = None
    per: str | None = None
    warn_at: Decimal | None = None  # percent

    def days(self, now: int) -> range:
        """The current period, in days since the epoch. UTC, so that all runners agree."""
        today = EPOCH + timedelta(now // DAY)
        if self.per == "day":
            first, following = today, today + timedelta(1)
        elif self.per == "week":
            first = today - timedelta(today.weekday())
            following = first + timedelta(7)
        elif self.per == "month":
            first = today.replace(day=1)
            following = (first + timedelta(31)).replace(day=1)
        else:
            first, following = EPOCH, date.max
        return range((first - EPOCH).days, (following - EPOCH).days)

    def judge(self, usage: Usage, reasons: tuple[str, ...] = ()) -> Verdict:
        """Using exactly the limit is within it. `reasons` are doubts that the caller has."""
        tokens, doubts = usage.tokens(), list(reasons)
        used = {
            "tokens": tokens.total_tokens,
            "output_tokens": tokens.output_tokens,
            "turns": tokens.turns,
            "weighted": tokens.weighted_total(self.weights) if "weighted" in self.limits else 0,
            "usd": ZERO,
        }
        if self.limits.keys() != {"turns"}:  # a turn counts even where its tokens are unknown
            doubts += ["unknown_usage"] * bool(usage.unknown)
            doubts += ["incomplete_usage"] * bool(usage.incomplete)
        if "usd" in self.limits:
            if cost := usage.priced_cost():
                used["usd"] = cost.total_usd
                doubts += ["price_range"] * (
                    cost.total_usd <= self.limits["usd"] < cost.at_most_usd
                )
            doubts += ["unpriced_model"] * bool(usage.unpriced())
            doubts += ["unpriced_rate"] * (not UNPRICED.isdisjoint(usage.price_notes()))
        uses = tuple(
            LimitUse(name, most, Decimal(used[name]), max(most - used[name], ZERO))  # type: ignore[arg-type]
            for name, most in self.limits.items()
        )
        reasons = tuple(dict.fromkeys(doubts))
        if any(use.used > use.max for use in uses):
            return Verdict("over", self.name, self.per, uses, reasons)
        return Verdict("unproven" if reasons else "within", self.name, self.per, uses, reasons)


def doubted(verdict: Verdict, reason: str) -> Verdict:
    """No doubt undoes a breach."""
    word = "over" if verdict.verdict == "over" else "unproven"
    return structs.replace(verdict, verdict=word, reasons=(*verdict.reasons, reason))


def fullest(verdict: Verdict) -> tuple[LimitUse, Decimal]:
    """The limit that is nearest to its end, and the share of it that is used."""
    parts = [(use, use.used / use.max if use.max else use.used + 1) for use in verdict.limits]
    return max(parts, key=lambda part: part[1])
