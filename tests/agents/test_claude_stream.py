from decimal import Decimal

import pytest

from tests.agents.claude_lines import OPUS, SESSION, assistant, init, result, total, usage
from tests.agents.metering import metered
from tests.codex_lines import lines


def test_two_results_of_one_process_each_count_their_own_part():
    stream = lines(init(), result(total(100, 20)), result(total(250, 45), usage(150, 25)))
    assert metered(stream).each == [(100, 20), (150, 25)]


@pytest.mark.parametrize("in_one_input", [False, True])
@pytest.mark.parametrize(
    ("version", "main", "expected"),
    [
        ("2.1.221", usage(250, 45), (250, 45)),
        ("2.1.276", usage(250, 45), (250, 45)),
        ("2.1.277", usage(150, 25), (150, 25)),
    ],
)
def test_totals_carry_over_a_resume_from_2_1_277_on(home, in_one_input, version, main, expected):
    first = lines(init(version), result(total(100, 20)))
    second = lines(init(version), result(total(250, 45), main))
    inputs = [first + second] if in_one_input else [first, second]
    each = [one for part in inputs for one in metered(part, state=home / "ledger.db").each]
    assert each == [(100, 20), expected]


def test_an_old_release_is_not_subtracted_though_its_total_exceeds_the_main_conversation(home):
    metered(lines(init("2.1.221"), result(total(100, 20))), state=home / "ledger.db")
    resumed = lines(init("2.1.221"), result(total(250, 45), usage(90, 10)))
    assert metered(resumed, state=home / "ledger.db").each == [(250, 45)]


def test_a_resume_without_a_baseline_is_unknown():
    annotation = metered(lines(init(), result(total(250, 45), usage(150, 25)))).only
    assert not annotation.increment_known
    assert annotation.thread_total.tokens.total_tokens == 295


@pytest.mark.parametrize("after", [(30, 5), (300, 50)], ids=["lower", "higher"])
@pytest.mark.parametrize("session", [SESSION, "another"], ids=["same id", "new id"])
def test_totals_that_were_cleared_are_never_subtracted(session, after):
    before = lines(init(), result(total(100, 20), result_index=0))
    cleared = lines(init(session=session), result(total(*after), session=session, result_index=1))
    assert metered(before, cleared).each in ([(100, 20), after], [(100, 20), "unknown"])


def test_a_crash_that_prints_zeros_is_not_free():
    crash = result(total(0, 0), is_error=True)
    assert metered(lines(init(), crash)).each == ["unknown"]
    seen = metered(lines(init(), assistant(1, usage(100, 1)), crash))
    assert seen.each == [("at least", 100, 1)]


def test_a_failed_run_that_says_success_still_counts():
    assert metered(lines(init(), result(total(100, 20), is_error=True))).each == [(100, 20)]


def test_synthetic_is_no_model():
    event = result(total(100, 20))
    event["modelUsage"]["<synthetic>"] = total(0, 0)
    stream = lines(init(), assistant(1, usage(0, 0), model="<synthetic>"), event)
    assert [(row.model, row.primary) for row in metered(stream).only.by_model] == [(OPUS, True)]


def test_a_nameless_model_is_the_unpriced_row_unknown():
    annotation = metered(lines(result(total(100, 20), model=""))).only
    assert [row.model for row in annotation.by_model] == ["unknown"]
    assert (annotation.cost, annotation.cost_source) == (None, "unknown_model")


def test_one_hour_cache_writes_have_their_own_rate():
    hour = {"ephemeral_1h_input_tokens": 344139}
    main = usage(0, 0, cache_creation_input_tokens=344139, cache_creation=hour)
    event = result(total(0, 0, cacheCreationInputTokens=344139), main)
    assert metered(lines(init(), event)).usd == Decimal("3.44139")


def test_a_compaction_iteration_is_added_to_the_message():
    iterations = [usage(180000, 3500, type="compaction"), usage(23000, 1000, type="message")]
    main = usage(23000, 1000, iterations=iterations)
    bare = {"type": "result", "session_id": SESSION, "usage": main}
    for ending in (bare, result(total(203000, 4500), main)):
        assert metered(lines(init(), assistant(1, main), ending)).each == [(203000, 4500)]


def test_the_clis_own_dollars_are_shown_beside_ours_and_never_used():
    annotation = metered(lines(init(), result(total(100_000, 0, costUSD=0.835)))).only
    assert (annotation.cost.total_usd, annotation.cost_source) == (Decimal("0.5"), "price_table")
    assert annotation.reported_usd == Decimal("0.835")


@pytest.mark.parametrize(
    ("basis", "source", "usd"),
    [("list", "provider_reported", Decimal("0.25")), ("unknown", "unknown_model", None)],
)
def test_the_clis_dollars_price_a_new_model_only_where_it_vouches_for_them(basis, source, usd):
    event = result(total(100, 20, costUSD=0.25, costBasis=basis), model="claude-next")
    meter = metered(lines(event))
    assert (meter.only.cost_source, meter.usd) == (source, usd)


@pytest.mark.parametrize("usd", [float("nan"), float("inf"), -1, 1e30, "n/a", None, 0])
def test_impossible_dollars_lose_no_counts_and_price_nothing(usd):
    totals = total(100, 20, costUSD=usd, costBasis="list")
    meter = metered(lines(result(totals, model="claude-next", total_cost_usd=usd)))
    assert meter.each == [(100, 20)]
    assert (meter.only.cost, meter.only.reported_usd) == (None, None)


@pytest.mark.parametrize(("more", "usd"), [({"canonicalModel": OPUS}, Decimal("0.5")), ({}, None)])
def test_a_bedrock_arn_is_priced_only_by_its_canonical_model(more, usd):
    arn = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/abc123"
    assert metered(lines(result(total(100_000, 0, **more), model=arn))).usd == usd


@pytest.mark.parametrize(
    ("more", "usd"),
    [
        ({}, "0.5"),
        ({"inference_geo": "us"}, "0.55"),
        ({"speed": "fast"}, "1"),
        ({"inference_geo": "us", "speed": "fast"}, "1.1"),
    ],
)
def test_region_and_speed_multiply_and_stack(more, usd):
    event = result(total(100_000, 0), usage(100_000, 0, **more))
    assert metered(lines(init(), event)).usd == Decimal(usd)


def test_web_searches_are_priced_for_each_request():
    cost = metered(lines(init(), result(total(100_000, 0, webSearchRequests=3)))).only.cost
    assert (cost.web_search_usd, cost.total_usd) == (Decimal("0.03"), Decimal("0.53"))
