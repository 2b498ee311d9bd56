"""Finds the recordings in golden/<cli>/<case>/ and replays them through the command."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import cache
from pathlib import Path

from tests.driving import GOLDEN, ROOT
from tests.golden.additions import take_apart
from tests.golden.bills import WRONG, Metered, judge_all

CLOCK = Path(__file__).with_name("clock.py")
EXPECTED = "expected.txt"


@dataclass
class Replay:
    metered: list[Metered]
    report_before: dict | None  # of the records alone
    report_after: dict  # of the ledger and the records


def names():
    found = GOLDEN.glob("*/*/runs.json")
    return sorted(path.parent.relative_to(GOLDEN).as_posix() for path in found)


def runs_of(name):
    return json.loads((GOLDEN / name / "runs.json").read_bytes(), parse_float=Decimal)


@cache
def replay(name, blind):
    """Blind, the first run is given --fresh, and the records only arrive for the report."""
    runs = runs_of(name)
    with tempfile.TemporaryDirectory() as folder:
        machine, metered, before = Machine(Path(folder), runs[-1]["day"]), [], None
        if not blind:
            machine.add_records(name)
            before = machine.report("--no-state")
        for run in runs:
            if not run.get("unmetered"):
                stream = (GOLDEN / name / run["stream"]).read_bytes()
                done = machine.shimpipe(["--fresh"] if blind and run is runs[0] else [], stream)
                metered.append(Metered(run, stream, done.stdout, done.returncode))
        if blind:
            machine.add_records(name)
        return Replay(metered, before, machine.report())


def annotation_lines(name):
    """What expected.txt holds. The table's version would change every case with every price."""
    return [
        f"{'blind' if blind else 'records'} {one.run['stream']}:{line} "
        + re.sub(r'"price_table":"[^"]+"', '"price_table":"*"', text)
        for blind in (False, True)
        for one in replay(name, blind).metered
        for line, text in take_apart(one.output)[1]
    ]


def accept(name):
    """Writes expected.txt, unless a run contradicts its bill."""
    wrong = [
        f"{name} {verdict.run['stream']}{' blind' * blind}: {verdict.detail}"
        for blind in (False, True)
        for verdict in judge_all(replay(name, blind).metered, blind)
        if verdict.grade == WRONG
    ]
    for line in wrong:
        print("not accepted:", line)
    path = GOLDEN / name / EXPECTED
    text = "".join(line + "\n" for line in annotation_lines(name)).encode()
    if not wrong and (not path.exists() or path.read_bytes() != text):
        path.write_bytes(text)
        print("wrote", path.relative_to(GOLDEN.parent))
    return not wrong


class Machine:
    """An empty home, late on the day of the recording, whatever today's date is."""

    def __init__(self, home, day):
        self._home = home
        self._now = int(datetime.fromisoformat(f"{day}T23:59:00Z").timestamp())

    def add_records(self, name):
        shutil.copytree(GOLDEN / name / "home", self._home, dirs_exist_ok=True)
        for path in self._home.rglob("*"):
            os.utime(path, (self._now, self._now))

    def shimpipe(self, arguments, stdin=b""):
        self._now += 2
        kept = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
        home = str(self._home)
        done = subprocess.run(
            [sys.executable, "-P", CLOCK, str(self._now), *arguments],
            input=stdin,
            capture_output=True,
            env={**kept, "HOME": home, "USERPROFILE": home, "TZ": "UTC", "PYTHONPATH": str(ROOT)},
            timeout=60,
            check=False,
        )
        assert b"Traceback" not in done.stderr, done.stderr.decode()
        return done

    def report(self, *options):
        output = self.shimpipe(["report", "--format", "json", *options]).stdout
        return json.loads(output, parse_float=Decimal)["total"]
