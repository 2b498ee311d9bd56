import random
from datetime import date
from decimal import Decimal

import pytest
from msgspec import json, structs

from shimpipe.errors import PriceError
from shimpipe.pricing.estimates import Estimates
from shimpipe.pricing.litellm import Document, parse_document
from shimpipe.pricing.table import pinned_table, price_for
from shimpipe.tokens import TokenUsage
from tests.prices import snapshot
from tests.prices.golden import MILLION_OF_EACH
from tests.prices.samples import DAY, JUNK, damaged, document, entry, row, table

MILLION = TokenUsage(10**6)


def estimates(rows, prices=None, on=DAY):
    return Estimates(prices, parse_document(document(rows), DAY), on=on)


def five_rates(rates):
    return [float(rate) for rate in structs.astuple(rates)[:5]]


def test_a_fetched_rate_moves_estimates_and_never_the_table():
    current = estimates({"gpt-5.4": row(7, 9)})
    for name in ("gpt-5.4", "openai/gpt-5.4", "gpt-5-4"):
        assert current.price_tokens(name, MILLION).total_usd == 7
    assert price_for("gpt-5.4", on=DAY).rates.input_mtok == Decimal("2.5")


def test_a_row_that_names_no_provider_is_the_vendors():
    current = estimates({"gpt-5.4": row(7, 9, None), "new": row(1, 2, None)})
    assert [current.rates_for(name).input_mtok for name in ("gpt-5.4", "new")] == [7, 1]


def test_what_a_row_lacks_stays_as_pinned():
    current = estimates({"gpt-6.2-sol": row(3, 9)})
    assert five_rates(current.rates_for("gpt-6.2-sol")) == [3, 0.1, 2.5, 2.5, 9]
    assert current.rates_for("gpt-6.2-sol", context="long").input_mtok == 4
    assert current.rates_for("gpt-6.2-sol", speed="ultrafast").input_mtok == 6
    assert current.rates_for("gpt-6.2-sol", region="us").input_mtok == Decimal("3.3")
    assert current.rates_for("claude-opus-5-6").input_mtok == 4


def test_the_real_file_takes_no_known_price_away(litellm_file):
    current = Estimates(None, parse_document(litellm_file.read_bytes(), DAY), on=DAY)
    for name in pinned_table().catalog.names:
        for speed in ("standard", "fast", "ultrafast", "flex"):
            known = price_for(name, on=DAY, speed=speed).notes
            assert current.rates_for(name, speed=speed).input_mtok > 0
            notes = current.notes_for(name, TokenUsage(3, 1, 1), 1, speed=speed)
            assert set(notes) <= set(known), name
    assert five_rates(current.rates_for("claude-sonnet-4-6")) == [3, 0.3, 3.75, 6, 15]
    assert [current.rates_for(name) for name in ("auto", "opus", "sonnet", "haiku")] == [None] * 4


def test_a_document_that_lags_a_dated_change_does_not_undo_it():
    rows = snapshot.read("litellm")
    assert rows["gemini/gemini-3.8-flash"]["input_cost_per_token"] == 7.5e-7
    current = estimates(rows, on=date(2027, 3, 1))
    assert current.rates_for("gemini-3.8-flash").input_mtok == 1.5
    assert current.rates_for("gpt-6.2-sol", speed="ultrafast").input_mtok == 12


def test_the_users_own_entry_outranks_the_document():
    prices = pinned_table().with_entries(table({"openai/gpt-5.4": entry(1)}))
    current = estimates({"gpt-5.4": row(7, 9), "gpt-5.4-2026-03-05": row(7, 9)}, prices)
    assert [current.rates_for(n).input_mtok for n in ("gpt-5.4", "gpt-5.4-2026-03-05")] == [1, 1]


def test_a_free_model_is_allowed_but_not_over_a_price_or_for_a_bare_name():
    names = ("gpt-5.4", "github_copilot/gpt-5.4", "ollama/llama3", "reseller/gpt-9")
    current = estimates(dict.fromkeys(names, row(0, 0)))
    assert [current.price_tokens(name, MILLION).total_usd for name in names] == [2.5, 2.5, 0, 0]
    assert current.price_tokens("gpt-9", MILLION) is None


def test_a_bare_name_needs_its_sources_to_agree():
    rows = {"a/same": row(1, 2), "b/c/same": row(1, 2), "a/split": row(1, 2), "b/split": row(1, 3)}
    current = estimates(rows | {"a/gpt-5.4": row(9, 9), "a/auto": row(1, 1)})
    assert current.rates_for("same").output_mtok == 2
    assert current.rates_for("split") is current.rates_for("auto") is None
    assert current.rates_for("split", provider="b").output_mtok == 3
    assert current.rates_for("gpt-5.4").input_mtok == 2.5


