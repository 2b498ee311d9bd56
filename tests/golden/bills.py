"""Judges shimpipe's figures by what the model server billed, for recorded and live runs.

A run is EXACT when its annotations add up to its bill: input, cache reads, cache writes, output
and dollars. Where its stream hides usage it may be FLAGGED instead: not known or not complete,
and never above the bill. Anything else is WRONG. `tests/live/steps.py` lists a run's marks.
"""

from dataclasses import dataclass

from tests.driving import annotations
from tests.golden.additions import take_apart

EXACT, FLAGGED, WRONG = "exact", "flagged", "WRONG"
COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_write_input_tokens", "output_tokens")


@dataclass
class Metered:
    run: dict  # its command, marks and bill
    stream: bytes
    output: bytes
    code: int = 0


@dataclass
class Verdict:
    run: dict
    grade: str
    detail: str = ""


def counts(rows):
    return [sum(row[name] for row in rows) for name in COUNTS]


def billed(rows):
    return counts(rows), sum(row["usd"] for row in rows)


def reported(total):
    """The total of `shimpipe report`, in the form of `billed`."""
    is_sure = total["complete"] and total["cost"] and not total["unpriced_tokens"]
    return counts([total["tokens"]]), total["cost"]["total_usd"] if is_sure else None


def whole_bill(runs):
    return [row for run in runs for row in run["bill"]]


def judge_all(metered, blind):
    """The runs of one home, in order. `blind` is without the CLI's records."""
    owed = []
    for one in metered:
        if not (blind and one.run.get("needs_records")):
            verdict = judge(one, blind, owed)
            owed = owed + one.run["bill"] if blind and verdict.detail == "unknown" else []
            yield verdict


def judge(metered, blind=False, owed=()):
    """`owed` is the bill of the unknown runs just before, which a running total takes in."""
    run, notes = metered.run, annotations(metered.output)
    if fault := _fault(metered, notes):
        return Verdict(run, WRONG, fault)
    got = counts([note["tokens"] for note in notes])
    costs = [note["cost"] for note in notes if note["cost"]]
    least, most = (sum(cost[key] for cost in costs) for key in ("total_usd", "at_most_usd"))
    priced = len(costs) == len(notes)
    sure = all(note["increment_known"] and note["complete"] for note in notes)
    own, with_owed = billed(run["bill"]), billed([*owed, *run["bill"]])
    for tokens, usd in (own, with_owed):
        if not priced:
            usd_right = blind and "codex exec" in run["command"]  # that stream names no model
        elif blind and run.get("tiered"):
            usd_right = least <= usd <= most
        else:
            usd_right = least == usd
        if sure and got == tokens and usd_right:
            return Verdict(run, EXACT)
    below = all(0 <= count <= cap for count, cap in zip(got, with_owed[0], strict=True))
    may_flag = run.get("ambiguous") or run.get("lost") or (blind and run.get("hidden"))
    if may_flag and not sure and below and 0 <= least <= with_owed[1]:
        return Verdict(run, FLAGGED, "a lower bound" if any(got) else "unknown")
    return Verdict(run, WRONG, f"got {got} ${least} {sure=} {priced=}; bill {own[0]} ${own[1]}")


def _fault(metered, notes):
    if not metered.run["bill"]:
        return "nothing was billed: the CLI did not run"
    if metered.code:
        return f"exit {metered.code}"
    if take_apart(metered.output)[0] != metered.stream:
        return "the stream's bytes changed"
    for note in notes:
        if counts([row["tokens"] for row in note["by_model"]]) != counts([note["tokens"]]):
            return "by_model does not add up to tokens"
    return ""
