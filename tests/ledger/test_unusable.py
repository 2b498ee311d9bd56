"""A ledger that cannot be used never stops the stream, and is never overwritten."""

import os
import random
from pathlib import Path

import pytest

from shimpipe.ledger import sqlite
from tests.codex_lines import codex_run, thread_id
from tests.driving import annotations
from tests.ledger.ledgers import FROZEN, Ledger, add_records, increments, runs

TWO_RUNS = codex_run(1000) + codex_run(2500)


def text_file(ledger):
    Path(ledger.state).write_text("my notes\n")


def random_bytes(ledger):
    Path(ledger.state).write_bytes(random.Random(1).randbytes(20_000))


def cut_short(ledger):
    ledger.feed(codex_run(5, thread=thread_id(1)), fresh=True)
    os.truncate(ledger.state, 5000)


def pages_overwritten(ledger):
    ledger.feed(codex_run(5, thread=thread_id(1)), fresh=True)
    whole = Path(ledger.state).read_bytes()
    Path(ledger.state).write_bytes(whole[:8192].ljust(len(whole), b"\xa5"))


def another_programs_database(ledger):
    ledger.sql("CREATE TABLE recipes (name)")


@pytest.mark.parametrize(
    "damage", [text_file, random_bytes, cut_short, pages_overwritten, another_programs_database]
)
def test_a_file_that_is_no_sound_ledger_gets_one_warning_and_no_write(new_file, damage):
    damage(ledger := new_file())
    before = Path(ledger.state).read_bytes()
    ran = ledger.filter(TWO_RUNS, "--fresh", "--quiet")
    assert (ran.code, increments(ran.annotations)) == (0, [1000, 1500])
    [warning] = ran.stderr.splitlines()
    assert ledger.state in warning
    assert "will not be saved" in warning
    assert ledger.call("check", "--budget", "team", "--max-tokens", "1M").code == 4
    assert ledger.call("ledger", "export").code == 1
    assert Path(ledger.state).read_bytes() == before


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE shimpipe_facts SET body = 'nonsense'",
        "UPDATE shimpipe_facts SET kind = 9",
        "DELETE FROM shimpipe_meta",
        "DELETE FROM shimpipe_tariffs",
    ],
)
def test_damaged_rows_are_an_error_and_stay_as_they_are(ledger, damage):
    ledger.feed(codex_run(1000), fresh=True)
    ledger.sql(damage)
    before = ledger.contents()
    ran = ledger.call("ledger", "export")
    assert ran.code == 1
    assert "damaged" in ran.stderr
    assert b'"end"' not in ran.stdout
    assert ledger.contents() == before


@pytest.mark.parametrize("damage", ["input = -1", "cache_read = input + 1", "turns = -1"])
def test_sums_that_cannot_be_true_leave_the_pool_unproven(ledger, damage):
    ledger.merge((FROZEN / "export.jsonl").read_bytes())
    ledger.sql(f"UPDATE shimpipe_totals SET {damage}")
    assert ledger.call("check", "--budget", "team", "--max-tokens", "1M").code == 4
    assert "damaged entry" in ledger.call("report").stderr


@pytest.mark.parametrize("flip", [(b'"shares"', b'"sharez"'), (b",0,0]", b",100]")], ids=str)
def test_a_flipped_byte_in_an_entry_does_not_stop_the_stream(new_file, home, flip):
    ledger = new_file()
    add_records(home, "codex/resume")
    ledger.report()
    Path(ledger.state).write_bytes(Path(ledger.state).read_bytes().replace(*flip))
    run = runs("codex/resume")[1]
    with pytest.warns(UserWarning, match="damaged entry"):
        shown = ledger.feed(run["stream"], records=True)
    assert increments(shown) == [run["bill"][0]["input_tokens"]]


def test_a_damaged_baseline_is_not_taken_for_zero(ledger):
    ledger.feed(codex_run(1000), fresh=True)
    ledger.sql("UPDATE shimpipe_facts SET body = 'nonsense'")
    with pytest.warns(UserWarning, match="damaged entry"):
        [resumed] = ledger.feed(codex_run(2500))
    assert not resumed["increment_known"]


def test_a_folder_that_cannot_be_made_leaves_metering_in_memory(tmp_path):
    (tmp_path / "file").touch()
    ran = Ledger(str(tmp_path / "file" / "ledger.db")).filter(TWO_RUNS, "--fresh", "--quiet")
    assert (ran.code, increments(ran.annotations)) == (0, [1000, 1500])
    assert ran.stderr.count("Metering in memory") == 1


@pytest.mark.skipif(os.name != "posix", reason="named pipes")
def test_a_special_file_is_not_opened(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    ran = Ledger(str(tmp_path / "pipe")).filter(TWO_RUNS, "--fresh")
    assert increments(ran.annotations) == [1000, 1500]
    assert "not a regular file" in ran.stderr


@pytest.mark.skipif(os.name != "posix", reason="resource limits")
def test_a_disk_that_fills_in_mid_run_costs_no_line_and_no_earlier_entry(new_file):
    import resource

    ledger = new_file()
    ledger.feed(codex_run(10, thread=thread_id(1)), fresh=True)
    stream = b"".join(codex_run(10 * turn) for turn in range(1, 3001))
    room = (100_000, 100_000)
    with ledger.start(
        "--quiet", "--fresh", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, room)
    ) as process:
        output, warnings = process.communicate(stream)
    assert (process.returncode, len(warnings.splitlines())) == (0, 1), warnings
    assert increments(annotations(output)) == [10] * 3000
    tokens, turns = ledger.used()
    assert 1 <= turns < 3001
    assert tokens == 10 * turns


def test_a_ledger_that_stays_locked_is_given_up_with_its_baselines(new_file, monkeypatch):
    monkeypatch.setattr(sqlite, "STUCK_SECONDS", 0.1)
    ledger = new_file()
    with ledger.meter(fresh=True) as meter, ledger.connection() as other:
        meter.feed(codex_run(1000))
        other.execute("BEGIN IMMEDIATE")
        with pytest.warns(UserWarning, match="locked.*in memory") as warned:
            later = [meter.feed(codex_run(total)).annotations[0] for total in (2500, 2600)]
    assert len(warned) == 1
    assert [one.tokens.input_tokens for one in later] == [1500, 100]
    assert ledger.used() == (1000, 1)


def test_a_pool_in_an_unusable_ledger_is_unproven_unless_this_run_alone_breaks_it(new_file):
    text_file(ledger := new_file())
    pool = ("--fresh", "--budget", "team", "--max-tokens")
    assert ledger.filter(TWO_RUNS, *pool, 2500).code == 4
    assert ledger.filter(TWO_RUNS, *pool, 2500, "--on-unknown", "warn").code == 0
    assert ledger.filter(TWO_RUNS, *pool, 2499).code == 3
