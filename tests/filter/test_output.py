"""What comes out: the stream, the summary, and help."""

import json
import os
import subprocess
from decimal import Decimal

import pytest

from shimpipe import __version__
from tests.codex_lines import codex_run, lines, opening, usage
from tests.driving import COMMAND, events, shimpipe

PRICED = ("--fresh", "--model", "gpt-5.4")
END = b'{"type":"turn.completed","usage":{"input_tokens":700,"output_tokens":30}}'


def unannotated(output):
    """For an output with one annotation, at the end of its event."""
    start = output.index(b',"shimpipe":')
    text = output[start + len(b',"shimpipe":') :].decode("latin-1")
    return output[:start] + text[json.JSONDecoder().raw_decode(text)[1] :].encode("latin-1")


@pytest.mark.parametrize(
    "stream",
    [
        b"starting...\n\n" + opening() + b"WARN retry {1/5}\n" + END + b"\nbye",
        opening() + b'{"type":"new.kind","usage":{"input_tokens":5}}\n[1, 2]\n7\n' + END + b"\n",
        opening() + b'\xff\xfe\x00\n{"type":"item.completed","text":"\xc3("}\n' + END + b"\n",
        opening() + END.replace(b"}}", b'},"text":"\xe9 \xe2\x80\xa8 \\ud800","x":NaN}') + b"\n",
        (opening() + END + b"\n").replace(b"\n", b"\r\n"),
        b"\xef\xbb\xbf" + opening() + END + b"\n",
        opening() + b' { "usage" : {"output_tokens": 30, "input_tokens": 700},'
        b'\t"type": "turn.completed" }  \n',
        opening() + END,
        opening() + END + b'\n{"type":"item.sta',
        opening() + b'{"type":"item.completed","item":{"te\n' + END + b"\n",
        opening() + b'{"type":"x","deep":' + b"[" * 50_000 + b"]" * 50_000 + b"}\n" + END + b"\n",
    ],
    ids=[
        "log",
        "unknown",
        "bytes",
        "values",
        "crlf",
        "bom",
        "spaced",
        "unended",
        "torn-last",
        "torn-inside",
        "deep",
    ],
)
def test_odd_input_passes_unchanged_and_usage_still_counts(stream):
    ran = shimpipe(*PRICED, stdin=stream)
    assert (ran.code, unannotated(ran.stdout)) == (0, stream)
    assert "730 tokens in 1 turn" in ran.stderr and "at least" not in ran.stderr


def test_a_second_pass_replaces_the_annotation():
    once = shimpipe("--no-state", stdin=codex_run(700) + opening()).stdout
    twice = shimpipe("--no-state", *PRICED, stdin=once).stdout
    assert twice == shimpipe("--no-state", *PRICED, stdin=codex_run(700) + opening()).stdout
    assert twice.count(b'"shimpipe":') == 2


def test_annotate_all_stamps_other_events_with_the_running_total():
    stream = codex_run(1000) + b"text\n" + codex_run(3000)
    ran = shimpipe(*PRICED, "--annotate", "all", stdin=stream)
    stamps = [event["shimpipe"].get("running") for event in events(ran.stdout)]
    assert [one and one["tokens"]["input_tokens"] for one in stamps] == [0, 0, None] + [
        1000
    ] * 2 + [None]
    assert stamps[3]["cost"]["total_usd"] == Decimal("0.0025")
    assert b"}\ntext\n{" in ran.stdout


def test_each_line_comes_out_before_the_next_goes_in():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "--fresh", "--quiet"], 0, **pipes) as process:
        for line in [b"hello\n", *codex_run(700).splitlines(keepends=True)]:
            process.stdin.write(line)
            assert process.stdout.readline().startswith(line[:-2])


def test_files_are_read_in_order_and_stay_apart(tmp_path):
    (tmp_path / "1").write_bytes(codex_run(1000).rstrip())
    (tmp_path / "3").write_bytes(codex_run(1700))
    ran = shimpipe("--fresh", tmp_path / "1", "-", tmp_path / "3", stdin=codex_run(1200))
    assert [one["tokens"]["input_tokens"] for one in ran.annotations] == [1000, 200, 500]
    assert len(ran.stdout.splitlines()) == 9


def test_the_summary_is_the_sum_of_the_annotations(tmp_path):
    stream = codex_run(10_000, 100) + codex_run(40_000, 300, cached=20_000)
    ran = shimpipe(*PRICED, "--label", "job=7", "--summary", tmp_path / "s.json", stdin=stream)
    summary = json.loads((tmp_path / "s.json").read_text(), parse_float=Decimal)
    usd = (20_000 * Decimal("2.5") + 20_000 * Decimal("0.25") + 300 * 15) / 10**6
    assert summary["cost"]["total_usd"] == usd
    assert sum(one["cost"]["total_usd"] for one in ran.annotations) == usd
    assert (summary["tokens"]["turns"], summary["labels"]) == (2, {"job": "7"})
    assert "40,300 tokens in 2 turns: 40,000 input (50% from cache), 300 output" in ran.stderr
    assert "estimated API value $0.0595 (gpt-5.4)" in ran.stderr


def test_a_summary_with_an_unknown_part_has_no_total_cost(tmp_path):
    stream = codex_run(10_000) + codex_run(20_000)
    ran = shimpipe("--model", "gpt-5.4", "--summary", tmp_path / "s.json", stdin=stream)
    summary = json.loads((tmp_path / "s.json").read_text())
    assert (summary["cost"], summary["priced_cost"]["total_usd"]) == (None, 0.025)
    assert (summary["complete"], summary["unknown_increments"]) == (False, 1)
    assert "at least $0.0250" in ran.stderr


def test_quiet_leaves_out_the_summary_but_not_what_is_unknown():
    assert shimpipe(*PRICED, "--quiet", stdin=codex_run(700)).stderr == ""
    assert "is unknown" in shimpipe("--no-state", "--quiet", stdin=codex_run(700)).stderr


def test_text_from_the_stream_cannot_drive_the_terminal():
    stream = opening("a\x1b[2Jb\n::error::x") + lines({"type": "turn.completed", "usage": usage(5)})
    stderr = shimpipe("--resumed", stdin=stream).stderr
    assert "\x1b" not in stderr
    assert all(line.startswith("shimpipe: ") for line in stderr.splitlines())


def test_version_and_help():
    assert shimpipe("--version").stdout.decode().startswith(f"shimpipe {__version__}")
    assert b"codex exec --json" in shimpipe("--help").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["reprot"], "reprot is no command, and no file"),
        (["--frsh"], "unrecognized option: --frsh"),
        (["."], "is a folder"),
        (["--fresh", "--resumed"], "contradict"),
        (["--speed", "warp"], "use one of standard"),
        (["--label", "job"], "KEY=VALUE"),
    ],
)
def test_wrong_usage_exits_2_before_reading(arguments, message):
    ran = shimpipe(*arguments, stdin=codex_run(700))
    assert (ran.code, ran.stdout) == (2, b"")
    assert message in ran.stderr


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_on_a_terminal_it_shows_how_it_is_used():
    ours, theirs = os.openpty()
    done = subprocess.run(COMMAND, stdin=theirs, capture_output=True, timeout=60, check=False)
    os.close(ours)
    os.close(theirs)
    assert done.returncode == 2
    assert b"codex exec --json" in done.stderr
