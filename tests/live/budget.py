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

from tests.driving import COMMAND, annotations
from tests.golden.bills import EXACT, billed, judge, reported
from tests.live import sandbox
from tests.live.stage import Stage
from tests.live.steps import CODEX, COPILOT, FLASH, OPENCODE, SAY, SONNET, run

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
# By request number. Each variant leaves something for shimpipe to end.
TOOLS = {
    "background": {2: "setsid nohup sleep 300 > /dev/null 2>&1 &"},
    "long": {CROSSING: "echo start; sleep 20"},
}
OVER_BUDGET = 3
HEAD = """\
| Agents | Shell tool | Billed past the crossing | Stopped after | Exit | Left alive | \
Total is the bill | Resumes |
|---|---|---|---|---|---|---|---|"""


def steps(count, tools):
    """Each command differs, or Gemini would take them for a loop."""
    calls = [{"shell": tools.get(n, f"echo step {n}")} for n in range(1, count)]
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


def check(clis, tool):
    """Prints a row of the table. True if the budget held."""
    alone = len(clis) == 1
    crossing = CROSSING if alone else POOL_CROSSING
    with Stage() as stage:
        stage.script(steps(REQUESTS * len(clis), TOOLS[tool]))
        ended, seconds = race(stage, clis, crossing, [] if alone else ["--budget", "pool"])
        left = sandbox.strays()
        time.sleep(1.5)  # a request in flight would be answered by now
        bill, codes = stage.server.bill, [code for code, _ in ended]
        notes = [note for _, output in ended for note in annotations(output)]
        annotated = [{**n["tokens"], "usd": n["cost"]["total_usd"]} for n in notes if n["cost"]]
        is_bill = billed(annotated) == billed(bill) == reported(stage.report("--no-records"))
        resumed = alone and bool(notes) and resumes(stage, clis[0], notes[-1]["thread_id"])
    past = len(bill) - crossing
    cells = [
        ", ".join(clis),
        tool,
        f"{past} of {REQUESTS * len(clis) - crossing}",
        f"{seconds:.2f} s",
        ", ".join(map(str, codes)),
        len(left),
        "yes" if is_bill else "NO",
        "-" if not alone else "yes" if resumed else "NO",
    ]
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    stopped = 0 <= past < len(clis) and set(codes) == {OVER_BUDGET}  # each other has one in flight
    return stopped and not left and is_bill and resumed == alone


def main():
    parser = argparse.ArgumentParser("python -m tests.live.budget", description=__doc__)
    parser.add_argument("only", nargs="?", default="*", choices=[*AGENTS, "pool", "*"])
    only = parser.parse_args().only
    sandbox.isolate()
    rows = [((cli,), tool) for cli in fnmatch.filter(AGENTS, only) for tool in TOOLS]
    rows += [(clis, "background") for clis in POOLS if only in ("pool", "*")]
    print(HEAD, flush=True)
    failed = [row for row in rows if not check(*row)]
    for clis, tool in failed:
        print(f"did not hold: {', '.join(clis)} ({tool})")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
