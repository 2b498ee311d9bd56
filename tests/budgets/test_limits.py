import json
import shutil
import subprocess
from decimal import Decimal

import pytest

from tests.budgets.acme import claude_turn, turn
from tests.codex_lines import codex_run, lines, opening
from tests.driving import COMMAND, GOLDEN, events

WEIGHTS = ("--weights", "cache_read=0.1,output=5,reasoning=2")


def breaches(ran):
    return [event["budget"] for event in events(ran.stdout) if event["type"] == "shimpipe.budget"]


@pytest.mark.parametrize(
    ("option", "used", "just_below", "more"),
    [
        ("--max-tokens", "2200", "2199", ()),
        ("--max-output-tokens", "200", "199", ()),
        # Each turn: 600 uncached at $10, 400 cached at $1 and 100 output at $100 per million.
        ("--max-usd", "0.0328", "0.03279999", ()),
        ("--max-usd", "0.0656", "0.0655", ("--speed", "fast")),
        ("--max-turns", "2", "1", ()),
        # Each turn: 600 + 400 * 0.1 + 70 * 5 + 30 * 2.
        ("--max-weighted", "2100", "2099.5", WEIGHTS),
    ],
)
def test_exactly_a_limit_is_within_it_and_any_more_is_over(meter, option, used, just_below, more):
    stream = turn(cached=400, reasoning=30) + turn(cached=400, reasoning=30)
    within, over = (meter(stream, option, limit, *more) for limit in (used, just_below))
    assert (within.code, breaches(within)) == (0, [])
    assert "within budget" in within.stderr
    assert over.code == 3
    assert [use["used"] for use in breaches(over)[0]["limits"]] == [Decimal(used)]


def test_each_of_the_six_classes_has_its_own_weight(meter):
    stream = claude_turn(
        input_tokens=1,
        cache_read_input_tokens=2,
        cache_creation_input_tokens=3 + 4,
        cache_creation={"ephemeral_5m_input_tokens": 3, "ephemeral_1h_input_tokens": 4},
        output_tokens=5 + 6,
        output_tokens_details={"thinking_tokens": 6},
    )
    stream = stream.replace(
        b'"outputTokens"',
        b'"cacheCreationEphemeral1hInputTokens":4,"thinkingTokens":6,"outputTokens"',
    )
    ran = meter(stream, "--max-weighted", "1", "--weights", "100000,10000,1000,100,10,1")
    assert breaches(ran)[0]["limits"][0]["used"] == 123456


@pytest.mark.parametrize("cli", ["codex", "claude", "opencode", "copilot"])
def test_limits_count_subagents(meter, home, cli):
    case = GOLDEN / cli / "subagent"
    shutil.copytree(case / "home", home, dirs_exist_ok=True)
    run = json.loads((case / "runs.json").read_text())[0]
    billed = sum(one["input_tokens"] + one["output_tokens"] for one in run["bill"])
    stream = (case / run["stream"]).read_bytes()
    codes = [meter(stream, "--max-tokens", most, model=None).code for most in (billed, billed - 1)]
    assert codes == [0, 3]


def test_a_breach_is_reported_once_after_its_event_and_the_rest_passes_through(meter):
    ran = meter(turn() + turn() + turn() + b"goodbye\n", "--max-tokens", "2k")
    kinds = [event["type"] for event in events(ran.stdout)]
    assert kinds[5:8] == ["turn.completed", "shimpipe.budget", "thread.started"]
    assert breaches(ran) == [
        {
            "verdict": "over",
            "name": None,
            "per": None,
            "limits": [{"limit": "tokens", "max": 2000, "used": 2200, "left": 0}],
            "reasons": [],
        }
    ]
    assert (ran.code, len(ran.annotations)) == (3, 3)
    assert ran.stdout.endswith(b"goodbye\n")
    assert "over budget: 2,200 of 2,000 tokens" in ran.stderr.splitlines()[0]
    assert "over budget: 3,300 of 2,000 tokens" in ran.stderr.splitlines()[-1]


def test_only_the_limits_that_are_crossed_are_called_over(meter):
    ran = meter(turn(), "--max-tokens", "1k", "--max-turns", "1", "--max-usd", "5", "--quiet")
    assert ran.stderr == "shimpipe: over budget: 1,100 of 1,000 tokens\n"


def test_a_breach_by_less_than_a_cent_does_not_read_as_equal(meter):
    ran = meter(turn(300, 25_000), "--max-usd", "2.50")
    assert "over budget: $2.503 of $2.50" in ran.stderr


