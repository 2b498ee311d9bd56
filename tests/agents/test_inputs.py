"""What one input may hold: record files, several CLIs, and lines that are no events."""

import json
from itertools import permutations
from random import Random

import pytest

from tests.agents.metering import Metering, metered, reported, with_records
from tests.agents.recordings import RECORDINGS, Recording
from tests.codex_lines import codex_run, lines, opening, usage

CLIS = ("codex", "claude", "gemini", "opencode", "copilot")
SAMPLES = [*(f"{cli}/resume" for cli in CLIS), "codex/app-server", "claude/json", "gemini/json"]
# Fed before their parent, these cannot know what total they inherited.
FORKS_THAT_NEED_THEIR_PARENT = ("claude/fast+compaction+fork", "claude/slow-subagent+fork@2.1.280")
WITHOUT_ROUTING = [
    one
    for one in RECORDINGS
    if not one.name.startswith("opencode") and one.name not in ("gemini/routed", "gemini/json")
]


@pytest.mark.parametrize("recording", WITHOUT_ROUTING, ids=lambda one: one.name)
def test_record_files_as_input_give_the_report_of_the_same_files(recording, home):
    files, totals = [path.read_bytes() for path in recording.record_files], set()
    for content in (b"".join(files), b"".join(reversed(files))):
        result = metered(content)
        assert result.passed_on(content)
        totals.add(result.total)
    recording.install(home)
    whole = reported()
    assert whole in totals
    may_doubt = recording.name in FORKS_THAT_NEED_THEIR_PARENT
    assert totals <= {whole, ("at least", *whole) if may_doubt else whole}


@pytest.mark.parametrize("cli", ["codex", "claude", "gemini", "copilot"])
def test_a_record_file_as_input_gives_the_bill_and_adds_nothing_to_its_streams(cli, home):
    recording, state = Recording(f"{cli}/resume"), home / "ledger.db"
    (path,) = recording.record_files
    result = metered(path.read_bytes(), state=state)
    assert (result.total, result.summary.tokens.turns) == (recording.bill(), len(recording.runs))
    metered(*recording.streams, state=state)
    assert reported("--state", state)[-2:] == recording.bill()


@pytest.mark.parametrize(("first", "second"), [*permutations(SAMPLES, 2)])
def test_one_cli_after_another_is_metered_as_each_would_be_alone(first, second):
    streams = [Recording(name).streams[0].rstrip() + b"\n" for name in (first, second)]
    alone = [one for stream in streams for one in metered(stream, fresh=True).annotations]
    assert metered(*streams, fresh=True).annotations == alone


def test_all_recordings_in_one_input_give_their_bills(home):
    recordings = Random(0).sample(RECORDINGS, len(RECORDINGS))
    for recording in recordings:
        recording.install(home)
    # The opencode recordings have their databases at one path.
    Recording("opencode/subagent").install(home)
    result = with_records(*(stream for one in recordings for stream in one.streams))
    bills = [one.bill() for one in recordings]
    assert result.total == tuple(map(sum, zip(*bills, strict=True)))


def test_clis_that_write_into_one_pipe_at_once_are_told_apart():
    streams = [Recording(f"{cli}/resume").streams[0] for cli in CLIS]
    alone = [one for stream in streams for one in metered(stream, fresh=True).annotations]
    waiting, random = [iter(stream.splitlines(True)) for stream in streams], Random(0)
    turns = [index for index, stream in enumerate(streams) for _ in stream.splitlines()]
    mixed = [next(waiting[index]) for index in random.sample(turns, len(turns))]
    together = metered(*mixed, fresh=True).annotations
    assert sorted(together, key=lambda one: CLIS.index(one.provider)) == alone


@pytest.mark.parametrize("cli", CLIS)
def test_a_killed_run_is_not_lost_when_another_cli_follows(cli):
    killed = Recording(f"{cli}/resume").streams[0].splitlines(True)[:-1]
    following = Recording("gemini/routed" if cli == "codex" else "codex/fresh")
    result = metered(*killed, *following.streams, fresh=True)
    assert following.bill() in result.each
    assert [one.provider for one in result.annotations if not one.complete] == [cli]


ODD_VALUES = {
    "U+2028": '"a\u2028b\u2029\x85"'.encode(),
    "a lone surrogate": rb'"\ud83d"',
    "NaN": b"NaN",
    "-Infinity": b"-Infinity",
    "invalid UTF-8": b'"\xff\xc3"',
    "a raw tab": b'"\t"',
    "a huge number": b"1e999",
}


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("oddity", ODD_VALUES)
def test_usage_counts_in_events_that_are_not_strict_json(name, oddity):
    stream = Recording(name).streams[0]
    key = b'"odd":' + ODD_VALUES[oddity]
    if name == "gemini/json":
        odd = stream.replace(b'"stats"', key + b',"stats"')
    else:
        odd = stream.replace(b"}\n", b"," + key + b"}\n")
    assert odd != stream
    result = metered(odd, fresh=True)
    assert result.each == metered(stream, fresh=True).each
    assert result.passed_on(odd)


@pytest.mark.parametrize("name", SAMPLES[:-1])
@pytest.mark.parametrize(
    "noise", [b"WARN retrying {1/5}", b"[12:00:01] ready", b"{oops", b"\xff\0", b"", b"{", b"[1]"]
)
def test_log_text_between_events_changes_nothing(name, noise):
    stream = Recording(name).streams[0]
    noisy = b"".join(noise + b"\n" + line for line in stream.splitlines(True))
    result = metered(noisy, fresh=True)
    assert result.each == metered(stream, fresh=True).each
    assert result.passed_on(noisy)


@pytest.mark.parametrize("megabytes", [15, 70])
def test_usage_counts_in_and_after_a_huge_line(megabytes):
    event = json.dumps({"type": "turn.completed", "usage": usage(100, 10), "text": "..."}).encode()
    stream = (
        opening() + event.replace(b"...", b"x" * (megabytes << 20)) + b"\n" + codex_run(150, 15)
    )
    chunks = (stream[start : start + 2**20] for start in range(0, len(stream), 2**20))
    result = Metering(*chunks, fresh=True)
    assert result.each == [(100, 10), (50, 5)]
    unchanged = result.passed_on(stream)
    assert unchanged


def test_a_torn_last_line_passes_through_and_the_usage_before_it_counts():
    stream = codex_run(100, 10) + codex_run(150, 15)[:-20]
    result = metered(stream, fresh=True)
    assert result.each == [(100, 10), "unknown"]
    assert result.passed_on(stream)


def test_a_last_line_needs_no_line_break():
    assert metered(codex_run(100, 10).rstrip(), fresh=True).each == [(100, 10)]


def test_json_of_another_program_is_no_usage():
    others = lines({"type": "result", "value": 3}, {"usage": usage(100)}, {"level": "info"})
    result = metered(others)
    assert (result.annotations, result.output) == ([], others)
