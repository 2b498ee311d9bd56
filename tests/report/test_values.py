"""Which prices a report uses, and what it cannot put a value on."""

import csv
import io
import json
from decimal import Decimal

import pytest

from shimpipe.price_refresh import store_document
from tests.budgets.acme import MODEL, claude_turn, price_table, turn
from tests.codex_lines import codex_run, lines
from tests.report.transcripts import request, transcript

NEXT = "acme/next"


@pytest.fixture
def tripled(tmp_path):
    """A later table, which also knows one more model."""
    return "--prices", price_table(tmp_path / "later.json", "acme-2", 3, [MODEL, NEXT])


def usd(document):
    return str(document["total"]["cost"]["total_usd"])


def below_total(printed):
    return printed[printed.index("Total") :]


def test_an_entry_keeps_its_table_and_the_report_names_them_all(home, meter, report, text, tripled):
    path = transcript(home, request())
    meter(stream := turn())
    assert usd(report()) == "0.04"
    path.rename(path.with_name("moved.jsonl"))
    meter(stream, *tripled)
    transcript(home, request())
    later = report(*tripled)
    assert (usd(later), later["price_tables"]) == ("0.1", ["acme-1", "acme-2"])
    assert "Price tables: acme-1, acme-2" in text()


def test_reprice_values_each_request_at_its_own_tier_and_length(home, report, tripled):
    long = request(input_tokens=100_001, output_tokens=0)
    short = [request(input_tokens=60_000, output_tokens=0) for _ in range(2)]
    transcript(home, request(), request(speed="fast"), long, *short)
    recorded = Decimal("0.02") + Decimal("0.04") + Decimal("2.00002") + 2 * Decimal("0.6")
    assert usd(report()) == str(recorded)
    cost = report("--reprice", *tripled)["total"]["cost"]
    assert (cost["total_usd"], cost["at_most_usd"]) == (3 * recorded, 3 * recorded)


def test_reprice_changes_nothing_stored(home, call, report, tripled):
    transcript(home, request(), request(model=NEXT))
    before, stored = report(), call("ledger", "export").stdout
    assert usd(report("--reprice", *tripled)) == "0.12"
    assert (report(), call("ledger", "export").stdout) == (before, stored)


def test_reprice_uses_the_fetched_prices(home, report, monkeypatch):
    monkeypatch.delenv("SHIMPIPE_PRICES")
    transcript(home, request(model="claude-sonnet-4-6"))
    rates = {"input_cost_per_token": 4e-6, "output_cost_per_token": 2e-5}
    entry = {"litellm_provider": "anthropic", "mode": "chat", **rates}
    store_document(json.dumps({"claude-sonnet-4-6": entry}).encode())
    repriced = report("--reprice")
    assert (usd(repriced), usd(report())) == ("0.006", "0.0045")  # pinned: $3 and $15
    assert "LiteLLM" in repriced["repriced"]


@pytest.mark.parametrize("style", ["table", "markdown", "csv", "json"])
def test_reprice_is_labelled_in_every_format(home, text, tripled, style):
    transcript(home, request())
    assert "acme-2" not in text("--format", style)
    printed = text("--format", style, "--reprice", *tripled)
    assert "repriced" in printed.lower()
    assert ("acme-2" in printed, "acme-1" in printed) == (True, False)


@pytest.fixture
def gaps(home, meter):
    transcript(home, request(), request(model=NEXT))
    meter(codex_run(1000, 100), model=None)
    message = {"id": "m", "model": MODEL, "usage": {"input_tokens": 500}}
    meter(lines({"type": "assistant", "message": message, "session_id": "killed"}))
    broken = home / ".codex/archived_sessions/rollout-2026-06-10T12-00-00-x.jsonl.zst"
    broken.parent.mkdir(parents=True)
    broken.write_bytes(b"no zstd frame")
    return broken


@pytest.mark.parametrize("style", ["table", "markdown"])
def test_what_has_no_value_is_listed_under_the_total(gaps, text, style):
    printed = below_total(text("--format", style))
    assert "$0.0250+" in printed
    assert "Unpriced: acme/next, 1,100 tokens" in printed
    assert "Unknown: 1 increment" in printed
    assert "Counted only in part: 1 increment" in printed
    assert "Unreadable:" in printed


def test_json_lists_what_has_no_value_on_every_scan(gaps, report):
    for found in (report("--by", "model"), report("--by", "model")):
        assert found["unpriced_models"] == [{"model": NEXT, "tokens": 1100}]
        assert [one["path"] for one in found["unreadable_files"]] == [str(gaps)]
        total = found["total"]
        counts = ("unknown_increments", "incomplete_increments", "unpriced_tokens", "complete")
        assert [total[name] for name in counts] == [1, 1, 1100, False]
        assert [row["model"] for row in found["rows"] if row["cost"] is None] == [NEXT, None]


def test_a_row_without_a_value_is_never_a_zero(gaps, text):
    table = text("--by", "model").splitlines()
    ends = {line.split()[0]: line.split()[-1] for line in table if line}
    assert (ends[NEXT], ends["(none)"]) == ("unpriced", "unknown")
    rows = csv.DictReader(io.StringIO(text("--by", "model", "--format", "csv")))
    assert [row["total_usd"] for row in rows] == ["0.025", "", ""]


def test_an_unreadable_file_alone_makes_the_total_a_lower_bound(home, text):
    transcript(home, request())
    chats = home / ".gemini/tmp/app/chats"
    chats.mkdir(parents=True)
    for number in range(12):
        (chats / f"session-{number}.json").write_text('{"messages": [')
    printed = below_total(text())
    assert "$0.0200+" in printed
    assert (printed.count("Unreadable:"), "2 more" in printed) == (11, True)


def test_a_model_filter_says_that_it_cannot_place_unnamed_usage(home, meter, report, text):
    transcript(home, request())
    assert report("--model", MODEL)["notes"] == []
    meter(turn(), model=None)
    assert "leaves out usage whose model is not named" in text("--model", MODEL)


def test_an_unpriced_entry_is_priced_once_a_table_knows_its_model(home, meter, report, tripled):
    path = transcript(home, request(), request(model=NEXT))
    meter(turn(), model=NEXT)
    meter(claude_turn(NEXT))
    assert usd(report()) == "0.02"
    path.unlink()
    for found in (report(*tripled), report()):
        assert (usd(found), found["total"]["complete"]) == ("0.2", True)


def test_rates_that_are_not_certain_are_explained(meter, text):
    meter(turn(200_000, 0))
    meter(turn(), "--speed", "flex")
    printed = below_total(text())
    assert ("$2.0200" in printed, "at most $4.02" in printed) == (True, True)
    assert "the tier has no rate" in printed


def test_a_clis_own_figure_is_named_as_such(meter, report, text):
    vouched = b'"costUSD":0.5,"costBasis":"list","inputTokens"'
    meter(claude_turn(NEXT).replace(b'"inputTokens"', vouched))
    assert usd(report()) == "0.5"
    assert "a CLI's own figure" in text()
