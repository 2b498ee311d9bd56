import json

import pytest

from tests.agents.clock import stamp
from tests.agents.metering import metered, put, reported, with_records
from tests.agents.recordings import Recording
from tests.codex_lines import lines

SESSION, FLASH = "b125b239-9e6a-4110-9853-c62528e412ae", "gemini-3.8-flash"
HEADER = {"sessionId": SESSION, "projectHash": "1afb", "startTime": stamp(0)}
PROMPT = {"id": "u1", "timestamp": stamp(1), "type": "user", "content": "go"}


def init(model=FLASH, since=0):
    return lines({"type": "init", "timestamp": stamp(since), "session_id": SESSION, "model": model})


def result(input_tokens, output, total, since=0):
    counts = {"total_tokens": total, "input_tokens": input_tokens, "output_tokens": output}
    stats = {**counts, "models": {FLASH: counts}}
    event = {"type": "result", "timestamp": stamp(since + 9), "status": "success"}
    return lines({**event, "stats": stats})


def answer(name, **tokens):
    return {"id": name, "timestamp": stamp(2), "type": "gemini", "tokens": tokens, "model": FLASH}


def save(home, content, ending=".jsonl"):
    name = f"session-2027-01-02T17-40-{SESSION[:8]}{ending}"
    return put(home / ".gemini/tmp/project/chats" / name, content)


def test_thinking_is_the_rest_of_the_total_and_counts_as_output():
    tokens = metered(init(), result(55021, 923, 56729)).only.tokens
    assert (tokens.output_tokens, tokens.reasoning_output_tokens) == (1708, 785)


def test_tool_prompts_are_input_where_a_document_tells_them_from_thinking():
    tokens = {"prompt": 1000, "candidates": 20, "thoughts": 30, "tool": 400, "total": 1450}
    document = {"session_id": SESSION, "stats": {"models": {FLASH: {"tokens": tokens}}}}
    assert metered(json.dumps(document, indent=2).encode()).each == [(1400, 50)]


def test_tool_prompts_count_once_and_as_input_where_the_records_tell(home):
    save(home, lines(HEADER, PROMPT, answer("a", input=1000, output=20, thoughts=30, tool=400)))
    streamed = with_records(init(), result(1000, 20, 1450), state=home / "ledger.db")
    assert streamed.total == reported("--state", home / "ledger.db") == (1400, 50)


def test_a_message_that_is_written_again_counts_once(home):
    bare = {**answer("a"), "tokens": None}
    content = lines(HEADER, PROMPT, bare, *[answer("a", input=100, output=10)] * 2)
    save(home, content)
    assert metered(content).total == reported() == (100, 10)


def test_an_older_record_is_one_document(home):
    messages = [PROMPT, answer("a", input=100, output=10), answer("b", input=200, thoughts=5)]
    content = json.dumps({**HEADER, "messages": messages}, indent=2).encode()
    save(home, content, ".json")
    assert metered(content).total == with_records(init()).total == reported() == (300, 15)


def test_routing_requests_reach_the_report_only_through_the_stream(home):
    recording, state = Recording("gemini/routed"), home / "ledger.db"
    recording.install(home)
    assert reported("--state", state) < recording.bill()
    assert with_records(*recording.streams, state=state).total == recording.bill()
    assert reported("--state", state) == recording.bill()


def test_a_routed_run_that_is_killed_is_a_lower_bound_even_with_records(home):
    save(home, lines(HEADER, PROMPT, answer("a", input=100, output=10)))
    assert with_records(init("auto")).each == [("at least", 100, 10)]


@pytest.mark.parametrize("records", [False, True])
def test_a_run_that_loop_detection_stopped_is_a_lower_bound(home, records):
    save(home, lines(HEADER, PROMPT, answer("a", input=100, output=10)))
    stop = {"type": "error", "severity": "warning", "message": "Loop detected, stopping execution"}
    meter = metered(init(), lines(stop), result(100, 10, 110), records=records)
    assert meter.each == [("at least", 100, 10)]
    assert "loop_stopped" in meter.only.notes


def test_a_run_is_priced_on_its_own_day():
    before, after = (
        metered(init(since=since), result(100_000, 0, 100_000, since)).usd
        for since in (-2 * 86_400, 0)
    )
    assert after == 2 * before > 0
