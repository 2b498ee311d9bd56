from decimal import Decimal

import pytest

from tests.agents.clock import milliseconds
from tests.agents.metering import metered, reported, with_records
from tests.agents.recordings import Recording
from tests.codex_lines import THREAD, codex_run, lines, opening, thread_id, usage
from tests.driving import shimpipe

COMPLETED = lines({"type": "turn.completed", "usage": usage(100, 10)})


def test_three_processes_of_one_thread_each_count_their_own_part():
    runs = [
        shimpipe(*options, stdin=codex_run(total))
        for options, total in ((["--fresh"], 16504), ([], 85681), ([], 103779))
    ]
    counted = [one["tokens"]["input_tokens"] for run in runs for one in run.annotations]
    assert counted == [16504, 69177, 18098]
    assert reported() == (103779, 0)


def test_a_turn_of_many_small_requests_is_priced_at_the_short_context_rates():
    stream = codex_run(935040, 11150, cached=875306, written=57610)
    cost = metered(stream, fresh=True, model="gpt-5.6-terra").only.cost
    assert cost.total_usd == Decimal("0.4571342")
    assert cost.at_most_usd > cost.total_usd


def test_an_ephemeral_run_is_metered_from_its_stream_beside_other_threads_records(home):
    Recording("codex/resume").install(home)
    annotation = with_records(codex_run(100, 10), fresh=True).only
    assert (annotation.basis, annotation.tokens.total_tokens) == ("stream", 110)


def test_a_turn_that_prints_zeros_is_unknown_and_keeps_the_baseline():
    result = metered(codex_run(100, 10), codex_run(0), codex_run(250, 30), fresh=True)
    assert result.each == [(100, 10), "unknown", (150, 20)]


def test_a_retry_notice_does_not_end_the_turn():
    notice = lines({"type": "error", "message": "Reconnecting... 1/5"})
    assert metered(opening(), notice, COMPLETED, fresh=True).each == [(100, 10)]


@pytest.mark.parametrize("annotate_all", [False, True])
def test_a_web_search_item_keeps_both_its_ids(annotate_all):
    item = b'{"type":"item.completed","item":{"id":"item_1","type":"web_search","id":"ws_1"}'
    result = metered(opening(), item + b"}\n", COMPLETED, fresh=True, annotate_all=annotate_all)
    assert item in result.output
    assert result.each == [(100, 10)]


def test_a_turn_with_subagents_is_a_lower_bound_without_their_records():
    item = {"type": "collab_tool_call", "receiver_thread_ids": [thread_id(2)]}
    stream = opening() + lines({"type": "item.completed", "item": item}) + COMPLETED
    assert metered(stream, fresh=True).each == [("at least", 100, 10)]


def test_a_subagent_call_that_cannot_be_read_still_makes_the_turn_a_lower_bound():
    item = {"type": "collab_tool_call", "receiver_thread_ids": None}
    stream = opening() + lines({"type": "item.completed", "item": item}) + COMPLETED
    assert metered(stream, fresh=True).each == [("at least", 100, 10)]


def test_counts_that_contradict_each_other_are_clamped_and_noted():
    annotation = metered(codex_run(100, 10, cached=150, reasoning=20), fresh=True).only
    tokens = annotation.tokens
    assert "clamped" in annotation.notes
    assert tokens.cache_read_input_tokens <= tokens.input_tokens
    assert tokens.reasoning_output_tokens <= tokens.output_tokens


def notification(method, **params):
    event = {"method": method, "params": {"threadId": THREAD, **params}}
    return lines({**event, "emittedAtMs": milliseconds(0)})


def served(*events):
    reply = lines({"id": 1, "result": {"thread": {"id": THREAD}, "model": "gpt-6.2-sol"}})
    started, completed = (
        notification(f"turn/{word}", turn={"id": "t"}) for word in ("started", "completed")
    )
    return reply + started + b"".join(events) + completed


def updated(total, last):
    pair = {"total": {"inputTokens": total}, "last": {"inputTokens": last}}
    return notification("thread/tokenUsage/updated", turnId="t", tokenUsage=pair)


@pytest.mark.parametrize(
    ("pairs", "expected"),
    [
        ([(1000, 1000), (200, 200), (500, 300)], 1500),
        ([(1000, 1000), (1100, 100), (1090, 90), (1200, 100)], 1200),
        ([(1100, 1100), (1100, 1100), (1440, 340)], 1440),
        ([(1020000, 20000), (1050000, 30000)], 50000),
    ],
)
def test_the_app_server_has_the_rollouts_rules_for_totals(pairs, expected):
    assert metered(served(*(updated(*pair) for pair in pairs))).total == (expected, 0)


def test_the_app_server_follows_a_reroute_to_another_model():
    rerouted = notification("model/rerouted", toModel="gpt-5.5")
    result = metered(served(updated(100, 100), rerouted, updated(300, 200)))
    assert [one.by_model[0].model for one in result.annotations] == ["gpt-6.2-sol", "gpt-5.5"]


def test_the_total_after_an_unreadable_one_does_not_hide_the_loss():
    result = metered(served(updated(100, 100), updated("?", 50), updated(350, 200)))
    assert result.each == [(100, 0), "unknown", (200, 0)]
