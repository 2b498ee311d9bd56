"""Runs the command as a user would, and reads what it wrote."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
GOLDEN = ROOT / "golden"
COMMAND = [sys.executable, "-m", "shimpipe"]


def events(stream):
    """Of JSON lines, an array or indented documents. Other text is passed over."""
    text, decoder = stream.decode(errors="replace"), json.JSONDecoder(parse_float=Decimal)
    at = 0
    while at < len(text):
        if text[at].isspace() or text[at] == "\ufeff":
            at += 1
            continue
        try:
            value, at = decoder.raw_decode(text, at)
        except ValueError:
            at = text.find("\n", at) + 1 or len(text)
            continue
        found = value if isinstance(value, list) else [value]
        yield from (event for event in found if isinstance(event, dict))


def annotations(stream):
    return [e["shimpipe"] for e in events(stream) if "tokens" in e.get("shimpipe", {})]


@dataclass
class Ran:
    code: int
    stdout: bytes
    stderr: str

    @property
    def annotations(self):
        return annotations(self.stdout)

    @property
    def json(self):
        return json.loads(self.stdout, parse_float=Decimal)


def shimpipe(*arguments, stdin=b"", env=None, timeout=60):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        env={**os.environ, **(env or {})},
        timeout=timeout,
        check=False,
    )
    stderr = done.stderr.decode(errors="replace")
    assert "Traceback" not in stderr, stderr
    return Ran(done.returncode, done.stdout, stderr)


def report_total(*arguments):
    return shimpipe("report", "--format", "json", *arguments).json["total"]
