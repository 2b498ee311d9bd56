import json
import shutil
import subprocess
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from shimpipe import session
from shimpipe.commands import check
from tests.budgets.acme import claude_turn, price_table, turn
from tests.codex_lines import codex_run
from tests.driving import COMMAND, GOLDEN

POOL = ("--budget", "nightly")


@pytest.fixture
def used(call):
    def tokens(*options):
        ran = call("check", *POOL, "--max-tokens", "1B", "--format", "json", *options)
        return ran.json["budget"]["limits"][0]["used"]

    return tokens


@pytest.fixture
def set_clock(monkeypatch):
    def to(text):
        moment = int(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()) * 10**6
        for module in (session, check):
            monkeypatch.setattr(module, "now", lambda: moment)

    return to


def test_a_pool_adds_up_runs_of_different_clis(meter, used):
    streams = (turn(), claude_turn(), turn())
    assert [meter(one, *POOL, "--max-usd", "0.05").code for one in streams] == [0, 0, 3]
    assert used() == 3300


def test_a_pool_holds_only_the_runs_of_its_name(meter, used):
    meter(turn(1, 1))
    meter(turn(10, 10), "--budget", "weekly")
    meter(turn(100, 100), *POOL)
    assert used() == 200


def test_a_stream_that_is_metered_again_is_in_the_pool_once(meter, used):
    stream = turn()
    assert [meter(stream, *POOL, "--max-tokens", "2k").code for _ in range(3)] == [0, 0, 0]
    assert used() == 1100


def test_a_resume_adds_its_increment_and_not_the_threads_total(meter, used):
    meter(codex_run(1000, 100), "--fresh")
    meter(codex_run(1500, 130), *POOL)
    assert used() == 530


def test_turns_add_up_in_a_pool(meter):
    assert [meter(turn(), *POOL, "--max-turns", "2").code for _ in range(3)] == [0, 0, 3]


def test_a_pool_of_all_five_clis_equals_their_bills(meter, call, home, monkeypatch):
    monkeypatch.delenv("SHIMPIPE_PRICES")
    bill = []
    for case in GOLDEN.glob("*/resume"):
        shutil.copytree(case / "home", home, dirs_exist_ok=True)
        for run in json.loads((case / "runs.json").read_text(), parse_float=Decimal):
            meter((case / run["stream"]).read_bytes(), *POOL, model=None)
            bill += run["bill"]
    ran = call("check", *POOL, "--max-tokens", "1B", "--max-usd", "100", "--format", "json")
    tokens, usd = (use["used"] for use in ran.json["budget"]["limits"])
    assert tokens == sum(one["input_tokens"] + one["output_tokens"] for one in bill)
    assert usd == sum(one["usd"] for one in bill)
    assert ran.code == 0


@pytest.mark.parametrize(
    ("per", "before", "first", "last", "after"),
    [
        ("day", "2027-03-09", "2027-03-10", "2027-03-10", "2027-03-11"),
        ("week", "2026-12-27", "2026-12-28", "2027-01-03", "2027-01-04"),  # Monday to Sunday
        ("month", "2028-01-31", "2028-02-01", "2028-02-29", "2028-03-01"),
        ("month", "2027-11-30", "2027-12-01", "2027-12-31", "2028-01-01"),
    ],
)
def test_a_period_runs_from_midnight_to_midnight_in_utc(
    meter, used, set_clock, per, before, first, last, after
):
    limit = (*POOL, "--per", per, "--max-tokens", "1000")
    set_clock(f"{before}T23:59:59")
    assert meter(turn(900, 0), *limit).code == 0
    set_clock(f"{first}T00:00:00")
    assert meter(turn(600, 0), *limit).code == 0
    set_clock(f"{last}T23:59:59")
    assert meter(turn(401, 0), *limit).code == 3
    assert used("--per", per) == 1001
    set_clock(f"{after}T00:00:00")
    assert (used("--per", per), used()) == (0, 1901)


