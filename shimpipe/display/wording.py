"""Sentences about usage."""

from shimpipe.agents.decoding import is_utf_16
from shimpipe.money import format_usd
from shimpipe.pricing.cost import Cost
from shimpipe.wire import Annotation, Priced, Summary

COMPRESSED = (b"\x1f\x8b", b"\x28\xb5\x2f\xfd")  # gzip, zstd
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
