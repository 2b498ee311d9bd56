"""Sentences about usage and budgets."""

from decimal import Decimal

from shimpipe.agents.decoding import is_utf_16
from shimpipe.budget import fullest
from shimpipe.money import format_usd, tidy
from shimpipe.pricing.cost import Cost
from shimpipe.wire import Annotation, LimitUse, Priced, Summary, Verdict

COMPRESSED = (b"\x1f\x8b", b"\x28\xb5\x2f\xfd")  # gzip, zstd
UNITS = {"output_tokens": "output tokens", "weighted": "weighted tokens"}
WHY_UNKNOWN = {
    "no_baseline": "it printed a running total, and there is no baseline or record to take it from",
    "counter_reset": "its running total fell or was reset, and is now the baseline",
    "context_overflow": "a context overflow reset its running total",
    "turn_failed": "a failed turn prints no usage, and its records were not found",
    "unreadable": "its usage event could not be read",
    "unfinished": "the input ended inside the turn, and its records were not found",
    "utf_16": "part of the input is UTF-16; convert it to UTF-8",
    "no_usage": "the CLI printed no counts, and its records were not found",
}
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


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def entries(number: int) -> str:
    return f"{number:,} {'entry' if number == 1 else 'entries'}"


def value(cost: Cost) -> str:
    least, most = format_usd(cost.total_usd), format_usd(cost.at_most_usd)
    return least if least == most else f"{least} to {most}"


def why_unknown(annotation: Annotation) -> str:
    reason = next((WHY_UNKNOWN[note] for note in annotation.notes if note in WHY_UNKNOWN), "")
    thread = f"{annotation.provider} thread {annotation.thread_id or '(unnamed)'}"
    text = f"the usage of this turn of {thread} is unknown: {reason or WHY_UNKNOWN['no_usage']}."
    if isinstance(total := annotation.thread_total, Priced):
        price = value(total.cost) if total.cost else "unpriced"
        text += f" The thread's total is {total.tokens.total_tokens:,} tokens ({price})."
    if "no_baseline" in annotation.notes:
        text += " Later turns count from it. For a new thread (never a fork), pass --fresh."
    return text


def summary_lines(summary: Summary) -> list[str]:
    tokens, lines = summary.tokens, []
    if tokens.total_tokens or summary.increment_known:
        least = "" if summary.complete else "at least "
        cached = tokens.cache_read_input_tokens / (tokens.input_tokens or 1)
        lines.append(
            f"{least}{tokens.total_tokens:,} tokens in {plural(tokens.turns, 'turn')}: "
            f"{tokens.input_tokens:,} input ({cached:.0%} from cache), "
            f"{tokens.output_tokens:,} output"
        )
    if summary.priced_cost and lines:
        least = "" if summary.complete and summary.cost else "at least "
        models = [
            f"{row.model}{'' if row.speed == 'standard' else f' {row.speed}'}"
            for row in summary.by_model
            if row.cost and row.model
        ]
        named = f" ({', '.join(models[:4])}{', ...' * (len(models) > 4)})" if models else ""
        lines.append(f"estimated API value {least}{value(summary.priced_cost)}{named}")
    for model in summary.unpriced_models[:4]:
        fix = f"no price for {model}; see --prices" if model else "no model is named; pass --model"
        lines.append(f"unpriced: {fix}")
    if summary.unknown_increments:
        lines.append(f"unknown, and not counted: {plural(summary.unknown_increments, 'increment')}")
    if caveats := [
        note for note in summary.notes if note not in WHY_UNKNOWN or summary.increment_known
    ]:
        lines.append(f"notes: {', '.join(caveats)}")
    return lines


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


def why_no_usage(opening: bytes, saw_json: bool, json_flag: str | None) -> str:
    if not opening:
        hint = f". Run the agent with its JSON flag: {json_flag}" if json_flag else ""
        return f"no usage: the input was empty{hint}"
    if is_utf_16(opening):
        return (
            "no usage: the input is UTF-16, as Windows PowerShell's > saves it; convert it to UTF-8"
        )
    if opening.startswith(COMPRESSED):
        return "no usage: the input is compressed; pipe it through zcat or zstdcat"
    if saw_json and not json_flag:
        return "no usage: the input has JSON, but no usage event of a CLI that shimpipe knows"
    flags = json_flag or (
        "codex exec --json, claude -p --output-format stream-json --verbose, "
        "gemini -o stream-json, opencode run --format json or copilot --output-format json"
    )
    return f"no usage: the input is not JSON events. Run the agent with its JSON flag: {flags}"
