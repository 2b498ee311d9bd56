"""Totals become increments, across processes."""

import json
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from tests.codex_lines import THREAD, codex_run, lines, opening, thread_id, usage
from tests.driving import report_total, shimpipe

MODEL = ("--model", "gpt-5.4")


def inputs(ran):
    return [
        one["tokens"]["input_tokens"] if one["increment_known"] else None for one in ran.annotations
    ]


def piped(stream, *options):
    return inputs(shimpipe(*options, stdin=stream))


def test_a_resume_with_no_baseline_is_unknown_and_says_what_to_do():
    ran = shimpipe(*MODEL, stdin=codex_run(100_000, 10_000))
    (annotation,) = ran.annotations
    assert (ran.code, annotation["increment_known"], annotation["cost"]) == (0, False, None)
    assert {name: count for name, count in annotation["tokens"].items() if count} == {"turns": 1}
    assert (annotation["notes"], annotation["by_model"]) == (["no_baseline"], [])
    assert annotation["thread_total"]["tokens"]["input_tokens"] == 100_000
    assert annotation["thread_total"]["cost"]["total_usd"] == Decimal("0.25") + Decimal("0.15")
    assert "--fresh" in ran.stderr and "110,000 tokens ($0.4000)" in ran.stderr


def test_an_unknown_total_is_the_next_baseline():
    assert [piped(codex_run(total)) for total in (1000, 1700)] == [[None], [700]]


def test_fresh_does_not_overrule_a_baseline():
    assert [piped(codex_run(total), "--fresh") for total in (1000, 1700)] == [[1000], [700]]


def test_no_state_neither_reads_nor_writes_the_ledger(home):
    assert piped(codex_run(1000) + codex_run(1700), "--fresh", "--no-state") == [1000, 700]
    assert list(home.iterdir()) == []
    piped(codex_run(1000), "--fresh")
    assert piped(codex_run(1700), "--no-state") == [None]


def test_a_hand_written_thread_id_starts_from_zero_unless_resumed():
    assert piped(codex_run(1000, thread="t-1")) == [1000]
    assert piped(codex_run(1000, thread="t-2"), "--resumed") == [None]


def test_interleaved_threads_keep_their_own_baselines():
    turns = [(1, 100), (2, 5000), (1, 350), (2, 5001), (1, 400)]
    stream = b"".join(codex_run(total, thread=thread_id(number)) for number, total in turns)
    assert piped(stream, "--fresh") == [100, 5000, 250, 1, 50]


def test_a_replay_shows_its_increment_again_and_counts_once():
    runs = [codex_run(1000), codex_run(1700), codex_run(1000), codex_run(1700)]
    assert [piped(run, "--fresh") for run in runs] == [[1000], [700], [1000], [700]]
    assert report_total()["tokens"]["input_tokens"] == 1700


def test_a_repeat_within_one_input_is_a_duplicate():
    ran = shimpipe("--fresh", stdin=codex_run(1000) * 2)
    assert inputs(ran) == [1000, 0]
    assert ran.annotations[1]["notes"] == ["duplicate"]
    assert ran.annotations[1]["tokens"]["turns"] == 0


def test_a_replay_with_more_evidence_improves_the_ledger():
    piped(codex_run(100_000))
    assert piped(codex_run(100_000), "--fresh", *MODEL) == [100_000]
    total = report_total()
    assert (total["complete"], total["cost"]["total_usd"]) == (True, Decimal("0.25"))


def test_a_total_that_fell_is_unknown_and_the_new_baseline():
    ran = shimpipe("--fresh", stdin=codex_run(1000) + codex_run(300) + codex_run(450))
    assert inputs(ran) == [1000, None, 150]
    assert ran.annotations[1]["notes"] == ["counter_reset"]


def test_a_total_after_a_context_overflow_is_unknown_even_if_it_grew():
    error = {"message": "Codex ran out of room in the model's context window."}
    overflow = opening() + lines({"type": "turn.failed", "error": error})
    runs = [codex_run(1000), overflow, codex_run(4000), codex_run(4500)]
    assert [piped(run, "--fresh") for run in runs] == [[1000], [None], [None], [500]]


def test_the_next_total_takes_in_a_failed_turn():
    failed = opening() + lines({"type": "turn.failed", "error": {"message": "500"}})
    assert piped(codex_run(1000) + failed + codex_run(4000), "--fresh") == [1000, None, 3000]


def test_counts_are_subtracted_before_they_are_clamped():
    stream = codex_run(1000, cached=1200) + codex_run(2000, cached=1500)
    first, second = shimpipe("--fresh", stdin=stream).annotations
    assert (first["tokens"]["cache_read_input_tokens"], first["notes"]) == (1000, ["clamped"])
    assert (second["tokens"]["cache_read_input_tokens"], second["notes"]) == (300, [])


def test_parallel_processes_count_each_thread_once():
    runs = [codex_run(100 * n, thread=thread_id(n)) for n in (1, 2, 3)] * 2
    with ThreadPoolExecutor(len(runs)) as pool:
        seen = list(pool.map(lambda run: piped(run, "--fresh"), runs))
    assert seen == [[100], [200], [300]] * 2
    assert report_total()["tokens"]["input_tokens"] == 600


@pytest.mark.parametrize(
    ("options", "model"), [((), None), (("--model", "gpt-5.4-x"), "gpt-5.4-x")]
)
def test_a_model_that_is_unnamed_or_unknown_is_unpriced(options, model):
    ran = shimpipe("--fresh", *options, stdin=codex_run(1000))
    (annotation,) = ran.annotations
    assert (annotation["cost"], annotation["cost_source"]) == (None, "unknown_model")
    assert [row["model"] for row in annotation["by_model"]] == [model]
    assert "unpriced" in ran.stderr and "$" not in ran.stderr


def test_a_turn_that_may_hold_a_long_request_has_two_prices():
    (annotation,) = shimpipe("--fresh", *MODEL, stdin=codex_run(400_000)).annotations
    assert (annotation["cost"]["total_usd"], annotation["cost"]["at_most_usd"]) == (1, 2)
    assert annotation["notes"] == ["context_tier_unknown"]


def test_an_input_that_ends_inside_a_turn_gets_a_line_of_ours():
    ran = shimpipe("--fresh", stdin=opening())
    own = json.loads(ran.stdout.removeprefix(opening()))
    assert (own["type"], own["shimpipe"]["thread_id"]) == ("shimpipe.usage", THREAD)
    assert (own["shimpipe"]["increment_known"], own["shimpipe"]["notes"]) == (False, ["unfinished"])


def test_a_usage_event_that_cannot_be_read_is_unknown():
    stream = opening() + lines({"type": "turn.completed", "usage": usage("many")})
    ran = shimpipe("--fresh", stdin=stream + codex_run(500))
    assert inputs(ran) == [None, 500]
    assert ran.annotations[0]["notes"] == ["unreadable"]
