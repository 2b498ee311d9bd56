"""Many real processes on one ledger. The tests run these small, and the stress command large."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Barrier

from tests.codex_lines import codex_run, thread_id
from tests.driving import annotations

POOL = "everyone"


def step(thread):
    """The input tokens of each turn of this thread."""
    return 1000 + thread


def exact(threads, turns):
    return turns * sum(map(step, range(threads))), threads * turns


@dataclass
class Outcome:
    used: tuple  # input tokens and turns in the ledger
    pooled: tuple
    wrong: int = 0  # increments that were shown as known, and were not right
    unknown: int = 0
    warned: int = 0  # processes
    lost: int = 0  # turns that a killed process had written out and not saved


class Runner:
    """A filter that gets a turn at a time, as from an agent, so that each turn is a commit."""

    def __init__(self, ledger, threads):
        self.threads, self.shown = threads, []
        self.process = ledger.start("--fresh", "--quiet", "--budget", POOL, "--on-unknown", "warn")

    def feed(self, turns):
        for turn in turns:
            for thread in self.threads:
                self.process.stdin.write(codex_run(turn * step(thread), thread=thread_id(thread)))
                self.process.stdin.flush()
                output = b"".join(self.process.stdout.readline() for _ in range(3))
                self.shown += [(thread, annotation) for annotation in annotations(output)]

    def finish(self):
        self.warnings = self.process.communicate()[1]


def crowd(ledger, processes, turns, halfway=None):
    """Each process has two threads, and each thread goes through two processes at once."""
    runners = [Runner(ledger, (n, (n + 1) % processes)) for n in range(processes)]
    ready, midway = Barrier(processes, timeout=300), Barrier(processes + 1, timeout=300)

    def work(runner):
        try:
            runner.process.stdin.write(b"\n")
            runner.process.stdin.flush()
            runner.process.stdout.readline()
            ready.wait()
            runner.feed(range(1, turns // 2 + 1))
            midway.wait()
            runner.feed(range(turns // 2 + 1, turns + 1))
        finally:
            runner.finish()

    with ThreadPoolExecutor(processes) as pool:
        working = pool.map(work, runners)
        midway.wait()
        if halfway:
            halfway()
        list(working)
    assert {(one.process.returncode, len(one.shown)) for one in runners} == {(0, 2 * turns)}
    return outcome(ledger, runners)


def restart(server):
    server.stop("immediate")
    server.start()


def kills(ledger, threads, turns, seed, at_once=4):
    """Each thread's filter is killed at a random moment; then all the streams are replayed."""

    def work(thread):
        chance, runner = random.Random(f"{seed} {thread}"), Runner(ledger, (thread,))
        fed = chance.randrange(turns) if thread % 4 else 0
        runner.feed(range(1, fed + 1))
        runner.process.stdin.write(codex_run((fed + 1) * step(thread), thread=thread_id(thread)))
        runner.process.stdin.flush()
        time.sleep(chance.uniform(0, 0.004 if fed else 0.4))  # in a commit, or while it starts
        runner.process.kill()
        rest, runner.warnings = runner.process.communicate()
        runner.shown += [(thread, annotation) for annotation in annotations(rest)]
        return runner

    with ThreadPoolExecutor(at_once) as pool:
        runners = list(pool.map(work, range(threads)))
    rows = ledger.report("--no-records", "--by", "thread")["rows"]
    saved = {row["thread"]: row["tokens"]["turns"] for row in rows}
    lost = sum(max(len(one.shown) - saved.get(thread_id(*one.threads), 0), 0) for one in runners)
    replay = Runner(ledger, range(threads))
    replay.feed(range(1, turns + 1))
    replay.finish()
    return outcome(ledger, [*runners, replay], lost)


def outcome(ledger, runners, lost=0):
    shown = [pair for runner in runners for pair in runner.shown]
    known = [(thread, one) for thread, one in shown if one["increment_known"]]
    return Outcome(
        ledger.used(),
        ledger.pool(POOL),
        wrong=sum(one["tokens"]["input_tokens"] != step(thread) for thread, one in known),
        unknown=len(shown) - len(known),
        warned=sum(bool(runner.warnings) for runner in runners),
        lost=lost,
    )
