"""Damaged usage gives the right figure from other evidence, or says that it falls short."""

import json
import re
from random import Random

import pytest

from tests.agents.metering import metered, reported, with_records
from tests.agents.recordings import Recording
from tests.agents.respelling import documents, spelled

NO_COUNTS = [b"-1", b"1.5", b'"many"', b"true", b"[]", b"{}", b"NaN", b"1e400", b"null"]
NO_COUNTS += [b"%d" % 10**13, b"%d" % 2**64, b"9" * 5000, b"[" * 5000 + b"]" * 5000]
# The counts that every source gives. Those of the cache and of reasoning may be null.
COUNT = re.compile(
    rb'"(?:(?:input|output)(?:_tokens|Tokens)?|prompt|candidates)": ?(\d+)',
)
HOLDER = re.compile(rb'"(usage|modelUsage|tokenUsage|stats|tokens|info)": ?\{')
STREAMS = ["codex/resume", "codex/app-server", "claude/resume", "claude/resume@2.1.200"]
STREAMS += ["claude/json", "claude/subagent", "gemini/resume", "gemini/json", "opencode/resume"]
RECORDS = ["codex/resume", "codex/resume@0.130.0", "claude/resume", "claude/resume@2.1.200"]
RECORDS += ["gemini/resume", "copilot/resume"]


def with_bad_counts(line, random):
    values = [random.choice(NO_COUNTS), b"null"]
    for found in COUNT.finditer(line):
        yield line[: found.start(1)] + random.choice(NO_COUNTS) + line[found.end(1) :]
    for value in values:
        yield COUNT.sub(lambda found, v=value: found[0].removesuffix(found[1]) + v, line)


def with_bad_holders(line, random):
    for value in (b"7", b'"x"', b"[]", b"{}", NO_COUNTS[-1]):
        yield HOLDER.sub(rb'"\1":%b,"was":{' % value, line)


def torn(line, random):
    first = COUNT.search(line)
    for length in (first.start(), first.end() - 1, len(line) - 2):
        yield line[:length] + b"\n"


each_damage = pytest.mark.parametrize("damage", [with_bad_counts, with_bad_holders, torn])


def damaged(content, damage):
    """One usage event at a time."""
    random, lines = Random(0), [*map(spelled, documents(content))]
    for number in (number for number, line in enumerate(lines) if COUNT.search(line)):
        for line in damage(lines[number], random):
            yield line[:1500], b"".join([*lines[:number], line, *lines[number + 1 :]])


def is_honest(total, truth):
    is_lower_bound = total[0] == "at least" and total[1] <= truth[0] and total[2] <= truth[1]
    return total in (truth, "unknown") or is_lower_bound


@each_damage
@pytest.mark.parametrize("name", STREAMS)
def test_a_damaged_event_is_never_taken_for_less_usage(name, damage):
    stream = b"".join(Recording(name).streams)
    truth = metered(stream, fresh=True).total
    for line, content in damaged(stream, damage):
        result = metered(content, fresh=True)
        assert is_honest(result.total, truth), line
        assert result.passed_on(content)


@each_damage
@pytest.mark.parametrize("name", STREAMS)
def test_records_never_turn_a_damaged_event_into_a_wrong_figure(name, damage, home):
    recording = Recording(name)
    recording.install(home)
    for line, content in damaged(b"".join(recording.streams), damage):
        assert is_honest(with_records(content).total, recording.bill()), line


@each_damage
@pytest.mark.parametrize("way", ["input", "stream", "report"])
@pytest.mark.parametrize("name", RECORDS)
def test_a_damaged_record_is_never_taken_for_less_usage(name, way, damage, home):
    recording = Recording(name)
    (path,) = recording.install(home)
    for line, content in damaged(path.read_bytes(), damage):
        path.write_bytes(content)
        if way == "report":
            total = reported("--no-state")
        else:
            total = (metered(content) if way == "input" else with_records(*recording.streams)).total
        assert is_honest(total, recording.bill()), line


@pytest.mark.parametrize("records", [False, True])
@pytest.mark.parametrize("name", [*RECORDS, "claude/resume@2.1.280", "opencode/resume"])
def test_a_run_that_is_appended_to_a_torn_line_does_not_hide_the_killed_one(name, records, home):
    recording = Recording(name)
    first, resumed, _ = recording.streams
    killed = first.splitlines()
    if records:
        recording.install(home)
    for number, line in enumerate(killed[:-1]):
        for torn_line in (line[: len(line) // 2], line) if number else ():
            cut = b"\n".join([*killed[:number], torn_line])
            joined, apart = (
                metered(cut + gap + resumed, fresh=True, records=records).total
                for gap in (b"", b"\n")
            )
            assert joined in (apart, recording.bill(0, 1)) or joined[0] == "at least", torn_line


def test_a_torn_document_after_a_whole_one_is_unknown():
    whole = Recording("gemini/json").streams[0].rstrip() + b"\n"
    assert metered(whole, whole[: len(whole) // 2]).each[1:] == ["unknown"]


@pytest.mark.parametrize("count", NO_COUNTS, ids=lambda count: count[:24].decode())
@pytest.mark.parametrize(
    "event",
    [
        {"type": "turn.completed", "usage": {"input_tokens": "?", "output_tokens": 1}},
        {"method": "thread/tokenUsage/updated", "params": {"tokenUsage": {"total": "?"}}},
        {"type": "result", "modelUsage": {"m": {"inputTokens": "?", "outputTokens": 1}}},
        {"type": "result", "session_id": "s", "usage": {"input_tokens": "?", "output_tokens": 1}},
        {"type": "result", "stats": {"input_tokens": "?", "output_tokens": 1}},
        {"type": "step_finish", "part": {"tokens": {"input": "?", "output": 1}}},
        {"type": "assistant.usage", "data": {"inputTokens": "?", "outputTokens": 1}},
    ],
    ids=["codex", "app-server", "claude", "older claude", "gemini", "opencode", "copilot"],
)
def test_a_usage_event_that_cannot_be_read_is_unknown(event, count):
    line = json.dumps(event).encode().replace(b'"?"', count) + b"\n"
    result = metered(line, fresh=True)
    assert result.each == ["unknown"]
    assert (result.only.cost, result.only.cost_source) == (None, "not_reported")
