"""The user's own table."""

import json
import random
import re
from datetime import date
from decimal import Decimal

import pytest

from shimpipe.errors import PriceError
from shimpipe.price_files import MAX_BYTES, load_table
from shimpipe.pricing.notes import MEANINGS, notes_that_apply
from shimpipe.pricing.table import PriceTable, cost_usd, pinned_table, price_for
from shimpipe.tokens import TokenUsage
from tests.prices.golden import MILLION_OF_EACH
from tests.prices.samples import DAY, damaged, entry, table

RATES = {"input_mtok": 1, "output_mtok": 4}


def own(**fields):
    return PriceTable.from_dict(table({"acme/one": entry(**fields)}))


def test_entries_lie_over_the_pinned_table_under_the_users_version(tmp_path):
    data = table({"OpenAI/gpt-5.4": entry(0.1, "0.3")}, aliases={"Ours": "gpt-5.4"})
    path = tmp_path / "prices.json"
    path.write_text(json.dumps(data, indent=1), encoding="utf-8-sig", newline="\r\n")
    laid = load_table(str(path))
    for name in ("ours", "gpt-5.4", "gpt-5.4-2026-03-05"):
        assert cost_usd(name, TokenUsage(10**6, output_tokens=10**6), table=laid) == Decimal("0.4")
    assert price_for("claude-sonnet-5", table=laid).table == "ours-1"
    assert price_for("gpt-5.4", on=DAY, table=load_table(None)).rates.input_mtok == Decimal("2.5")


def test_the_users_names_outrank_pinned_ones_and_survive_a_round_trip():
    models = {
        "acme/gpt-5.4": entry(7),
        "openai/gpt-5-codex": entry(8),
        "a/x": entry(),
        "b/x": entry(2),
    }
    laid = pinned_table().with_entries(table(models, aliases={"gpt-5.1": "b/x"}))
    expected = {"gpt-5.4": 7, "openai/gpt-5.4": 2.5, "gpt-5-codex": 8, "gpt-5.1": 2, "x": None}
    for prices in (laid, PriceTable.from_dict(json.loads(json.dumps(laid.to_dict())))):
        found = {name: price_for(name, on=DAY, table=prices) for name in expected}
        assert {name: p and p.rates.input_mtok for name, p in found.items()} == expected


def test_a_resellers_entry_does_not_answer_for_the_vendors():
    laid = pinned_table().with_entries(table({"openrouter/openai/gpt-5.4": entry(7)}))
    assert price_for("openai/gpt-5.4", on=DAY, table=laid).rates.input_mtok == 2.5
    assert price_for("openai/gpt-5.4", provider="openrouter", table=laid).rates.input_mtok == 7


def test_a_date_before_the_first_rate_is_unpriced():
    prices = own(periods=[{"from": "2027-01-02", "standard": RATES}])
    assert price_for("one", on=date(2027, 1, 1), table=prices) is None
    assert price_for("one", on=DAY, table=prices).rates.input_mtok == 1


def test_a_missing_rate_has_a_stand_in_and_a_note():
    price = price_for("one", speed="fast", region="us", table=own(estimated=True, note="a guess"))
    assert price.tariff(0, 0).cost(MILLION_OF_EACH, 9).total_usd == 1 + 1 + 1 + 1 + 4 + 4
    always = ["tier_unpriced", "region_unpriced", "estimated_price"]
    by_use = ["cache_read_rate_missing", "cache_write_rate_missing", "web_search_unpriced"]
    assert notes_that_apply(price.notes, MILLION_OF_EACH, 9) == always + by_use
    assert notes_that_apply(price.notes, TokenUsage(5), 0) == always
    assert set(price.notes) < set(MEANINGS)


def test_reasoning_has_its_own_rate_and_an_hour_falls_back_to_other_writes():
    rates = RATES | {"cache_read_mtok": 0, "cache_write_mtok": 2, "reasoning_mtok": 9}
    price = price_for("one", table=own(periods=[{"standard": rates}]))
    assert price.tariff(0, 0).cost(MILLION_OF_EACH).total_usd == 1 + 0 + 2 + 2 + 4 + 9
    assert notes_that_apply(price.notes, MILLION_OF_EACH, 0) == ["cache_write_1h_rate_missing"]
    assert notes_that_apply(price.notes, TokenUsage(5, 0, 5), 0) == []


