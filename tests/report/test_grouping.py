from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from shimpipe.commands import report as command
from tests.budgets.acme import MODEL, claude_turn, turn
from tests.driving import shimpipe
from tests.report.transcripts import request, transcript


@pytest.fixture
def history(home):
    """2026-05-31 is a Sunday."""
    transcript(
        home,
        request("2026-05-31T23:59:59Z"),
        request("2026-06-01T00:00:00Z"),
        request("2026-06-01T09:00:00Z", "acme/mini"),
        thread="one",
    )
    transcript(
        home,
        request("2026-06-07T23:59:59Z", project="/src/site"),
        request("2026-06-08T00:00:00Z", project="/src/site"),
        thread="two",
    )


@pytest.fixture
def piped(meter):
    meter(turn(output=100), "--budget", "nightly", "--label", "team=a", "--label", "ticket=1")
    meter(turn(output=200), "--budget", "nightly", "--label", "team=a", "--label", "ticket=2")
    meter(claude_turn("acme/mini", output_tokens=400), "--label", "team=b")
    meter(claude_turn(f"{MODEL}[1m]", output_tokens=800))


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        ("day", [("2026-05-31", 1), ("2026-06-01", 2), ("2026-06-07", 1), ("2026-06-08", 1)]),
        ("week", [("2026-05-25", 1), ("2026-06-01", 3), ("2026-06-08", 1)]),
        ("month", [("2026-05", 1), ("2026-06", 4)]),
        ("model", [(MODEL, 4), ("acme/mini", 1)]),
        ("thread", [("one", 3), ("two", 2)]),
        ("project", [("/src/app", 3), ("/src/site", 2)]),
        (
            "month,model",
            [("2026-05", MODEL, 1), ("2026-06", MODEL, 3), ("2026-06", "acme/mini", 1)],
        ),
        (
            "model,month",
            [(MODEL, "2026-05", 1), (MODEL, "2026-06", 3), ("acme/mini", "2026-06", 1)],
        ),
        ("provider,thread", [("claude", "one", 3), ("claude", "two", 2)]),
    ],
)
def test_records_are_grouped_and_sorted(history, rows, by, expected):
    assert rows(by) == expected


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        ("provider", [("claude", 12), ("codex", 3)]),
        ("budget", [("nightly", 3), (None, 12)]),
        ("label:team", [("a", 3), ("b", 4), (None, 8)]),
        (
            "label:team,label:ticket",
            [("a", "1", 1), ("a", "2", 2), ("b", None, 4), (None, None, 8)],
        ),
    ],
)
def test_piped_runs_are_grouped_by_what_they_were_given(piped, rows, by, expected):
    assert rows(by) == expected


def test_a_run_in_two_pools_is_in_one_row(meter, rows):
    stream = turn()
    for pool in ("nightly", "weekly"):
        meter(stream, "--budget", pool)
    assert rows("budget") == [("nightly, weekly", 1)]


def test_the_default_is_by_day_and_keys_may_be_given_one_by_one(history, report):
    assert report() == report("--by", "day")
    assert report("--by", "Month", "--by", "model, month") == report("--by", "month,model")


def test_rows_add_up_to_the_total_whatever_the_keys(history, piped, report):
    found = report("--by", "day,week,month,model,provider,thread,project,budget,label:team")
    assert sum(row["tokens"]["output_tokens"] for row in found["rows"]) == 500 + 1500
    # Priced: 7 requests' input at $10, and 400 + 1,100 output tokens at $100 per million.
    values = [row["cost"]["total_usd"] for row in found["rows"] if row["cost"]]
    assert sum(values) == found["total"]["cost"]["total_usd"] == Decimal("0.22")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--provider codex", 3),
        ("--provider Codex --provider claude", 15),
        ("--model ACME/Mini", 4),
        ("--model acme/coder", 11),
        ("--model acme/coder --model acme/mini", 15),
        ("--model acme", 0),
        ("--label team=a", 3),
        ("--label team=a --label ticket=2", 2),
        ("--label team=b --provider codex", 0),
    ],
)
def test_filters_narrow_the_total(piped, requests, options, expected):
    assert requests(*options.split()) == expected


