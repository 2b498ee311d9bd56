"""docs/budgets.md, run with fake agents. Each of their requests is 1,100 tokens and $0.02."""

import json
import re

import pytest

from shimpipe.display.verdicts import WHAT_WOULD_SETTLE
from tests import manual
from tests.budgets.acme import turn
from tests.driving import ROOT, annotations

PAGE = "docs/budgets.md"


def shell(stage, script, *flags, program="bash"):
    return stage.start(program, *flags, "-c", script).result()


def recipe(heading):
    return manual.block(PAGE, heading=heading).text


def saved_input_tokens(stage):
    saved = annotations((stage.folder / "events.jsonl").read_bytes())
    return [one["tokens"]["input_tokens"] for one in saved]


def test_the_breach_line_is_as_shown(meter):
    shown = manual.block(PAGE, "json").text.encode()
    assert meter(turn(), "--max-tokens", "1k").stdout.endswith(shown)


def test_every_reason_for_an_unproven_budget_is_listed():
    table = (ROOT / PAGE).read_text().partition("| Reason |")[2].partition("\n\n")[0]
    assert set(re.findall(r"^\| `(\w+)`", table, re.MULTILINE)) == set(WHAT_WOULD_SETTLE)


def test_check_prints_what_is_shown(stage):
    for command, output in manual.block(PAGE, "console").transcript():
        ran = shell(stage, command)
        assert (ran.code, ran.stdout.decode(), ran.stderr) == (0, output, "")


def test_the_resume_loop_has_one_total(stage):
    stage.plan(requests=50)
    stage.install("make", "[ -e tried ] || { touch tried; exit 1; }")
    ran = shell(stage, recipe("A resume loop with one total"), program="sh")
    assert (ran.code, saved_input_tokens(stage)) == (0, [50_000, 50_000])
    assert b"used $2.00 of $2.50" in ran.stdout


def test_the_resume_loop_ends_at_its_limit(stage):
    stage.plan(requests=50)
    stage.install("make", "exit 1")
    ran = shell(stage, recipe("A resume loop with one total"), program="sh")
    assert (ran.code, saved_input_tokens(stage)) == (3, [50_000] * 3)


@pytest.mark.parametrize(("requests", "code"), [(181, 0), (182, 3)])
def test_the_pipe_fails_when_over_and_keeps_the_whole_stream(stage, requests, code):
    stage.plan(requests=requests)
    ran = shell(stage, recipe("A pipe"))
    assert (ran.code, saved_input_tokens(stage)) == (code, [1000 * requests])


def test_the_pipe_fails_when_the_agent_prints_nothing(stage):
    stage.install("claude", "exit 0")
    assert shell(stage, recipe("A pipe")).code == 4


@pytest.mark.parametrize(("requests", "code"), [(181, 0), (182, 3)])
def test_an_agent_in_a_container_is_counted_and_priced_from_its_stream(stage, requests, code):
    stage.plan(requests=requests)
    stage.install("docker", 'shift 3; HOME="$PWD/container" exec "$@"')
    assert shell(stage, recipe("An agent in a container")).code == code
    (annotation,) = annotations((stage.folder / "events.jsonl").read_bytes())
    assert annotation["basis"] != "records"
    assert annotation["tokens"]["input_tokens"] == 1000 * requests
    assert annotation["cost"]["total_usd"] > 0


@pytest.mark.parametrize(("requests", "code", "usd"), [(125, 0, "2.5"), (126, 3, "2.52")])
def test_the_github_workflow_gates_its_step_and_hands_on_the_value(
    stage, monkeypatch, requests, code, usd
):
    stage.plan(requests=requests)
    stage.install("pipx", "exit 0")
    for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY"):
        monkeypatch.setenv(name, str(stage.folder / name))
    workflow = recipe("GitHub Actions")
    install, agent, last = re.findall(r"\brun: (.*)", workflow)
    assert [shell(stage, step, "-e").code for step in (install, agent)] == [0, code]
    outputs = dict(re.findall(r"(\w+)=(.*)", (stage.folder / "GITHUB_OUTPUT").read_text()))
    for name, output in re.findall(r"(\w+): \$\{\{ steps\.agent\.outputs\.(\w+) }}", workflow):
        monkeypatch.setenv(name, outputs[output])
    assert shell(stage, last, "-e").stdout.split()[-1] == usd.encode()


def test_gitlab_jobs_on_one_ledger_share_a_pool(stage, monkeypatch):
    stage.plan(requests=100)
    stage.install("pip", "exit 0")
    job = recipe("GitLab CI")
    for name, value in re.findall(r'(SHIMPIPE_\w+): "?([^"\n]*)', job):
        monkeypatch.setenv(name, value)
    script = "\n".join(re.findall(r"^ +- (.*)", job, re.MULTILINE))
    assert [shell(stage, script, "-eo", "pipefail").code for _ in range(2)] == [0, 3]
    assert json.loads((stage.folder / "usage.json").read_text())["budget"]["verdict"] == "over"
