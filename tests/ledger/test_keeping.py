import json
import os

import pytest

from tests.codex_lines import codex_run, lines, opening, thread_id, usage
from tests.ledger.ledgers import Ledger, add_records, as_billed, billed, runs

ONE_OF_EACH = [
    "codex/subagent",
    "claude/fork",
    "gemini/routed",
    "opencode/resume",
    "copilot/resume",
]


def test_a_baseline_lasts_from_one_process_to_the_next(ledger):
    ledger.filter(codex_run(1000, 50), "--fresh")
    [resumed] = ledger.filter(codex_run(2500, 80)).annotations
    assert (resumed["basis"], resumed["tokens"]["input_tokens"]) == ("baseline", 1500)
    assert ledger.used() == (2500, 2)


def test_a_replay_shows_its_own_increment_again_and_adds_nothing(ledger):
    streams = [codex_run(1000), codex_run(2500), codex_run(2600)]
    shown = [ledger.feed(one, fresh=True)[0] for one in [*streams, *reversed(streams)]]
    assert [one["tokens"]["input_tokens"] for one in shown] == [1000, 1500, 100, 100, 1500, 1000]
    assert ledger.used() == (2600, 3)


def test_two_open_meters_see_each_others_baselines(ledger):
    with ledger.meter(fresh=True) as one, ledger.meter() as other:
        turns = [(one, 100), (other, 300), (one, 700), (other, 1500)]
        shown = [meter.feed(codex_run(total)).annotations[0] for meter, total in turns]
    assert [one.tokens.input_tokens for one in shown] == [100, 200, 400, 800]
    assert ledger.used() == (1500, 4)


def test_more_threads_than_one_statement_takes_all_find_their_baselines(ledger):
    threads = [thread_id(number) for number in range(600)]
    ledger.feed(b"".join(codex_run(10, thread=one) for one in threads), fresh=True)
    ledger.feed(b"".join(codex_run(25, thread=one) for one in threads))
    assert ledger.used() == (600 * 25, 1200)


def test_an_entry_is_committed_before_its_line_is_written(ledger):
    """The line is far larger than the pipe, so the filter is stuck in it when it is killed."""
    long_line = lines({"type": "turn.completed", "usage": usage(1000), "pad": "x" * 100_000})
    ledger.feed(b"")
    with ledger.start("--fresh") as process:
        process.stdin.write(opening() + long_line)
        process.stdin.flush()
        assert process.stdout.read(len(opening()) + 1) == opening() + b"{"
        process.kill()
    assert ledger.used() == (1000, 1)


def test_a_pool_is_shared_by_the_runs_of_its_name(ledger):
    limit = ("--fresh", "--budget", "équipe 100%?", "--max-tokens", 1500)
    first = ledger.filter(codex_run(1000, thread=thread_id(1)), *limit)
    ledger.feed(codex_run(9000, thread=thread_id(2)), fresh=True)
    second = ledger.filter(codex_run(501, thread=thread_id(3)), *limit)
    assert (first.code, second.code) == (0, 3)
    assert ledger.pool("équipe 100%?") == (1501, 2)
    assert ledger.call("check", "--budget", "équipe 100%?", "--max-tokens", 1501).code == 0


@pytest.mark.parametrize("name", ["it's ?%s %", "nul\0byte", "語" * 2000, "budget:x"], ids=len)
def test_any_thread_id_keeps_its_baseline_and_travels(new_ledger, name):
    first, second = new_ledger(), new_ledger()
    first.feed(codex_run(100, thread=name))
    assert second.merge(first.export("--thread", name)).code == 0
    assert second.feed(codex_run(250, thread=name))[0]["tokens"]["input_tokens"] == 150


def test_the_records_of_every_cli_add_up_to_their_bills(ledger, home):
    add_records(home, *ONE_OF_EACH)
    for case in ONE_OF_EACH:
        for run in runs(case):
            ledger.feed(run["stream"], records=True, model=None)
    assert as_billed(ledger.report()["total"]) == billed(*ONE_OF_EACH)


def test_a_database_in_the_c_locale_keeps_baselines(server):
    server.execute("CREATE DATABASE plain ENCODING 'SQL_ASCII' TEMPLATE template0")
    ledger = Ledger(server.url(database="plain"))
    ledger.feed(codex_run(1000), fresh=True)
    assert ledger.feed(codex_run(2500))[0]["tokens"]["input_tokens"] == 1500


def test_the_ledger_holds_no_prompt_and_no_tool_output(ledger, home):
    """Every text of the recordings is marked, but for the names that the ledger is to keep."""
    texts = {"text", "content", "message", "output", "aggregated_output", "result", "prompt"}
    texts |= {"command", "arguments", "last_agent_message", "stdout", "description", "response"}

    def marked(value, name=""):
        if isinstance(value, dict):
            return {key: marked(one, key) for key, one in value.items()}
        if isinstance(value, list):
            return [marked(one, name) for one in value]
        return f"{value} CONFIDENTIAL" if isinstance(value, str) and name in texts else value

    def rewritten(text):
        return lines(*(marked(json.loads(line)) for line in text.splitlines()))

    add_records(home, *ONE_OF_EACH)
    for path in home.rglob("*.jsonl"):
        path.write_bytes(rewritten(path.read_bytes()))
    for case in ONE_OF_EACH:
        streams = rewritten(b"".join(run["stream"] for run in runs(case)))
        assert b"CONFIDENTIAL" in streams
        ledger.feed(streams, records=True, model=None)
    ledger.report()
    contents = ledger.contents()
    assert all(contents.values())
    assert "CONFIDENTIAL" not in repr(contents)


def test_a_large_commit_is_kept_where_no_thread_can_be_started(new_file, monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr("threading.Thread.start", refuse)
    ledger = new_file()
    ledger.feed(b"".join(codex_run(10 * turn) for turn in range(1, 2001)), fresh=True)
    assert ledger.used() == (20_000, 2000)


@pytest.mark.skipif(os.name == "nt", reason="an open file cannot be deleted")
def test_a_large_commit_does_not_make_a_deleted_ledger_again(new_file):
    ledger = new_file()
    with ledger.meter(fresh=True) as meter:
        os.remove(ledger.state)
        meter.feed(b"".join(codex_run(10 * turn) for turn in range(1, 2001)))
    assert not os.path.exists(ledger.state)
