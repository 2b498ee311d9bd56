import re
from decimal import Decimal

import pytest

from tests.budgets.acme import claude_turn, turn
from tests.codex_lines import codex_run

MARKUP = "a|b <img src=x> [c](//example.com) ![d] `e` *f* _g_ ~h~ @me #1 :smile: $i$ \\ &lt;"
COMMANDS = "x\n::add-mask::y\r::stop-commands::z ##[error]w %0A\x1b[2J\u2028\nverdict=within"


class Runner:
    def __init__(self, folder):
        self.summary_file, self.output_file = folder / "summary.md", folder / "output"

    @property
    def summary(self):
        return self.summary_file.read_text()

    @property
    def outputs(self):
        pairs = [line.split("=") for line in self.output_file.read_text().splitlines()]
        assert len(dict(pairs)) == len(pairs)
        return dict(pairs)


@pytest.fixture
def runner(home, tmp_path, monkeypatch):
    runner = Runner(tmp_path)
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(runner.summary_file))
    monkeypatch.setenv("GITHUB_OUTPUT", str(runner.output_file))
    return runner


def commands(ran):
    return [line for line in ran.stderr.splitlines() if line.lstrip().startswith("::")]


def test_a_table_and_outputs_are_added_to_what_the_step_already_wrote(meter, runner):
    runner.summary_file.write_text("earlier\n")
    runner.output_file.write_text("earlier=1\n")
    ran = meter(turn(cached=400), "--github", "--max-usd", "1")
    assert runner.outputs == {
        "earlier": "1",
        "tokens": "1100",
        "usd": "0.0164",
        "complete": "true",
        "verdict": "within",
    }
    assert runner.summary.startswith("earlier\n")
    assert "| Estimated API value |" in runner.summary
    assert "| acme/coder | standard | 600 | 400 | 0 | 100 | $0.0164 |" in runner.summary
    assert commands(ran) == []


def test_a_breach_is_an_error_annotation(meter, runner):
    ran = meter(turn(), "--github", "--max-tokens", "1k")
    assert commands(ran) == ["::error title=shimpipe::over budget: 1,100 of 1,000 tokens"]
    assert (ran.code, runner.outputs["verdict"]) == (3, "over")
    assert b"::" not in ran.stdout


@pytest.mark.parametrize(("on_unknown", "level"), [("fail", "::error"), ("warn", "::warning")])
def test_unknown_usage_gives_empty_outputs_and_not_zeros(meter, runner, on_unknown, level):
    ran = meter(codex_run(1000, 100), "--github", "--max-usd", "1", "--on-unknown", on_unknown)
    assert runner.outputs == {"tokens": "", "usd": "", "complete": "false", "verdict": "unproven"}
    assert [line.split()[0] for line in commands(ran)] == [level]


def test_an_unpriced_model_has_tokens_and_no_dollars(meter, runner):
    meter(turn(), "--github", model="nobody/knows")
    assert [runner.outputs[name] for name in ("tokens", "usd", "verdict")] == ["1100", "", "none"]
    assert "| unpriced |" in runner.summary


def test_check_publishes_the_pool(meter, call, runner):
    for _ in range(2):
        meter(turn(), "--budget", "nightly")
    assert call("check", "--budget", "nightly", "--max-usd", "0.03", "--github").code == 3
    assert (Decimal(runner.outputs["usd"]), runner.outputs["verdict"]) == (Decimal("0.04"), "over")


def test_a_run_that_is_refused_publishes_its_verdict(call, runner):
    ran = call("run", "--github", "--max-turns", "0", "--", "true")
    assert commands(ran) == ["::error title=shimpipe::budget is used up: 0 of 0 turns"]
    assert runner.outputs["verdict"] == "over"


def test_names_cannot_inject_markdown(meter, runner):
    names = ("--label", f"{MARKUP}={MARKUP}\n# big", "--budget", MARKUP, "--max-turns", "0")
    meter(claude_turn(model=f"{MARKUP}\n# big"), "--github", *names)
    unescaped = re.sub(r"\\.", "", runner.summary).replace("### shimpipe", "")
    assert not re.search(r"[<>\[\]`*_~@#!]|:smile|\$i", unescaped)
    assert [line.count("|") for line in unescaped.splitlines() if "|" in line] == [8, 8, 8]
    assert runner.summary.count("&amp;lt;") == runner.summary.count("img src=x") >= 4


def test_names_cannot_inject_workflow_commands(meter, runner):
    names = ("--label", f"key={COMMANDS}", "--budget", "%0A::error::x ##[group]")
    ran = meter(claude_turn(model=COMMANDS), "--github", *names, "--max-turns", "0")
    (annotation,) = commands(ran)
    assert annotation.startswith("::error title=shimpipe::over budget %250A")
    assert all(line.isprintable() and "##[" not in line for line in ran.stderr.split("\n"))
    assert runner.outputs["verdict"] == "over"


def test_nothing_is_written_without_the_option(meter, runner):
    ran = meter(turn(), "--max-tokens", "1k")
    assert not (commands(ran) or runner.summary_file.exists() or runner.output_file.exists())


def test_outside_github_it_says_what_is_missing_and_keeps_the_verdict(meter):
    ran = meter(turn(), "--github", "--max-tokens", "2k")
    assert ran.code == 0
    assert "GITHUB_OUTPUT is not set" in ran.stderr


def test_a_summary_that_cannot_be_written_does_not_hold_back_the_outputs(meter, runner, tmp_path):
    ran = meter(turn(), "--github", "--summary", tmp_path / "missing" / "summary.json")
    assert (ran.code, runner.outputs["tokens"]) == (1, "1100")
