"""Sentences about budgets."""

from decimal import Decimal

from shimpipe.budget import fullest
from shimpipe.money import format_usd, tidy
from shimpipe.wire import LimitUse, Verdict

UNITS = {"output_tokens": "output tokens", "weighted": "weighted tokens"}
WHAT_WOULD_SETTLE = {
    "no_usage": "the input had no usage at all; check that the agent ran, with its JSON flag",
    "unknown_usage": "some usage is unknown; meter where the CLI's records are (`shimpipe report` "
    "reads them in afterwards), or pass --fresh for a new thread",
    "incomplete_usage": "some counts are only a lower bound; meter where the CLI's records are "
    "(`shimpipe report` reads them in afterwards)",
    "unpriced_model": "a model has no price; name it with --model, or price it with --prices",
    "unpriced_rate": "a tier, region or web search has no rate; give one with --prices",
    "price_range": "the limit lies between the least and the most that the usage can cost; "
    "the CLI's records would tell",
    "input_cut_off": "shimpipe stopped reading before the input ended; let it read to the end",
    "pool_unreachable": "the pool's ledger cannot be reached; check --state",
}


def amount(use: LimitUse, number: Decimal) -> str:
    """Dollars are given in full where rounding would hide which side of the limit they are on."""
    if use.limit != "usd":
        return f"{tidy(number):,f}"
    if number == round(number, 2):
        return f"${number:,.2f}"
    hides = use.used != use.max and format_usd(use.used) == format_usd(use.max)
    return f"${tidy(number):,f}" if hides or number == use.max else format_usd(number)


def limit_of(use: LimitUse) -> str:
    unit = "" if use.limit == "usd" else f" {UNITS.get(use.limit, use.limit)}"
    return amount(use, use.max) + (unit.removesuffix("s") if use.max == 1 else unit)


def used_of(use: LimitUse) -> str:
    return f"{amount(use, use.used)} of {limit_of(use)}"


def percent(part: Decimal) -> str:
    """Rounded down, so that 100% means that nothing is left."""
    return f"{int(part * 100):,}%"


def budget_name(verdict: Verdict) -> str:
    period = {None: "", "day": " (today)"}.get(verdict.per, f" (this {verdict.per})")
    return f"budget {verdict.name}{period}" if verdict.name else "budget"


def verdict_lines(verdict: Verdict) -> list[str]:
    name = budget_name(verdict)
    if verdict.verdict == "over":
        over = [f"over {name}: {used_of(use)}" for use in verdict.limits if use.used > use.max]
        used_up = [f"{name} is used up: {used_of(use)}" for use in verdict.limits if not use.left]
        return over or used_up
    if verdict.verdict == "unproven":
        return [f"{name} is not proven: {WHAT_WOULD_SETTLE[why]}" for why in verdict.reasons]
    return [f"within {name}: {used_of(use)}" for use in verdict.limits]


def warning(verdict: Verdict, warn_at: Decimal | None) -> str | None:
    if warn_at is None:
        return None
    use, part = fullest(verdict)
    if part * 100 < warn_at:
        return None
    return f"warning: {budget_name(verdict)} is {percent(part)} used: {used_of(use)}"
