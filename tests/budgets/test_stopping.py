"""A breach under `shimpipe run`. The agents hang in their turn, so only a signal can end them."""

import sys

import pytest

from tests.budgets.stage import CLAUDE, CODEX, PIPED, wait_for
from tests.driving import events, report_total

POOL = ("--budget", "nightly", "--max-tokens")
FAILING = """
import os, sys
from shimpipe import cli, meter

def poll(self):
    if "waiting" in open(os.environ["AGENT_LOG"]).read():
        raise RuntimeError("boom")
    return self.usage

meter.Meter.poll = poll
cli.console()
"""


@pytest.mark.parametrize("command", [CODEX, CLAUDE])
@pytest.mark.parametrize(
    "limit", [("--max-tokens", "3k"), ("--max-output-tokens", "299"), ("--max-usd", "0.05")]
)
def test_the_agent_is_interrupted_during_its_turn_and_its_usage_recorded(stage, command, limit):
    stage.plan(requests=3, hangs=True)
    ran = stage.run(*limit, command=command)
    assert (ran.code, stage.pids("SIGINT")) == (3, stage.pids("started"))
    assert [event["type"] for event in events(ran.stdout)].count("shimpipe.budget") == 1
    assert sum(one["tokens"]["output_tokens"] for one in ran.annotations) == 300
    assert report_total("--no-records")["tokens"]["output_tokens"] == 300
    assert f"stopped {command[0]}" in ran.stderr


def test_a_subagents_requests_stop_the_agent(stage):
    stage.plan(requests=1, subagent_requests=2, hangs=True)
    ran = stage.run("--max-tokens", "3k")
    assert (ran.code, ran.annotations[-1]["tokens"]["input_tokens"]) == (3, 3000)
    assert stage.pids("finished") == []


def test_an_interrupted_thread_resumes_with_only_its_new_usage(stage):
    stage.plan(requests=3, hangs=True)
    assert stage.run("--max-tokens", "3k").code == 3
    stage.plan(requests=1)
    ran = stage.run("--max-tokens", "3k", command=("codex", "exec", "--json", "resume", "--last"))
    assert (ran.code, ran.annotations[0]["tokens"]["input_tokens"]) == (0, 1000)


def test_an_agent_that_ignores_the_interrupt_is_killed_with_all_that_it_started(stage):
    stage.plan(hangs=True, stubborn=True, tools=True)
    assert stage.run("--max-tokens", "2k").code == 3
    assert (len(stage.pids("SIGINT")), len(stage.pids("tool"))) == (1, 2)
    assert (stage.survivors(), stage.pids("finished")) == ([], [])


def test_tools_do_not_outlive_an_agent_that_stops_behind_a_launcher(stage):
    stage.plan(hangs=True, tools=True)
    launcher = "import subprocess, sys; subprocess.Popen(sys.argv[1:], start_new_session=True)"
    ran = stage.run("--max-tokens", "2k", command=(sys.executable, "-c", launcher, *CODEX))
    assert (ran.code, len(stage.pids("tool")), stage.survivors()) == (3, 2, [])
    assert stage.pids("SIGINT") == stage.pids("started")


def test_the_jobs_of_a_shell_that_became_shimpipe_are_left_alone(stage):
    stage.plan(hangs=True)
    job = 'sh -c "sleep 120 & echo \\$! tool; echo \\$\\$ tool; wait" >> "$AGENT_LOG" &'
    ready = 'until [ $(wc -l < "$AGENT_LOG") = 2 ]; do sleep 0.01; done'
    script = f"{job} {ready}; exec shimpipe run --max-tokens 2k -- codex exec --json hello"
    assert stage.start("sh", "-c", script).result().code == 3
    assert (len(stage.pids("tool")), stage.survivors()) == (2, stage.pids("tool"))


def test_a_script_that_retries_for_ever_is_ended_too(stage):
    stage.plan(hangs=True)
    script = "trap : INT; while :; do codex exec --json hello; done"
    ran = stage.run("--max-tokens", "2k", command=("sh", "-c", script))
    assert (ran.code, stage.survivors(), stage.pids("finished")) == (3, [], [])


def test_the_turn_after_the_last_one_allowed_is_stopped_as_it_begins(stage):
    script = """codex exec; AGENT_PLAN='{"hangs":true,"requests":0}' codex exec"""
    ran = stage.run("--max-turns", "1", command=("sh", "-c", script))
    assert (ran.code, len(stage.pids("finished")), stage.survivors()) == (3, 1, [])


def test_four_parallel_agents_on_one_pool_all_stop(stage, call):
    stage.plan(hangs=True)
    jobs = [stage.start_run(*POOL, "8k", command=command) for command in (CODEX, CLAUDE, CODEX)]
    wait_for(lambda: b"used 6,600 of" in call("check", *POOL, "8k").stdout)
    assert [job.process.poll() for job in jobs] == [None] * 3
    jobs.append(stage.start_run(*POOL, "8k", command=CLAUDE))
    assert [job.result().code for job in jobs] == [3] * 4
    assert sorted(stage.pids("SIGINT")) == sorted(stage.pids("started"))
    assert b"used 8,800 of" in call("check", *POOL, "8k").stdout


def test_the_filter_tells_of_a_breach_during_the_turn_and_lets_the_agent_finish(stage):
    stage.plan(hangs=True)
    job = stage.start("sh", "-c", f"{PIPED} --max-tokens 2k")
    wait_for(lambda: "over budget: 2,200 of 2,000 tokens" in job.stderr)
    stage.let_go()
    assert (job.result().code, len(stage.pids("finished"))) == (3, 1)


def test_an_agent_is_stopped_when_its_limit_can_no_longer_be_watched(stage):
    stage.plan(hangs=True, tools=True)
    job = stage.start(sys.executable, "-c", FAILING, "run", "--max-tokens", "1M", "--", *CODEX)
    ran = job.result()
    assert (ran.code, stage.survivors(), stage.pids("finished")) == (1, [], [])
    assert "cannot follow the usage any longer: RuntimeError: boom" in ran.stderr
    assert ran.annotations[-1]["tokens"]["input_tokens"] == 2000


def test_an_agent_with_no_limit_goes_on_when_it_can_no_longer_be_watched(stage):
    stage.plan(hangs=True)
    job = stage.start(sys.executable, "-c", FAILING, "run", "--budget", "nightly", "--", *CODEX)
    wait_for(lambda: "boom" in job.stderr)
    stage.let_go()
    assert (job.result().code, len(stage.pids("finished"))) == (0, 1)
