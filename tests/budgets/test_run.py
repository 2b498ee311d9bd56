"""What passes through `shimpipe run`, and what it learns and says."""

import signal
import subprocess

import psutil
import pytest

from shimpipe.agents.launch import inspect
from tests.budgets.acme import MODEL, turn
from tests.budgets.stage import CLAUDE, CODEX, wait_for
from tests.driving import COMMAND, report_total, shimpipe

AFTERWARDS = "the limit can only be checked afterwards"


def test_stdin_stdout_stderr_and_the_status_pass_through():
    ran = shimpipe("run", "--", "sh", "-c", "cat; echo oops >&2; exit 7", stdin=b"a\xff\r\nb")
    assert (ran.code, ran.stdout) == (7, b"a\xff\r\nb")
    assert ran.stderr.startswith("oops\n")


def test_arguments_reach_the_command_untouched_by_a_shell():
    words = ["$HOME", "a b", "*", "; exit 9", "--", "--help", "--max-tokens", ""]
    ran = shimpipe("run", "--", "printf", "[%s]", *words)
    assert ran.stdout.decode() == "".join(f"[{word}]" for word in words)


def test_a_command_that_cannot_start_exits_as_it_would_in_a_shell(tmp_path):
    (tmp_path / "plain").touch()
    missing = shimpipe("run", "--max-tokens", "1k", "--", tmp_path / "missing")
    assert missing.code == 127
    assert f"cannot run {tmp_path / 'missing'}" in missing.stderr
    assert shimpipe("run", "--", tmp_path / "plain").code == 126


@pytest.mark.parametrize("arguments", [(), ("--",), ("codex", "exec")])
def test_the_command_must_follow_two_dashes(call, arguments):
    ran = call("run", *arguments)
    assert ran.code == 2
    assert "after --" in ran.stderr


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ("codex exec", 0),
        ("codex exec; exit 9", 9),
        ("codex exec; kill -KILL $$", 128 + 9),
        ("true", 4),
        ("exit 9", 9),
        ("codex exec; codex exec; exit 9", 3),
    ],
)
def test_a_breach_outranks_the_commands_failure_which_outranks_a_doubt(stage, script, code):
    assert stage.run("--max-tokens", "3k", command=("sh", "-c", script)).code == code


@pytest.mark.parametrize("command", [CODEX, CLAUDE])
def test_a_run_within_its_budget_is_left_alone(stage, command):
    ran = stage.run("--max-usd", "0.04", command=command)
    assert (ran.code, len(stage.pids("finished"))) == (0, 1)
    assert [(one["basis"], one["tokens"]["input_tokens"]) for one in ran.annotations] == [
        ("records", 2000)
    ]
    assert ran.stderr.splitlines() == [
        "shimpipe: 2,200 tokens in 1 turn: 2,000 input (0% from cache), 200 output",
        "shimpipe: estimated API value $0.0400 (acme/coder)",
        "shimpipe: within budget: $0.04 of $0.04",
    ]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_reaches_the_agent_and_its_usage_is_recorded(stage, number):
    stage.plan(hangs=True, tools=True)
    job = stage.start_run()
    wait_for(lambda: stage.pids("waiting"))
    job.process.send_signal(number)
    ran = job.result()
    assert (ran.code, stage.pids(number.name)) == (128 + number, stage.pids("started"))
    assert ran.annotations[-1]["tokens"]["input_tokens"] == 2000
    assert report_total("--no-records")["tokens"]["input_tokens"] == 2000
    assert stage.survivors() == []


def test_a_reader_that_leaves_does_not_lift_the_limit(stage):
    stage.plan(hangs=True)
    job = stage.start(*COMMAND, "run", "--max-tokens", "2k", "--", *CODEX, stdout=subprocess.PIPE)
    job.process.stdout.close()
    assert (job.result().code, stage.survivors()) == (3, [])


def test_orphans_that_end_are_not_left_as_zombies(stage):
    stage.plan(hangs=True)
    job = stage.start_run(command=("sh", "-c", "(true & echo $! > orphan); exec codex exec"))
    wait_for(lambda: stage.pids("waiting"))
    orphan = int((stage.folder / "orphan").read_text())
    wait_for(lambda: not psutil.pid_exists(orphan))
    stage.let_go()
    assert job.result().code == 0


def test_the_arguments_tell_a_new_thread_its_model_and_a_resume(stage):
    stage.plan(records=False)
    commands = [(*CODEX, "-m", MODEL), ("codex", "exec", "--json", "resume", "--last")]
    new, resumed = (stage.run(command=command).annotations[0] for command in commands)
    assert (new["tokens"]["input_tokens"], str(new["cost"]["total_usd"])) == (2000, "0.04")
    assert (resumed["tokens"]["input_tokens"], resumed["basis"]) == (2000, "baseline")


