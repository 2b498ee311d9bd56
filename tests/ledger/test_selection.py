"""Exporting and forgetting by date and by thread."""

import json
from datetime import UTC, datetime

import pytest

from tests.codex_lines import THREAD, codex_run, lines, thread_id
from tests.ledger.ledgers import add_records, as_billed, billed, entries, increments, runs

MIDNIGHT = int(datetime(2027, 1, 2, tzinfo=UTC).timestamp()) * 10**6
HOUR = 3600 * 10**6


def with_times(export, move):
    values = [json.loads(line) for line in export.splitlines()]
    return lines(*({**v, **{k: move(v[k]) for k in ("at", "last") if k in v}} for v in values))


@pytest.fixture
def three_days(ledger, new_file):
    """100 tokens late on 1 January, 200 at the midnight after it, and 400 on the 3rd."""
    source = new_file()
    source.feed(codex_run(100) + codex_run(300) + codex_run(700), fresh=True)
    export = source.export()
    times = (MIDNIGHT - 1, MIDNIGHT, MIDNIGHT + 36 * HOUR)
    moved = dict(zip([entry["at"] for entry in entries(export)], times, strict=True))
    ledger.merge(with_times(export, moved.get))
    return ledger


@pytest.fixture
def past_midnight(ledger, new_file, home):
    """The three runs of a recording, with midnight just before the last one's last request."""
    source = new_file()
    add_records(home, "codex/resume")
    source.feed(b"".join(run["stream"] for run in runs("codex/resume")), records=True)
    export = source.export()
    last = max(entry["at"] for entry in entries(export) if entry["kind"] == "request")
    ledger.merge(with_times(export, lambda at: at - last + MIDNIGHT))
    return ledger


def input_of(*numbers):
    return sum(one["input_tokens"] for n in numbers for one in runs("codex/resume")[n]["bill"])


@pytest.mark.parametrize(
    ("options", "tokens"),
    [
        ("--since 2027-01-02", 600),
        ("--until 2027-01-02", 300),
        ("--since 2027-01-02 --until 2027-01-02", 200),
        ("--since 2027-01-02 --tz +01:00", 700),
        (f"--since 2027-01-03 --thread {THREAD}", 400),
    ],
)
def test_an_export_takes_only_the_given_days(three_days, new_file, options, tokens):
    other = new_file()
    other.merge(three_days.export(*options.split()))
    assert other.used()[0] == tokens


def test_a_turn_that_passes_midnight_is_exported_whole_with_its_end(past_midnight, new_file):
    earlier, later = new_file(), new_file()
    earlier.merge(past_midnight.export("--until", "2027-01-01"))
    later.merge(past_midnight.export("--since", "2027-01-02"))
    assert (earlier.used(), later.used()) == ((input_of(0, 1), 2), (input_of(2), 1))
    later.merge(earlier.export())
    assert as_billed(later.total()) == billed("codex/resume")


def test_a_turn_that_passes_midnight_is_not_half_forgotten(past_midnight):
    past_midnight.forget("--before", "2027-01-02")
    assert past_midnight.used() == (input_of(2), 1)


def test_forgetting_earlier_days_keeps_the_rest_and_the_baseline(three_days):
    assert three_days.forget("--before", "2027-01-02") == "forgot 1 entry\n"
    assert three_days.forget("--before", "2027-01-02") == "forgot 0 entries\n"
    assert three_days.used() == (600, 2)
    assert increments(three_days.feed(codex_run(1500))) == [800]


def test_a_forgotten_thread_leaves_its_pool_and_has_no_baseline(ledger):
    stream = codex_run(100) + codex_run(300) + codex_run(5000, thread=thread_id(1))
    ledger.filter(stream, "--fresh", "--budget", "team")
    assert ledger.forget("--thread", THREAD) == "forgot 2 entries\n"
    assert ledger.used() == ledger.pool("team") == (5000, 1)
    assert THREAD not in repr(ledger.contents())
    assert ledger.feed(codex_run(700))[0]["notes"] == ["no_baseline"]


def test_a_running_meter_notices_that_its_thread_was_forgotten(ledger):
    with ledger.meter() as meter:
        meter.feed(codex_run(100))
        ledger.forget("--thread", THREAD)
        assert not meter.feed(codex_run(300)).annotations[0].increment_known


def test_forgotten_usage_does_not_come_back_from_the_records_but_from_an_export(ledger, home):
    add_records(home, "codex/resume", "claude/resume")
    ledger.report()
    export = ledger.export()
    assert ledger.forget("--before", "9000-01-01") == f"forgot {len(entries(export))} entries\n"
    assert ledger.report()["rows"] == ledger.contents()["shimpipe_totals"] == []
    ledger.merge(export)
    assert as_billed(ledger.total()) == billed("codex/resume", "claude/resume")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["forget"], "--before --thread is required"),
        (["forget", "--before", ""], "not a date"),
        (["forget", "--before", "01/02/2027"], "ambiguous"),
        (["forget", "--before", "today", "--thread", THREAD], "not allowed with"),
        (["export", "--since", "today", "--until", "yesterday"], "--since is later than --until"),
        (["export", "--since", ""], "not a date"),
    ],
)
def test_an_unclear_selection_is_refused(new_file, arguments, message):
    ledger = new_file()
    ledger.feed(codex_run(100), fresh=True)
    ran = ledger.call("ledger", *arguments)
    assert (ran.code, ran.stdout) == (2, b"")
    assert message in ran.stderr
    assert ledger.used() == (100, 1)


@pytest.mark.parametrize("name", ["", "%", THREAD[:8], "\udcff"], ids=ascii)
def test_a_thread_id_that_matches_nothing_forgets_nothing(ledger, name):
    ledger.feed(codex_run(100), fresh=True)
    assert ledger.forget("--thread", name) == "forgot 0 entries\n"
