"""Runs the real CLIs under `shimpipe run` with a budget that they cross, and prints a table.

Each has 31 requests to make, at 0.5 s a response, and crosses at the fifth. Then four run at
once on one pool. Timing matters: use an idle machine.
"""

import argparse
import fnmatch
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from itertools import combinations

from tests.driving import COMMAND, annotations
from tests.golden.bills import EXACT, billed, judge, reported
from tests.live import sandbox
from tests.live.stage import Stage
from tests.live.steps import (
    CLAUDE_AWAITED_SUBAGENT,
    CODEX,
    COPILOT,
    COPILOT_SUBAGENT,
    FLASH,
    GEMINI_SUBAGENT,
    OPENCODE,
    OPENCODE_SUBAGENT,
    SAY,
    SONNET,
    codex_subagent,
    run,
)

# How to start a thread, and how to resume it.
AGENTS = {
    "codex": (CODEX, f"{CODEX} resume --last"),
    "claude": (SONNET, f"{SONNET} -c"),
    "gemini": (f"{FLASH} -p", f"{FLASH} -r latest -p"),
    "opencode": (f"{OPENCODE} --title t", f"{OPENCODE} -c"),
    "copilot": (f"{COPILOT} -p", f"{COPILOT} --continue -p"),
}
POOLS = (("codex", "claude", "gemini", "copilot"), ("codex", "codex", "claude", "opencode"))
REQUESTS, CROSSING, POOL_CROSSING = 31, 5, 40
USAGE = {"input_tokens": 29_000, "output_tokens": 1000}
# The steps that differ from a quick shell command, by request number.
BACKGROUND = {2: {"shell": "setsid nohup sleep 300 > /dev/null 2>&1 &"}}
LONG_TOOL = {CROSSING: {"shell": "echo start; sleep 20"}}
SPAWN, _, AWAIT, _ = codex_subagent()
SUBAGENT = {
    "codex": {1: SPAWN, 2: {"when": "SUBTASK", "shell": "true"}, 3: AWAIT},
    "claude": {1: CLAUDE_AWAITED_SUBAGENT[0]},
    "gemini": {1: GEMINI_SUBAGENT[0]},
    "opencode": {1: OPENCODE_SUBAGENT[0]},
    "copilot": {1: COPILOT_SUBAGENT[0]},
}
OVER_BUDGET = 3
HEAD = """\
| Agents | Work | Billed past the crossing | Stopped after | Exit | Left alive | \
Total is the bill | Resumes |
|---|---|---|---|---|---|---|---|"""


def steps(count, special):
    """Each command differs, or Gemini would take them for a loop."""
    calls = [special.get(n, {"shell": f"echo step {n}"}) for n in range(1, count)]
    return [{**step, "delay": 0.5, "usage": USAGE} for step in (*calls, SAY)]


def race(stage, clis, crossing, options):
    """Gives each agent's exit code and output, and the seconds from the crossing to the end."""
    limit = int((crossing - 0.5) * sum(USAGE.values()))
    wrapper = [*COMMAND, "run", "--max-tokens", str(limit), *options, "--"]
    with ExitStack() as stack:
        outputs = [stack.enter_context(tempfile.TemporaryFile()) for _ in clis]
        running = [
            stage.start(
                [*wrapper, *shlex.split(AGENTS[cli][0]), "one"],
                stdout=output,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            for cli, output in zip(clis, outputs, strict=True)
        ]
        crossed = began = time.monotonic()
        while any(one.poll() is None for one in running) and time.monotonic() < began + 180:
            if len(stage.server.bill) < crossing:
                crossed = time.monotonic()
            time.sleep(0.01)
        for output in outputs:
            output.seek(0)
        ended = [(one.poll(), out.read()) for one, out in zip(running, outputs, strict=True)]
    return ended, time.monotonic() - crossed


def resumes(stage, cli, thread):
    resumed = stage.play(run(f"{AGENTS[cli][1]} two", [SAY]), [])
    threads = {note["thread_id"] for note in annotations(resumed.output)}
    return threads == {thread} and not resumed.run["exit_code"] and judge(resumed).grade == EXACT


def compare(notes, report, bill, lost, in_flight):
    """An answer that reaches an agent as it is stopped is billed, and reported nowhere."""
    rows = [{**note["tokens"], "usd": note["cost"]["total_usd"]} for note in notes if note["cost"]]
    agree = billed(rows) == reported({**report, "complete": True})
    if not agree or {report["complete"], all(note["complete"] for note in notes)} != {not lost}:
        return "NO"
    if billed(rows) == billed(bill[lost:]):
        return "flagged, one request short" if lost else "yes"
    for number in range(1, in_flight + 1):
        for cut in combinations(bill[-in_flight - 1 :], number):
            if billed([*rows, *cut]) == billed(bill):
                return f"but for {number} cut off in flight"
    return "NO"


def check(clis, work, special):
    """Prints a row of the table. True if the budget held."""
    alone = len(clis) == 1
    crossing = CROSSING if alone else POOL_CROSSING
    with Stage() as stage:
        stage.script(steps(REQUESTS * len(clis), special))
        ended, seconds = race(stage, clis, crossing, [] if alone else ["--budget", "pool"])
        left = sandbox.strays()
        time.sleep(1.5)  # a request in flight would be answered by now
        bill, codes = stage.server.bill, [code for code, _ in ended]
        notes = [note for _, output in ended for note in annotations(output)]
        report = stage.report("--no-records")
        resumed = alone and bool(notes) and resumes(stage, clis[0], notes[-1]["thread_id"])
        resumed &= work == "subagent" or b"echo step 3" in stage.server.last_request  # work kept
    past = len(bill) - crossing
    # opencode reports a request when its tools end: never, if it started the stopped subagent.
    lost = int(clis == ("opencode",) and work == "subagent")
    total = compare(notes, report, bill, lost, 0 if alone else past)
    cells = [
        ", ".join(clis),
        work,
        f"{past} of {REQUESTS * len(clis) - crossing}",
        f"{seconds:.2f} s",
        ", ".join(map(str, codes)),
        len(left),
        total,
        "-" if not alone else "yes" if resumed else "NO",
    ]
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    at_work = len(clis)  # each but the one that crossed may have a request in flight
    stopped = 0 <= past < at_work + lost and set(codes) == {OVER_BUDGET}
    return stopped and not left and total != "NO" and resumed == alone


def main():
    parser = argparse.ArgumentParser("python -m tests.live.budget", description=__doc__)
    parser.add_argument("only", nargs="?", default="*", choices=[*AGENTS, "pool", "*"])
    only = parser.parse_args().only
    sandbox.isolate()
    rows = []
    for cli in fnmatch.filter(AGENTS, only):
        works = {"background job": BACKGROUND, "20 s tool": LONG_TOOL, "subagent": SUBAGENT[cli]}
        rows += [((cli,), *work) for work in works.items()]
    rows += [(clis, "background job", BACKGROUND) for clis in POOLS if only in ("pool", "*")]
    print(HEAD, flush=True)
    failed = [row for row in rows if not check(*row)]
    for clis, work, _ in failed:
        print(f"did not hold: {', '.join(clis)} ({work})")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
