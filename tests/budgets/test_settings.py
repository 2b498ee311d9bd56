import json
from decimal import Decimal

import pytest

from tests.budgets.acme import turn


@pytest.mark.parametrize(
    ("option", "typed", "amount"),
    [
        ("--max-tokens", "200k", "200000"),
        ("--max-tokens", "1.5M", "1500000"),
        ("--max-tokens", "1.5m", "1500000"),
        ("--max-tokens", "1_000_000", "1000000"),
        ("--max-tokens", "1,000,000", "1000000"),
        ("--max-output-tokens", " 20 K ", "20000"),
        ("--max-turns", "0", "0"),
        ("--max-usd", "$2.50", "2.5"),
        ("--max-usd", "2.50 USD", "2.5"),
        ("--max-usd", "$1,000.50", "1000.5"),
        ("--max-usd", "0.005", "0.005"),
    ],
)
def test_amounts_are_read_as_people_type_them(call, option, typed, amount):
    ran = call("check", "--budget", "pool", option, typed, "--format", "json")
    assert ran.json["budget"]["limits"][0]["max"] == Decimal(amount)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--max-usd", "2,50"), "--max-usd: '2,50' is ambiguous"),
        (("--max-usd", "1,500"), "ambiguous"),
        (("--max-usd", ".50"), "quote the $"),
        (("--max-usd", ""), "not an amount"),
        (("--max-usd", "nan"), "not an amount"),
        (("--max-tokens", "1.500"), "ambiguous"),
        (("--max-tokens", "1,5M"), "ambiguous"),
        (("--max-tokens", "-5"), "not an amount"),
        (("--max-tokens", "$5"), "not an amount"),
        (("--max-tokens", "9e99"), "too large"),
        (("--max-turns", "1.5"), "not a whole number"),
        (("--max-turns", "1", "--warn-at", "0.8"), "write 80%"),
        (("--max-turns", "1", "--warn-at", "120"), "up to 100"),
        (("--warn-at", "80"), "needs a limit"),
        (("--max-weighted", "5"), "go together"),
        (("--weights", "output=5"), "go together"),
        (("--max-weighted", "5", "--weights", "input=1"), "uncached_input, cache_read"),
        (("--max-weighted", "5", "--weights", "output=-1"), "not an amount"),
        (("--per", "day"), "needs --budget"),
        (("--budget", "pool", "--per", "year"), "invalid choice"),
        (("--budget", " "), "printable characters"),
        (("--budget", "pool", "--no-state"), "cannot go with --no-state"),
        (("--max-token", "5"), "unrecognized option"),
    ],
)
def test_a_wrong_limit_gets_one_line_and_exit_2(meter, options, message):
    ran = meter(turn(), *options)
    assert (ran.code, ran.stdout, len(ran.stderr.splitlines())) == (2, b"", 1)
    assert message in ran.stderr


@pytest.mark.parametrize(
    "settings",
    [
        {"MAX_TOKENS": "1k"},
        {"MAX_OUTPUT_TOKENS": "99"},
        {"MAX_USD": "$0.01"},
        {"MAX_TURNS": "0"},
        {"MAX_WEIGHTED": "1499", "WEIGHTS": "output=5"},
    ],
)
def test_each_limit_can_be_set_in_the_environment(meter, monkeypatch, settings):
    for name, value in settings.items():
        monkeypatch.setenv(f"SHIMPIPE_{name}", value)
    assert meter(turn()).code == 3


def test_a_script_can_set_everything_once(meter, call, monkeypatch, tmp_path):
    settings = {
        "BUDGET": "nightly",
        "PER": "Month",
        "MAX_TOKENS": "2k",
        "WARN_AT": "50",
        "QUIET": "yes",
        "LABEL": "ticket=7",
        "STATE": tmp_path / "own.db",
        "SUMMARY": tmp_path / "summary.json",
    }
    for name, value in settings.items():
        monkeypatch.setenv(f"SHIMPIPE_{name}", str(value))
    warning = "shimpipe: warning: budget nightly (this month) is 55% used: 1,100 of 2,000 tokens\n"
    assert meter(turn()).stderr == warning
    assert json.loads(settings["SUMMARY"].read_text())["labels"] == {"ticket": "7"}
    assert settings["STATE"].exists()
    assert b"used 1,100 of 2,000 tokens; 900 left" in call("check").stdout


def test_the_command_line_outranks_the_environment(meter, monkeypatch, tmp_path):
    monkeypatch.setenv("SHIMPIPE_MAX_TOKENS", "1")
    monkeypatch.setenv("SHIMPIPE_ON_UNKNOWN", "warn")
    monkeypatch.setenv("SHIMPIPE_NO_STATE", "1")
    assert meter(turn(), "--max-tokens=2k", "--state", tmp_path / "own.db").code == 0
    assert (tmp_path / "own.db").exists()
    assert (meter(b"").code, meter(b"", "--on-unknown", "fail").code) == (0, 4)


@pytest.mark.parametrize(("name", "value"), [("MAX_TOKENS", ""), ("WARN_AT", "80")])
def test_a_setting_that_sets_no_limit_is_harmless(meter, monkeypatch, name, value):
    monkeypatch.setenv(f"SHIMPIPE_{name}", value)
    ran = meter(turn(), "--quiet")
    assert (ran.code, ran.stderr) == (0, "")


@pytest.mark.parametrize(
    ("name", "value"),
    [("MAX_USD", "2,50"), ("PER", "year"), ("PER", "day"), ("QUIET", "maybe"), ("SPEED", "warp")],
)
def test_a_wrong_setting_is_named_by_its_variable(meter, monkeypatch, name, value):
    monkeypatch.setenv(f"SHIMPIPE_{name}", value)
    ran = meter(turn())
    assert ran.code == 2
    assert ran.stderr.startswith(f"shimpipe: SHIMPIPE_{name}")


@pytest.mark.parametrize("name", ["SHIMPIPE_MAXUSD", "SHIMPIPE_MAX_DOLLARS", "shimpipe_max_usd"])
def test_a_mistyped_limit_in_the_environment_is_refused(call, monkeypatch, name):
    monkeypatch.setenv(name, "5")
    ran = call("check", "--budget", "pool")
    assert (ran.code, f"{name} is no limit" in ran.stderr) == (2, True)
