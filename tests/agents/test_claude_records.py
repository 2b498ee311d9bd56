from decimal import Decimal

import pytest

from tests.agents.claude_lines import (
    OPUS,
    SESSION,
    answer,
    init,
    prompt,
    save,
    transcript,
    usage,
)
from tests.agents.claude_lines import assistant as streamed
from tests.agents.metering import append, metered, reported, reported_usd, with_records
from tests.codex_lines import lines


def every_way(home, *answers):
    """The transcript as input, and behind a killed run's stream, which has only placeholders."""
    content = transcript(prompt(), *answers)
    save(home, content)
    first = answers[0]["message"]
    placeholder = {**first["usage"], "output_tokens": 0, "iterations": []}
    killed = with_records(lines(init(), streamed(first["id"], placeholder)))
    assert killed.only.basis == "records"
    return metered(content), killed


def test_a_message_counts_once_with_its_largest_output(home):
    fed, killed = every_way(home, *(answer(1, usage(100, output)) for output in (9, 9, 159)))
    assert fed.total == killed.total == reported() == (100, 159)


def test_a_message_that_grows_between_two_reports_counts_once(home):
    path = save(home, transcript(prompt(), answer(1, usage(100, 9))))
    assert reported() == (100, 9)
    append(path, transcript(answer(1, usage(100, 159)), since=2))
    assert reported() == (100, 159)


def test_a_subagents_partial_counts_give_way_to_the_largest(home):
    parts = [answer(2, usage(50, output), isSidechain=True) for output in (2, 80, 2)]
    side = transcript(*parts, since=1)
    save(home, side, f"{SESSION}/subagents/workflows/agent-a1")
    _, killed = every_way(home, answer(1, usage(100, 10)))
    assert killed.total == reported() == (150, 90)
    assert killed.only.main_tokens.total_tokens == 110
    assert metered(side).total == (50, 80)


@pytest.mark.parametrize("copy", [{}, {"requestId": "req_other"}], ids=["none", "another"])
def test_a_copy_counts_once_whatever_its_request_id(home, copy):
    counts = usage(100, 10)
    fork = transcript(answer(1, counts, sessionId="fork", **copy), since=1)
    save(home, fork, "fork")
    fed, killed = every_way(home, answer(1, counts, requestId="req_1"), answer(1, counts, **copy))
    assert fed.total == killed.total == reported() == (100, 10)
    assert metered(transcript(answer(1, counts, requestId="req_1")), fork).total == (100, 10)


@pytest.mark.parametrize("name", ["msg_1", "msg_" + "0" * 24], ids=["short", "long"])
@pytest.mark.parametrize("has_request_ids", [False, True])
def test_requests_all_count_where_a_gateway_gives_them_one_id(home, name, has_request_ids):
    answers = [
        answer(name, usage(size, 10), **{"requestId": f"req_{size}"} if has_request_ids else {})
        for size in (100, 100, 200, 300, 300)
    ]
    fed, killed = every_way(home, *answers)
    assert fed.total == killed.total == reported() == (600, 30)


def test_a_message_whose_input_grows_before_it_stops_is_one_request(home):
    started = answer(1, usage(100, 1))
    started["message"]["stop_reason"] = None
    fed, killed = every_way(home, started, answer(1, usage(900, 40)))
    assert fed.total == killed.total == reported() == (900, 40)


def test_a_compaction_iteration_is_added_to_its_message(home):
    iterations = [usage(180000, 3500, type="compaction"), usage(23000, 1000, type="message")]
    fed, killed = every_way(home, *[answer(1, usage(23000, 1000, iterations=iterations))] * 2)
    assert fed.total == killed.total == reported() == (203000, 4500)


def test_an_advisor_is_priced_as_its_own_model(home):
    advice = usage(100_000, 0, type="advisor_message", model="claude-haiku-4-5")
    for result in every_way(home, answer(1, usage(100_000, 0, iterations=[advice]))):
        rows = {row.model: row.cost.total_usd for row in result.summary.by_model}
        assert rows == {OPUS: Decimal("0.5"), "claude-haiku-4-5": Decimal("0.1")}
    assert reported_usd() == Decimal("0.6")


def test_a_synthetic_message_is_no_request(home):
    notice = answer(2, usage(0, 0), model="<synthetic>")
    for result in every_way(home, answer(1, usage(100_000, 0)), notice):
        assert [row.model for row in result.summary.by_model] == [OPUS]
    assert reported_usd() == Decimal("0.5")


HOUR = {
    "cache_creation_input_tokens": 344139,
    "cache_creation": {"ephemeral_1h_input_tokens": 344139},
}


@pytest.mark.parametrize(
    ("counts", "usd"),
    [
        (usage(0, 0, **HOUR), "3.44139"),
        (usage(100_000, 0, inference_geo="us"), "0.55"),
        (usage(100_000, 0, inference_geo="us", speed="fast"), "1.1"),
        (usage(100_000, 0, server_tool_use={"web_search_requests": 3}), "0.53"),
    ],
    ids=["one-hour writes", "region", "region and speed", "web searches"],
)
def test_a_request_is_priced_as_it_ran(home, counts, usd):
    content = transcript(prompt(), answer(1, counts))
    save(home, content)
    assert metered(content).usd == reported_usd() == Decimal(usd)


def test_transcripts_are_also_found_below_dot_config(home):
    save(home, transcript(prompt(), answer(1, usage(100, 10))), folder=".config/claude")
    killed = with_records(lines(init(), streamed(1, usage(100, 1))))
    assert killed.total == reported() == (100, 10)
