"""Pipes the real CLIs through shimpipe, and compares its figures and its report with the bill."""

import argparse
import operator
import random
import sys
from collections import Counter

from tests.golden.bills import EXACT, FLAGGED, WRONG, billed, judge_all, reported, whole_bill
from tests.live import sandbox
from tests.live.scenarios import chosen
from tests.live.stage import Stage


def score(name, runs, blind, seed):
    """Yields a grade and its reason for each run, and for the report unless that is exact."""
    with Stage(seed, name) as stage:
        played = []
        for run in runs:
            options = ["--no-records", *["--fresh"] * (not played)] if blind else []
            live = {**run, "ambiguous": False}  # a live turn is known by when it began
            played.append(stage.play(live, None if run.get("unmetered") else options))
        report = stage.report()
    for verdict in judge_all([one for one in played if not one.run.get("unmetered")], blind):
        yield verdict.grade, f"{verdict.run['command']}: {verdict.detail}"
    bill = billed(whole_bill(one.run for one in played))
    if reported(report) != bill:
        may_flag = blind or any(run.get("lost") for run in runs)
        flagged = may_flag and not report["complete"] and is_within(report, bill)
        yield FLAGGED if flagged else WRONG, f"report: got {reported(report)}; bill {bill}"


def is_within(report, bill):
    tokens, usd = reported({**report, "complete": True})
    return usd is not None and all(map(operator.le, [*tokens, usd], [*bill[0], bill[1]]))


def main():
    parser = argparse.ArgumentParser("python -m tests.live.score", description=__doc__)
    parser.add_argument("only", nargs="?", default="*", metavar="GLOB", help="such as 'codex/*'")
    parser.add_argument("--blind", action="store_true", help="with --no-records")
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 30))
    options = parser.parse_args()
    sandbox.isolate()
    print("seed", options.seed, flush=True)
    tally = Counter()
    for name, runs in chosen(options.only).items():
        for grade, reason in score(name, runs, options.blind, options.seed):
            tally[grade] += 1
            if grade != EXACT:
                print(f"{grade:8}{name}: {reason}", flush=True)
    print(f"{tally[EXACT]} exact, {tally[FLAGGED]} flagged, {tally[WRONG]} wrong")
    return 1 if tally[WRONG] else 0


if __name__ == "__main__":
    sys.exit(main())