def test_tiers_come_from_a_multiplier_or_from_columns():
    cache = {"cache_read_input_token_cost": 2e-7, "cache_creation_input_token_cost": 2.5e-6}
    columns = {
        "input_cost_per_token_priority": 4e-6,
        "output_cost_per_token_priority": 3e-5,
        "input_cost_per_token_ultrafast": 6e-6,
        "output_cost_per_token_ultrafast": 4e-5,
        "cache_read_input_token_cost_ultrafast": 1e-6,
        "input_cost_per_token_above_200k_tokens": 8e-6,
        "output_cost_per_token_above_200k_tokens": 2e-5,
    }
    times = {"provider_specific_entry": {"fast": 6, "us": 1.5}}
    current = estimates({"c": row(2, 10, **cache, **columns), "m": row(2, 10, **cache, **times)})
    assert five_rates(current.rates_for("c", speed="fast")) == [4, 0.4, 5, 5, 30]
    assert five_rates(current.rates_for("c", speed="ultrafast")) == [6, 1, 7.5, 7.5, 40]
    assert five_rates(current.rates_for("c", context="long")) == [8, 0.8, 10, 10, 20]
    assert five_rates(current.rates_for("m", speed="fast")) == [12, 1.2, 15, 15, 60]
    assert current.rates_for("m", region="us").input_mtok == 3


def test_premium_savings_and_context():
    current, tokens = Estimates(on=DAY), TokenUsage(2 * 10**6, 10**6)
    assert (current.status, current.date) == ("bundled", pinned_table().date)
    assert current.speed_premium_usd("gpt-6.2-sol", tokens, speed="fast") == Decimal("2.1")
    assert current.speed_premium_usd("gpt-6.2-sol-fast", tokens, context="long") == Decimal("4.2")
    assert current.speed_premium_usd("gpt-6.2-sol", tokens) == 0
    assert current.speed_premium_usd("gpt-6.2-sol", tokens, speed="flex") is None
    assert current.cache_savings_usd("gpt-6.2-sol", tokens) == Decimal("1.9")
    assert current.cache_savings_usd("x", tokens) is current.speed_premium_usd("x", tokens) is None
    for context, bounds in {"short": (2, 2), "long": (4, 4), "unknown": (2, 4)}.items():
        cost = current.price_tokens("gpt-6.2-sol", MILLION, context=context)
        assert (cost.total_usd, cost.at_most_usd) == bounds
    assert current.notes_for("gpt-6.2-sol", TokenUsage(272_000), context="unknown") == []


@pytest.mark.parametrize(
    "rate",
    [None, True, "1", -1e-6, float("nan"), float("inf"), 10**400],
    ids=lambda rate: str(rate)[:9],
)
@pytest.mark.parametrize("column", ["input_cost_per_token", "output_cost_per_token"])
def test_a_row_without_usable_rates_is_dropped(column, rate):
    rows = {"good": row(1, 2), "bad": row(1, 2) | {column: rate}, "worse": []}
    assert list(parse_document(document(rows), DAY).models) == ["openai/good"]


@pytest.mark.parametrize(
    "content",
    [b"", b"{}", b"[1]", b"null", b"<html>", b"\xff", b"[" * 10**5, b"9" * 5000, b'{"a":{"b":1}}'],
    ids=len,
)
def test_the_parser_raises_one_error(content):
    with pytest.raises(PriceError):
        parse_document(content, DAY)


def test_a_damaged_row_is_dropped_or_prices_soundly():
    rng, rows, parsed = random.Random(2), snapshot.read("litellm"), 0
    for _ in range(600):
        name = rng.choice(["gpt-6.2-sol", "claude-opus-5-5", "gemini/gemini-3.1-pro-preview"])
        broken = {name: damaged(damaged(rows[name], rng), rng), str(rng.choice(JUNK)): row(1, 2)}
        try:
            fetched = parse_document(document(broken), DAY)
        except PriceError:
            continue
        parsed += 1
        stored = json.decode(json.encode(fetched), type=Document)
        cost = Estimates(None, stored, on=DAY).price_tokens(name, MILLION_OF_EACH, speed="fast")
        assert cost.total_usd.is_finite() and cost.total_usd > 0
    assert parsed > 500
