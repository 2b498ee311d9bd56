"""Records scenarios as golden cases: the streams, the bills, the CLIs' records, the annotations."""

import argparse
import json
import shutil
import sqlite3
import sys
import zlib
from contextlib import closing
from datetime import UTC, datetime

from tests.driving import GOLDEN
from tests.golden.cases import accept
from tests.live import sandbox
from tests.live.abridging import abridged
from tests.live.scenarios import chosen
from tests.live.stage import Stage

RECORDS = [
    ".codex/sessions/**/*.jsonl",
    ".claude/projects/**/*.jsonl",
    ".claude/projects/**/*.meta.json",
    ".gemini/tmp/*/chats/**/*.jsonl",
    ".gemini/tmp/*/.project_root",
    ".gemini/projects.json",
    ".copilot/session-state/*/events.jsonl",
]
OPENCODE_DB = ".local/share/opencode/opencode.db"


def record(name, runs):
    with Stage(zlib.crc32(name.encode()), name) as stage:
        played = [stage.play(run) for run in runs]
    case, day, facts = GOLDEN / name, datetime.now(UTC).date().isoformat(), []
    shutil.rmtree(case, ignore_errors=True)
    case.mkdir(parents=True)
    for number, one in enumerate(played, 1):
        (case / f"{number}.jsonl").write_bytes(abridged(one.stream))
        facts.append({"stream": f"{number}.jsonl", "day": day, **one.run})
    (case / "runs.json").write_text(json.dumps(facts, indent=1, default=float) + "\n")
    keep_records(case / "home")


def keep_records(home):
    for path in (path for pattern in RECORDS for path in sandbox.HOME.glob(pattern)):
        copy = home / path.relative_to(sandbox.HOME)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(abridged(path.read_bytes()))
    if (sandbox.HOME / OPENCODE_DB).exists():
        (home / OPENCODE_DB).parent.mkdir(parents=True)
        with closing(sqlite3.connect(sandbox.HOME / OPENCODE_DB)) as database:
            database.execute("VACUUM INTO ?", [str(home / OPENCODE_DB)])


def main():
    parser = argparse.ArgumentParser("python -m tests.live.record", description=__doc__)
    parser.add_argument("only", metavar="GLOB", help="such as 'codex/fork'")
    scenarios = chosen(parser.parse_args().only)
    sandbox.isolate()
    for name, runs in scenarios.items():
        record(name, runs)
    refused = [name for name in scenarios if not accept(name)]
    return 1 if refused else 0


if __name__ == "__main__":
    sys.exit(main())
