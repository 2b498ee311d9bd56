import pytest

from tests.agents.clock import stamped
from tests.agents.metering import metered, reported, with_records
from tests.agents.recordings import Recording
from tests.agents.respelling import documents
from tests.codex_lines import lines

RESUME = Recording("copilot/resume")
COUNTS = {
    "model": "claude-sonnet-5",
    "inputTokens": 1000,
    "cacheReadTokens": 600,
    "cacheWriteTokens": 300,
    "outputTokens": 50,
    "reasoningTokens": 20,
}


def sdk_stream(*calls):
    events = [
        {"type": "session.start", "data": {"sessionId": "s1"}},
        {"type": "user.message", "data": {"content": "go"}},
        *({"type": "assistant.usage", "data": {**COUNTS, "apiCallId": call}} for call in calls),
        {"type": "session.idle", "data": {}},
    ]
    return lines(*({**event, "id": f"e{n}"} for n, event in enumerate(stamped(events))))


def test_the_sdks_input_includes_the_cache_and_its_output_the_reasoning():
    tokens = metered(sdk_stream("a")).only.tokens
    assert (tokens.input_tokens, tokens.uncached_input_tokens) == (1000, 100)
    assert (tokens.output_tokens, tokens.reasoning_output_tokens) == (50, 20)


def test_the_sdks_requests_count_once_each_and_make_one_turn():
    result = metered(sdk_stream("a", "b", "b"))
    assert result.each == [(1000, 50), (1000, 50), (0, 0)]
    assert result.summary.tokens.turns == 1


def test_without_records_every_turn_is_unknown():
    result = metered(*RESUME.streams)
    assert result.each == ["unknown"] * 3
    assert result.summary.tokens.turns == 3


def test_a_killed_run_is_found_in_the_records_by_its_prompt(home):
    RESUME.install(home)
    *before, _ = RESUME.streams[1].splitlines(keepends=True)
    assert with_records(*before).each == [RESUME.bill(1)]


@pytest.mark.parametrize("as_input", [False, True])
def test_the_totals_at_shutdown_stand_in_for_missing_usage_records(home, as_input):
    (path,) = RESUME.install(home)
    kept = [line for line in path.read_bytes().splitlines(True) if b"usage_record" not in line]
    path.write_bytes(b"".join(kept))
    result = metered(*kept) if as_input else with_records(*RESUME.streams)
    assert result.total == reported() == RESUME.bill()


def test_the_sdks_events_and_the_records_of_the_same_requests_count_once(home):
    (path,), state = RESUME.install(home), home / "ledger.db"
    events = [
        event for event in documents(path.read_bytes()) if event["type"] != "session.shutdown"
    ]
    for event in events:
        if event["type"] == "session.usage_record":
            event.update(type="assistant.usage", data=event["data"]["usage"])
    result = with_records(lines(*events), state=state)
    assert result.total == reported("--state", state) == RESUME.bill()
    assert result.summary.tokens.turns == 3