@pytest.mark.parametrize("word", ["resume", "fork"])
def test_an_inherited_total_is_not_taken_for_new_usage_even_with_fresh(stage, word):
    stage.plan(records=False)
    stage.start(*CODEX).result()
    ran = stage.run("--fresh", "--max-tokens", "1M", command=("codex", "exec", "--json", word))
    assert (ran.code, ran.annotations[0]["increment_known"]) == (4, False)


@pytest.mark.parametrize(
    ("command", "provider", "model", "began_here"),
    [
        ("/opt/bin/codex exec --json --model=m hi", "codex", "m", True),
        ('codex -c model="m" exec --json resume --last', "codex", "m", False),
        ("timeout 60 npx @openai/codex@latest exec --json fork id", "codex", None, False),
        ("claude -p hi", "claude", None, True),
        ("claude -p --resume id --fork-session hi", "claude", None, False),
        ("env A=1 claude -p --continue", "claude", None, False),
        ("opencode run -m anthropic/m hi", "opencode", "m", None),
        ("copilot --model m -p hi", "copilot", "m", None),
        ("./agents.sh codex exec -m m", None, None, None),
    ],
)
def test_a_command_line_is_read_only_where_its_cli_is_recognised(
    command, provider, model, began_here
):
    launch = inspect(command.split())
    assert (launch.provider, launch.model, launch.began_here) == (provider, model, began_here)


@pytest.mark.parametrize(
    ("cli", "script", "flag"),
    [
        ("codex", "true", "codex exec --json"),
        ("claude", "echo Done.", "--output-format stream-json"),
        ("gemini", "echo Done.", "gemini -o stream-json"),
        ("opencode", "echo Done.", "--format json"),
        ("copilot", "echo Done.", "copilot --output-format json"),
    ],
)
def test_the_missing_json_flag_is_named(stage, cli, script, flag):
    stage.install(cli, script)
    (line,) = stage.run(command=(cli, "hello")).stderr.splitlines()
    assert flag in line
    assert line.count("json") <= 2


@pytest.mark.parametrize(
    ("options", "command", "notice"),
    [
        ((), ("codex", "exec", "hello"), "prints no JSON; use codex exec --json"),
        ((), (*CODEX, "--ephemeral"), f"--ephemeral keeps no records: {AFTERWARDS}"),
        ((), ("claude", "-p", "--output-format", "json"), AFTERWARDS),
        ((), ("docker", "run", "image", *CODEX), AFTERWARDS),
        ((), ("script",), AFTERWARDS),
        (("--no-records",), CODEX, AFTERWARDS),
    ],
)
def test_a_limit_that_cannot_hold_during_the_turn_is_said_before_the_agent_starts(
    stage, options, command, notice
):
    stage.install(command[0], "echo started >&2")
    lines = stage.run("--max-tokens", "1k", *options, command=command).stderr.splitlines()
    assert notice in lines[0]
    assert lines[1] == "started"


def test_records_that_never_appear_are_noticed_and_the_limit_is_checked_afterwards(stage):
    stage.plan(records=False, hangs=True)
    job = stage.start_run("--max-tokens", "1k")
    wait_for(lambda: AFTERWARDS in job.stderr)
    stage.let_go()
    ran = job.result()
    assert (ran.code, ran.stderr.count(AFTERWARDS), len(stage.pids("finished"))) == (3, 1, 1)


def test_a_model_that_no_dollar_limit_can_hold_is_noticed_during_the_turn(stage):
    stage.plan(model="nobody/knows", hangs=True)
    job = stage.start_run("--max-usd", "1")
    wait_for(lambda: "--max-usd cannot hold" in job.stderr)
    stage.let_go()
    assert job.result().code == 4


@pytest.mark.parametrize("limit", ["1000", "1100"])
def test_a_pool_with_nothing_left_starts_nothing(stage, meter, limit):
    meter(turn(), "--budget", "nightly")
    ran = stage.run("--budget", "nightly", "--max-tokens", limit)
    assert (ran.code, ran.stdout, stage.pids("started")) == (3, b"", [])
    assert ran.stderr.startswith("shimpipe: not started: ")
    assert f"1,100 of {int(limit):,} tokens" in ran.stderr


def test_a_limit_of_zero_starts_nothing(stage):
    assert (stage.run("--max-usd", "0").code, stage.pids("started")) == (3, [])


def test_a_pool_that_cannot_be_reached_starts_nothing_unless_that_is_only_a_warning(stage):
    (broken := stage.folder / "ledger.db").write_text("not a database" * 99)
    options = ("--budget", "nightly", "--max-tokens", "1M", "--state", broken)
    assert (stage.run(*options).code, stage.pids("started")) == (4, [])
    assert (stage.run(*options, "--on-unknown", "warn").code, len(stage.pids("started"))) == (0, 1)


def test_the_agent_does_not_inherit_the_ledgers_password(stage, monkeypatch):
    monkeypatch.setenv("SHIMPIPE_STATE", "postgresql://user:secret@db.invalid/ledger")
    ran = stage.run("--no-state", command=("sh", "-c", "echo ${SHIMPIPE_STATE-unset}"))
    assert ran.stdout == b"unset\n"
