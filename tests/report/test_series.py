"""Requests that are entered as a series leave the ledger as they would one by one."""

from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from shimpipe.accounting import series
from shimpipe.records import intake
from tests.ledger.ledgers import Ledger
from tests.report.transcripts import request, transcript

START = datetime(2026, 6, 10, 23, 40, tzinfo=UTC)
ODDITIES = (
    {"input_tokens": 400_000},
    {"model": "claude-haiku-4-5"},
    {"model": "unheard-of"},
    {"speed": "fast"},
    {"output_tokens_details": {"thinking_tokens": 10**6}},
    {"input_tokens": "damaged"},
    {"name": "msg_that_turns_up_again_and_again"},
)


def requests(pick, name):
    at, rarity, model = START, pick.choice([4, 40, 999]), "gpt-5.4"
    oddity = pick.choice(ODDITIES)
    for number in range(pick.choice([3, 40, 400])):
        at += timedelta(seconds=pick.choice([0, 1, 2, 20]))
        more = {"name": f"msg_{name}_{number:020}", "model": model}
        more |= {"input_tokens": pick.randint(1, 9000)}
        more |= {} if pick.randrange(rarity) else oddity
        prompt, answer = request(at.isoformat(), **more).splitlines(keepends=True)
        yield answer if pick.randrange(5) else prompt + answer


def outcome(seed, home, state):
    """A thread and its fork are read, grow, and are read again."""
    pick, ledger = Random(seed), Ledger(str(state))
    parent = [*requests(pick, "parent")]
    fork = [*parent[: pick.randrange(len(parent))], *requests(pick, "fork")]
    for part in (pick.random(), 1):
        for name, lines in (("parent", parent), ("fork", fork)):
            transcript(home, *lines[: round(len(lines) * part)], thread=name)
        report = ledger.report("--by", "day,thread,model")
    return report, ledger.export(), ledger.contents()["shimpipe_totals"]


@pytest.mark.parametrize("seed", range(25))
def test_the_report_and_the_ledger_are_those_without_series(seed, home, tmp_path, monkeypatch):
    monkeypatch.setattr(intake, "now", lambda: 1_800_000_000 * 10**6)
    with_series = outcome(seed, home, tmp_path / "with")
    monkeypatch.setattr(series, "series_of", lambda *_: None)
    assert with_series == outcome(seed, home, tmp_path / "without")


def test_alike_requests_are_one_page_and_add_up(home, tmp_path):
    transcript(home, *(request() for _ in range(50)))
    ledger = Ledger(str(tmp_path / "ledger"))
    total = ledger.report()["total"]
    assert (total["tokens"]["input_tokens"], total["cost"]["total_usd"]) == (50_000, 1)
    assert ledger.sql("SELECT steps IS NULL FROM shimpipe_facts WHERE kind = 0") == [(0,)]
