"""Runs commands side by side, and measures them."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

SHIMPIPE = str(Path(sys.executable).with_name("shimpipe"))
# A child's peak memory starts from that of its parent, so a small process has to start it.
MEASURE = """
import os, sys, time
began = time.perf_counter()
_, status, used = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as file:
    print(time.perf_counter() - began, used.ru_maxrss, os.waitstatus_to_exitcode(status), file=file)
"""


@dataclass
class Job:
    command: list
    stdin: Path | None = None
    home: Path | None = None
    state: Path | None = None  # a ledger that is kept between runs; else each run starts a new one
    before: object = None
    runs: list = field(default_factory=list)

    @property
    def seconds(self):
        return statistics.median(seconds for seconds, _ in self.runs)

    @property
    def megabytes(self):
        return max(peak for _, peak in self.runs) / (1e6 if sys.platform == "darwin" else 1e3)

    def run(self):
        if self.before:
            self.before()
        with tempfile.TemporaryDirectory() as scratch, open(self.stdin or os.devnull) as stdin:
            result = Path(scratch, "result")
            subprocess.run(
                [sys.executable, "-ISc", MEASURE, result, *self.command],
                stdin=stdin,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=environment(self.home or scratch, self.state or scratch),
                check=True,
            )
            seconds, peak, code = result.read_text().split()
        assert code == "0", f"{self.command} exited with {code}"
        self.runs.append((float(seconds), int(peak)))


def environment(home, state):
    return {"PATH": os.environ["PATH"], "HOME": str(home), "XDG_STATE_HOME": str(state)}


def race(rounds, *jobs):
    """In turns, after one round to warm up, so that a busy moment hits all alike."""
    for number in range(rounds + 1):
        for job in jobs:
            job.run()
            if not number:
                job.runs.clear()
    return jobs


def piped(command):
    return [shutil.which("sh"), "-c", 'cat | "$@" | cat', "sh", *command]


def round_trips(command, opening, event, count):
    """Seconds from writing each event to reading it back."""
    with tempfile.TemporaryDirectory() as home:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, 0, env=environment(home, home), **pipes) as process:
            delays = []
            for data in (opening, *[event] * count):
                began, left = time.perf_counter(), len(data)
                process.stdin.write(data)
                while left:
                    left -= len(process.stdout.read(left))
                delays.append(time.perf_counter() - began)
                time.sleep(0.0005)
    return sorted(delays[1:])