def test_a_gate_that_is_run_twice_gives_the_same_verdict(meter):
    stream = turn()
    assert [meter(stream, "--max-tokens", "1k").code for _ in range(2)] == [3, 3]


def test_the_warning_comes_once_when_its_share_is_reached(meter):
    stream = turn() + turn() + turn()
    ran = meter(stream, "--max-tokens", "4400", "--warn-at", "50", "--quiet")
    assert ran.stderr == "shimpipe: warning: budget is 50% used: 2,200 of 4,400 tokens\n"
    assert ran.code == 0
    assert meter(stream, "--max-tokens", "4400", "--warn-at", "76%", "--quiet").stderr == ""


KILLED_CLAUDE = lines(
    {
        "type": "assistant",
        "message": {"id": "m", "model": "acme/coder", "usage": {"input_tokens": 9}},
        "session_id": "s",
    }
)
DOUBTS = {
    "empty": (b"", (), "no_usage", "check that the agent ran"),
    "plain text": (b"Error: not logged in\n", (), "no_usage", "JSON flag"),
    "no baseline": (codex_run(1000, 100), (), "unknown_usage", "--fresh"),
    "unfinished": (opening(), (), "unknown_usage", "records"),
    "lower bound": (KILLED_CLAUDE, (), "incomplete_usage", "records"),
    "unpriced model": (turn(), ("--model", "nobody/knows"), "unpriced_model", "--prices"),
    "unpriced tier": (turn(), ("--speed", "flex"), "unpriced_rate", "--prices"),
    # $2 if it was many short requests, $4 if it was one long one.
    "limit inside the range": (turn(200_000, 0), (), "price_range", "records"),
}


@pytest.mark.parametrize(("stream", "more", "reason", "advice"), DOUBTS.values(), ids=DOUBTS)
def test_an_unproven_budget_exits_4_and_says_what_would_settle_it(
    meter, tmp_path, stream, more, reason, advice
):
    options = ("--max-usd", "3", "--no-state", "--quiet", "--summary", tmp_path / "summary", *more)
    failed, warned = meter(stream, *options), meter(stream, *options, "--on-unknown", "warn")
    assert (failed.code, warned.code) == (4, 0)
    assert advice in failed.stderr.partition("budget is not proven: ")[2]
    assert warned.stderr == failed.stderr
    verdict = json.loads((tmp_path / "summary").read_text())["budget"]
    assert (verdict["verdict"], verdict["reasons"]) == ("unproven", [reason])


@pytest.mark.parametrize(("limit", "code"), [("1.99", 3), ("2", 4), ("3.99", 4), ("4", 0)])
def test_a_range_of_prices_proves_only_the_limits_outside_it(meter, limit, code):
    assert meter(turn(200_000, 0), "--max-usd", limit).code == code


def test_a_limit_needs_only_the_facts_that_it_is_about(meter):
    assert meter(turn(), "--max-tokens", "2k", model=None).code == 0
    assert meter(codex_run(1000, 100), "--max-turns", "1").code == 0
    assert meter(b"", "--max-turns", "1").code == 4


def test_unknown_usage_is_no_failure_without_a_budget(meter):
    assert [meter(stream).code for stream in (b"", codex_run(1000, 100))] == [0, 0]


@pytest.mark.parametrize("on_unknown", ["fail", "warn"])
def test_a_breach_outranks_unknown_usage(meter, on_unknown):
    ran = meter(codex_run(1000, 100) + turn(), "--max-tokens", "1k", "--on-unknown", on_unknown)
    assert ran.code == 3


@pytest.mark.parametrize(("stream", "code"), [(turn(), 3), (turn(10, 1), 1), (b"", 1)])
def test_a_failure_of_shimpipe_ranks_between_a_breach_and_a_doubt(meter, tmp_path, stream, code):
    ran = meter(stream, "--max-tokens", "1k", "--summary", tmp_path / "missing" / "summary.json")
    assert ran.code == code
    assert "cannot write" in ran.stderr


def test_input_that_was_not_read_to_its_end_does_not_pass():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "--max-tokens", "2k"], **pipes) as process:
        process.stdout.close()
        process.stdin.write(turn())
        process.stdin.flush()
        assert process.wait(60) == 4
        assert b"stopped reading before the input ended" in process.stderr.read()


def test_a_clis_own_dollars_hold_a_limit_though_nothing_names_the_model(meter):
    stream = (GOLDEN / "opencode/resume/1.jsonl").read_bytes()
    reported = sum(event["part"].get("cost", 0) for event in events(stream))
    ran = meter(stream, "--max-usd", "0.001", model=None)
    assert ran.code == 3
    assert f"estimated API value ${reported:.4f}\n" in ran.stderr
