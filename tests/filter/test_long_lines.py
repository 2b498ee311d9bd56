"""The stated limit on a line, under a cap on memory."""

import json
import subprocess
import sys

import pytest

from tests.codex_lines import codex_run, opening
from tests.driving import COMMAND

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
MIB = 1 << 20
END = codex_run(700).removeprefix(opening())


def filtered(tmp_path, start, mebibytes, end, cap):
    """Gives the summary, and the bytes that the output has more than the input."""
    import resource

    given, passed, summary = tmp_path / "in", tmp_path / "out", tmp_path / "summary"
    with given.open("wb") as file:
        file.writelines([opening(), start, *[b"x" * MIB] * mebibytes, end])
    with passed.open("wb") as output:
        subprocess.run(
            [*COMMAND, "--fresh", "--quiet", "--summary", summary, given],
            stdout=output,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (cap * MIB, cap * MIB)),
            check=True,
        )
    added = passed.stat().st_size - given.stat().st_size
    given.unlink()
    passed.unlink()
    return json.loads(summary.read_text()), added


def test_usage_inside_a_long_line_counts(tmp_path):
    summary, added = filtered(tmp_path, END[:-2] + b',"text":"', 70, b'"}\n', cap=350)
    assert (summary["tokens"]["input_tokens"], summary["complete"]) == (700, True)
    assert 0 < added < 2000


def test_a_line_past_the_limit_streams_through_and_makes_the_run_incomplete(tmp_path):
    summary, added = filtered(tmp_path, b'{"text":"', 300, b'"}\n' + END, cap=250)
    assert (summary["tokens"]["input_tokens"], summary["complete"]) == (700, False)
    assert summary["notes"] == ["line_too_long"]
    assert 0 < added < 4000
