from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from shimpipe.errors import LedgerError
from shimpipe.ledger import schema
from shimpipe.ledger.store import open_ledger
from tests.codex_lines import codex_run

NEXT = ("ALTER TABLE shimpipe_files ADD COLUMN later INTEGER",)


def open_at_once(ledger, number=12):
    together = Barrier(number)

    def open_one(_):
        together.wait()
        open_ledger(ledger.state, patient=True).close()

    with ThreadPoolExecutor(number) as pool:
        list(pool.map(open_one, range(number)))


def test_many_creators_at_once_make_one_schema(ledger):
    open_at_once(ledger)
    assert ledger.sql("SELECT version FROM shimpipe_meta") == [(len(schema.MIGRATIONS),)]


def test_many_runners_at_once_migrate_an_old_ledger_once(ledger, monkeypatch):
    ledger.feed(codex_run(1000), fresh=True)
    monkeypatch.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, NEXT))
    open_at_once(ledger)
    assert ledger.sql("SELECT version FROM shimpipe_meta") == [(len(schema.MIGRATIONS),)]
    assert ledger.sql("SELECT later FROM shimpipe_files") == []
    assert ledger.used() == (1000, 1)


def test_a_migration_that_fails_leaves_the_old_ledger_whole(ledger, monkeypatch):
    ledger.feed(codex_run(1000), fresh=True)
    before = ledger.contents()
    broken = ("DELETE FROM shimpipe_facts", "DROP TABLE absent")
    monkeypatch.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, broken))
    with pytest.raises(LedgerError, match="absent"):
        open_ledger(ledger.state)
    assert ledger.contents() == before


def test_a_newer_ledger_is_refused_and_left_as_it_is(ledger):
    ledger.feed(codex_run(1000), fresh=True)
    export = ledger.export()
    ledger.sql("UPDATE shimpipe_meta SET version = version + 1")
    before = ledger.contents()
    ran = ledger.filter(codex_run(2500))
    assert (ran.code, len(ran.annotations)) == (0, 1)
    assert ran.stderr.count("written by a newer shimpipe") == 1
    for refused in (
        ledger.merge(export),
        ledger.call("ledger", "forget", "--before", "9000-01-01"),
    ):
        assert refused.code == 1
        assert "written by a newer shimpipe" in refused.stderr
    assert ledger.contents() == before


def test_a_run_stops_writing_when_a_newer_release_migrates_its_ledger(ledger):
    with ledger.meter(fresh=True) as meter:
        meter.feed(codex_run(1000))
        ledger.sql("UPDATE shimpipe_meta SET version = version + 1")
        before = ledger.contents()
        with pytest.warns(UserWarning, match="newer shimpipe"):
            [second] = meter.feed(codex_run(2500)).annotations
    assert second.tokens.input_tokens == 1500
    assert ledger.contents() == before