def test_unknown_usage_leaves_a_pool_unproven_until_it_is_settled(meter, call):
    limit, doubtful = (*POOL, "--max-tokens", "5k"), codex_run(1000, 100)
    assert meter(doubtful, *limit).code == 4
    assert meter(turn(), *limit).code == 4
    ran = call("check", *limit)
    assert ran.code == 4
    assert b"used at least 1,100 of 5,000 tokens; at most 3,900 left" in ran.stdout
    assert "--fresh" in ran.stderr
    assert call("check", *limit, "--on-unknown", "warn").code == 0
    assert meter(doubtful, *limit, "--fresh").code == 0
    assert b"used 2,200 of 5,000 tokens; 2,800 left" in call("check", *limit).stdout


def test_records_that_turn_up_later_settle_a_pool(meter, call, home, used):
    case = GOLDEN / "codex" / "fresh"
    assert meter((case / "1.jsonl").read_bytes(), *POOL, "--max-tokens", "1M").code == 4
    shutil.copytree(case / "home", home, dirs_exist_ok=True)
    call("report")
    assert call("check", *POOL, "--max-tokens", "1M").code == 0
    assert used() == 12680 + 495 + 10703 + 728


def test_a_price_that_turns_up_later_settles_a_pool(meter, call, tmp_path):
    limit = (*POOL, "--max-usd", "0.02")
    assert meter(turn(), *limit, model="acme/next").code == 4
    table = price_table(tmp_path / "next.json", "acme-2", models=["acme/next"])
    ran = call("check", *limit, "--prices", table)
    assert ran.code == 0
    assert b"used $0.02 of $0.02; nothing left" in ran.stdout


def test_empty_input_does_not_pass_on_a_pool_with_room(meter):
    meter(turn(), *POOL)
    assert meter(b"", *POOL, "--max-tokens", "1M").code == 4


def test_the_gate_fails_when_the_ledger_cannot_be_used(meter, call, tmp_path):
    (broken := tmp_path / "ledger.db").write_text("not a database, and long enough to tell" * 9)
    options = (*POOL, "--state", broken, "--max-tokens")
    filtered, checked = meter(turn(), *options, "2k"), call("check", *options, "2k")
    assert (filtered.code, len(filtered.annotations)) == (4, 1)
    assert (checked.code, checked.stdout) == (4, b"")
    assert all("ledger cannot be reached" in ran.stderr for ran in (filtered, checked))
    assert meter(turn(), *options, "1k").code == 3


def test_check_prints_used_and_left_for_each_limit(meter, call):
    meter(turn(), *POOL)
    ran = call("check", *POOL, "--max-tokens", "2k", "--max-usd", "1")
    assert (ran.code, ran.stderr) == (0, "")
    assert ran.stdout.decode().splitlines()[:3] == [
        "budget nightly: within",
        "  used 1,100 of 2,000 tokens; 900 left",
        "  used $0.02 of $1.00; $0.98 left",
    ]


@pytest.mark.parametrize(("limit", "code", "left"), [(1101, 0, 1), (1100, 0, 0), (1099, 3, 0)])
def test_check_exits_as_the_filter_does(meter, call, limit, code, left):
    meter(turn(), *POOL)
    ran = call("check", *POOL, "--max-tokens", limit, "--format", "json")
    assert (ran.code, ran.json["budget"]["limits"][0]["left"]) == (code, left)


def test_check_does_not_let_a_slip_read_as_a_pass(meter, call):
    meter(turn(), *POOL)
    assert b"no usage for it" in call("check", "--budget", "nighty", "--max-turns", "1").stdout
    assert call("check", *POOL).stdout.startswith(b"budget nightly: no limit was given\n")
    unnamed = call("check", "--max-turns", "1")
    assert unnamed.code == 2
    assert "--budget NAME" in unnamed.stderr


def test_check_keeps_its_verdict_when_its_reader_leaves(meter):
    meter(turn(), *POOL)
    command = [*COMMAND, "check", *POOL, "--max-tokens", "1k"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.wait(60) == 3
