"""What the first release wrote, which every later one must open whole. Never edit format-1/.

It holds codex/resume and claude/subagent with their records, in the pool `team`; and from their
streams alone, gemini/routed and the first run of claude/resume.
"""

import pytest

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


@pytest.fixture(params=["dump", "export"])
def old(request, ledger):
    if request.param == "export":
        assert ledger.merge((FROZEN / "export.jsonl").read_bytes()).code == 0
        return ledger
    with ledger.connection() as connection:
        if "://" in ledger.state:
            connection.execute((FROZEN / "postgres.sql").read_bytes())
        else:
            connection.executescript((FROZEN / "sqlite.sql").read_text())
    return ledger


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