@pytest.mark.parametrize("lacking", [{"speed": "fast"}, {"region": "us"}, {"web_searches": 1}])
def test_a_bare_figure_is_none_where_it_would_need_a_caveat(lacking):
    assert cost_usd("one", TokenUsage(10**6), table=own()) == 1
    assert cost_usd("one", TokenUsage(10**6), table=own(), **lacking) is None


def test_priority_is_fast():
    assert price_for("gpt-6.2-sol", on=DAY, speed="Priority").rates.input_mtok == 4


def tier(**fields):
    return table({"a/b": entry(periods=[{"standard": RATES | fields}])})


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "the table: Expected `object`"),
        ({"date": "2027-01-01"}, "missing required field `version`"),
        ({"version": "1"}, "missing required field `date`"),
        (table(version=" "), "version: give 1 to 100"),
        (table(version=pinned_table().version), "give your table its own"),
        (table(modles={}), "unknown field `modles`"),
        (table({"b": entry()}), "entry 'b': write the name as vendor/model"),
        (table({"a/b": entry(), "A/B": entry()}), "entry 'A/B' is there twice"),
        (table({"a/b": entry(source="")}), "entry 'a/b', source"),
        (table({"a/b": entry(checked="soon")}), "entry 'a/b', checked"),
        (table({"a/b": entry(estimated=True)}), "entry 'a/b', note"),
        (table({"a/b": entry(regions={"us": 0})}), "entry 'a/b', regions.us: must be above 0"),
        (table({"a/b": entry(regions={"US": 2})}), "entry 'a/b', regions: 'US'"),
        (table({"a/b": entry(periods=[])}), "entry 'a/b', periods: give one or more"),
        (table({"a/b": entry(periods=[{"standard": RATES}] * 2)}), "each `from` later"),
        (tier(input_mtok=0), "entry 'a/b', periods[0].standard.input_mtok: must be above 0"),
        (tier(output_mtok=-1), "standard.output_mtok: give a number from 0"),
        (tier(cache_read_mtok="NaN"), "standard.cache_read_mtok: give a number from 0"),
        (tier(output_mtok=1e-13), "standard.output_mtok: give at most 12 decimal places"),
        (tier(output_mtok="$4"), "entry 'a/b', periods[0].standard.output_mtok: Invalid decimal"),
        (tier(cached=1), "periods[0].standard: Object contains unknown field `cached`"),
        (tier(long=RATES), "give both `long` and `long_above`"),
        (tier(long=RATES, long_above=0), "standard.long_above: give 1 to"),
        (table(aliases={"a": "nothing"}), "alias 'a': 'nothing' is not in the table"),
        (table(aliases={"a": "us.anthropic.claude-opus-5"}), "cannot carry a region or tier"),
        (table(aliases={"a": 1}), "alias 'a': Expected `str`"),
    ],
)
def test_a_mistake_is_named(data, message):
    with pytest.raises(PriceError, match=re.escape(message)):
        pinned_table().with_entries(data)


def test_a_damaged_table_is_refused_or_prices_soundly():
    rng, refused = random.Random(1), 0
    data = pinned_table().to_dict()
    data = table({"a/b": data["models"]["openai/gpt-6.2-sol"]}, aliases={"c": "b"})
    for _ in range(1500):
        try:
            prices = PriceTable.from_dict(damaged(data, rng))
        except PriceError:
            refused += 1
        else:
            usd = cost_usd("b", MILLION_OF_EACH, speed="fast", region="us", on=DAY, table=prices)
            assert usd is None or 0 < usd < 1000
    assert 500 < refused < 1500


@pytest.mark.parametrize("content", [b"", b"{", b"\xff\xfe{\0}\0", b"[" * 10**5], ids=len)
def test_a_file_that_is_not_json_is_refused(tmp_path, content):
    (tmp_path / "p.json").write_bytes(content)
    with pytest.raises(PriceError, match=r"p\.json is not JSON"):
        load_table(str(tmp_path / "p.json"))


def test_a_missing_or_huge_file_is_refused(tmp_path):
    with pytest.raises(PriceError, match="cannot read"):
        load_table(str(tmp_path / "p.json"))
    with (tmp_path / "p.json").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(PriceError, match="limit of 32 MiB"):
        load_table(str(tmp_path / "p.json"))
