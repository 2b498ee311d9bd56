"""What each release wrote, which every later one must open whole. Never edit format-*/.

Format 1 holds codex/resume and claude/subagent with their records, in the pool `team`; and from
their streams alone, gemini/routed and the first run of claude/resume. Format 2 holds the same, and
a series of each kind: nine Codex turns, and six Claude requests.
"""

from decimal import Decimal

import pytest

from tests.codex_lines import codex_run, thread_id
from tests.ledger.ledgers import FROZEN, add_records, as_billed, billed, entries, increments, runs

POOLED = ("codex/resume", "claude/subagent")
FIRST_RUN = runs("claude/resume")[0]["bill"]


def sum_of(bill, name):
    return sum(request[name] for request in bill)


EVERYTHING = tuple(
    figure + sum_of(FIRST_RUN, name)
    for figure, name in zip(
        billed(*POOLED, "gemini/routed"), ("input_tokens", "output_tokens", "usd"), strict=True
    )
)


def restore(ledger, folder):
    with ledger.connection() as connection:
        if "://" in ledger.state:
            connection.execute((folder / "postgres.sql").read_bytes())
        else:
            connection.executescript((folder / "sqlite.sql").read_text())
    return ledger


@pytest.fixture(params=["dump", "export"])
def old(request, ledger):
    if request.param == "export":
        assert ledger.merge((FROZEN / "export.jsonl").read_bytes()).code == 0
        return ledger
    return restore(ledger, FROZEN)


def test_its_totals_pool_and_labels_are_those_of_the_bills(old):
    assert as_billed(old.total()) == EVERYTHING
    assert old.pool("team")[0] == billed(*POOLED)[0]
    assert as_billed(old.report("--label", "job=nightly")["total"]) == billed(*POOLED)


def test_every_entry_is_read_and_can_be_forgotten(old):
    frozen = entries((FROZEN / "export.jsonl").read_bytes())
    assert {one["key"] for one in entries(old.export())} == {one["key"] for one in frozen}
    old.forget("--before", "9000-01-01")
    assert old.contents()["shimpipe_totals"] == []


def test_its_streams_and_records_are_not_counted_again(old, home):
    add_records(home, *POOLED)
    for case in (*POOLED, "gemini/routed"):
        for run in runs(case):
            old.feed(run["stream"], records=True, model=None)
    assert as_billed(old.report()["total"]) == EVERYTHING


def test_a_resume_finds_its_baseline(old):
    second = runs("claude/resume")[1]
    assert increments(old.feed(second["stream"])) == [sum_of(second["bill"], "input_tokens")]


def test_format_2_has_its_series_besides_all_of_format_1(ledger):
    restore(ledger, FROZEN.with_name("format-2"))
    # At $2 and $10 a million for Codex's input and output, and $3 and $15 for Claude's.
    more = (9000 + 6000, 90 + 600, 9 * Decimal("0.0021") + 6 * Decimal("0.0045"))
    assert as_billed(ledger.total()) == tuple(map(sum, zip(EVERYTHING, more, strict=True)))
    assert (
        len(entries(ledger.export())) == len(entries((FROZEN / "export.jsonl").read_bytes())) + 21
    )
    replayed, resumed = (codex_run(n * 1000, n * 10, thread=thread_id(2)) for n in (4, 12))
    assert increments(ledger.feed(replayed + resumed)) == [1000, 3000]
    ledger.forget("--before", "9000-01-01")
    assert ledger.contents()["shimpipe_totals"] == []
