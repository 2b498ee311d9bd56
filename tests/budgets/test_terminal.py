"""The live line, and Ctrl-C."""

import re

import pytest

from tests.budgets.pseudo_terminal import Terminal
from tests.budgets.stage import PIPED, wait_for
from tests.driving import report_total

AGENT = "codex exec --json hello"
COLOUR = re.compile(r"\x1b\[[\d;]*m")


def run(options=""):
    return f"shimpipe run {options} -- {AGENT} > /dev/null"


@pytest.mark.parametrize("script", [run("--max-usd 0.08"), f"{PIPED} --max-usd 0.08 > /dev/null"])
def test_one_line_shows_tokens_dollars_and_a_bar_and_is_gone_at_the_end(stage, script):
    stage.plan(hangs=True)
    with Terminal(script) as terminal:
        line = terminal.wait_for("50% of $0.08")
        assert line.startswith("2,200 tokens  $0.0400 estimated")
        assert line.count("█") == line.count("░") > 0
        assert (terminal.screen, bool(COLOUR.search(terminal.raw))) == ([line], True)
        stage.let_go()
        assert terminal.wait() == 0
        assert [line[:9] for line in terminal.screen] == ["shimpipe:"] * 3 + [""]


def test_no_color_is_honoured(stage):
    stage.plan(hangs=True)
    with Terminal(run("--max-tokens 4400"), NO_COLOR="1") as terminal:
        assert "█" in terminal.wait_for("50% of 4,400 tokens")
        assert not COLOUR.search(terminal.raw)


def test_the_bar_is_plain_where_blocks_cannot_be_shown(stage):
    stage.plan(hangs=True)
    with Terminal(run("--max-tokens 4400"), PYTHONIOENCODING="ascii") as terminal:
        assert "##.." in terminal.wait_for("50%")


@pytest.mark.parametrize("columns", [20, 60])
def test_the_line_never_wraps(stage, columns):
    stage.plan(hangs=True)
    with Terminal(run(f"--max-tokens 1M --budget {'long' * 20}"), columns) as terminal:
        assert len(terminal.wait_for("2,200 tokens").rstrip()) < columns


@pytest.mark.parametrize(
    ("plan", "shown"),
    [({"records": False}, "no usage seen yet"), ({"model": "nobody/knows"}, "tokens  unpriced")],
)
def test_what_is_not_known_is_not_shown_as_free(stage, plan, shown):
    stage.plan(hangs=True, **plan)
    with Terminal(run()) as terminal:
        terminal.wait_for(shown)
        assert "$0.00" not in terminal.raw


@pytest.mark.parametrize(
    "script",
    [
        run("--quiet"),
        f"TERM=dumb {run()}",
        f"shimpipe run -- {AGENT}",
        f"set -m; {run()} & wait $!",
        f"shimpipe run -- {AGENT} 2>&1 > /dev/null | cat",
    ],
)
def test_there_is_no_line_where_it_would_be_in_the_way(stage, script):
    stage.plan(hangs=True)
    with Terminal(f"export SHIMPIPE_MAX_TOKENS=2k; {script}") as terminal:
        terminal.wait_for("over budget")  # found by a poll, which would also have drawn
        terminal.wait()
        assert "\x1b" not in terminal.raw


def test_the_line_makes_way_for_a_reader_on_the_same_terminal(stage):
    stage.plan(hangs=True)
    with Terminal(f"shimpipe run -- {AGENT} | cat") as terminal:
        terminal.wait_for("2,200 tokens")
        stage.let_go()
        assert terminal.wait_for("turn.completed").startswith("{")
        assert terminal.wait() == 0


def test_ctrl_c_reaches_the_agent_once_and_its_usage_is_recorded(stage):
    stage.plan(hangs=True, tools=True)
    with Terminal(f"exec {run()}") as terminal:
        wait_for(lambda: stage.pids("waiting"))
        terminal.type(b"\x03")
        assert terminal.wait() == 130
    assert (len(stage.pids("SIGINT")), stage.survivors()) == (1, [])
    assert report_total("--no-records")["tokens"]["input_tokens"] == 2000


def test_the_command_can_read_the_terminal(stage):
    with Terminal("""shimpipe run -- sh -c 'read word < /dev/tty; echo "got $word"'""") as terminal:
        terminal.type(b"yes\n")
        assert (terminal.wait(), "got yes" in terminal.screen) == (0, True)