def test_a_scan_for_one_cli_does_not_hide_the_others_from_the_next(history, requests):
    assert [requests("--provider", "codex"), requests()] == [0, 5]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (("--since", "2026-06-01"), 4),
        (("--until", "2026-06-07"), 4),
        (("--since", "20260601", "--until", "2026/06/01"), 2),
        (("--since", "June 2, 2026"), 2),
        (("--until", "31.05.2026"), 1),
        (("--since", "today"), 1),
        (("--until", "yesterday"), 4),
        (("--since", "7d"), 2),
        (("--since", "8d"), 4),
        (("--since", "2w"), 5),
    ],
)
def test_since_and_until_include_their_days(history, requests, monkeypatch, options, expected):
    monkeypatch.setattr(command, "today_in", lambda zone: date(2026, 6, 8))
    assert requests(*options) == expected


def test_a_stream_without_times_is_dated_by_when_it_was_seen(meter, rows):
    before = datetime.now(UTC).date().isoformat()
    meter(turn())
    ((day, _),) = rows("day", "--since", "yesterday")
    assert before <= day <= datetime.now(UTC).date().isoformat()


@pytest.mark.parametrize(
    ("zone", "day", "begins", "ends"),
    [
        ("America/New_York", "2026-03-08", "2026-03-08T05:00Z", "2026-03-09T04:00Z"),  # 23 hours
        ("America/New_York", "2026-11-01", "2026-11-01T04:00Z", "2026-11-02T05:00Z"),  # 25 hours
        ("America/Santiago", "2026-09-06", "2026-09-06T04:00Z", "2026-09-07T03:00Z"),  # no 00:00
        ("Australia/Lord_Howe", "2026-10-04", "2026-10-03T13:30Z", "2026-10-04T13:00Z"),
        ("asia/kolkata", "2026-06-10", "2026-06-09T18:30Z", "2026-06-10T18:30Z"),
        ("Asia/Kathmandu", "2026-06-10", "2026-06-09T18:15Z", "2026-06-10T18:15Z"),
        ("+14:00", "2026-06-10", "2026-06-09T10:00Z", "2026-06-10T10:00Z"),
        ("-03:30", "2026-06-10", "2026-06-10T03:30Z", "2026-06-11T03:30Z"),
    ],
)
def test_a_day_is_the_zones_own(home, rows, zone, day, begins, ends):
    edges = [datetime.fromisoformat(one).timestamp() for one in (begins, ends)]
    moments = [datetime.fromtimestamp(edge + step, UTC) for edge in edges for step in (-1, 0)]
    transcript(home, *(request(moment.isoformat()) for moment in moments))
    found = rows("day", "--tz", zone)
    assert ([count for _, count in found], found[1][0]) == ([1, 2, 1], day)
    assert rows("day", "--tz", zone, "--since", day, "--until", day) == [(day, 2)]


@pytest.mark.parametrize("variable", ["TZ", "SHIMPIPE_TZ"])
def test_the_default_zone_is_the_local_one(home, variable):
    transcript(home, request("2026-06-09T18:29:59Z"), request("2026-06-09T18:30:00Z"))
    options = ("--since", "2026-06-10", "--format", "json")
    (row,) = shimpipe("report", *options, env={variable: "Asia/Kolkata"}).json["rows"]
    assert (row["day"], row["tokens"]["output_tokens"]) == ("2026-06-10", 100)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--by", "colour"), "use day, week"),
        (("--by", "label:"), "label:KEY"),
        (("--since", "03/04/2026"), "--since: '03/04/2026' is ambiguous"),
        (("--since", ""), "not a date"),
        (("--until", "2026-02-30"), "--until: '2026-02-30' is not a date"),
        (("--since", "2026-06-02", "--until", "2026-06-01"), "later than"),
        (("--tz", "Mars/Olympus"), "not a time zone"),
        (("--tz", "Europe"), "not a time zone"),
        (("--provider", "other"), "invalid choice"),
        (("--label", "team"), "KEY=VALUE"),
        (("--format", "xml"), "invalid choice"),
    ],
)
def test_a_wrong_option_gets_one_line_and_exit_2(call, options, message):
    ran = call("report", *options)
    assert (ran.code, ran.stdout, len(ran.stderr.splitlines())) == (2, b"", 1)
    assert message in ran.stderr
