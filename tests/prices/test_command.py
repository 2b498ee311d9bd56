import json
import re
import shlex
from decimal import Decimal
from pathlib import Path

import pytest

from shimpipe.commands.prices import main
from shimpipe.errors import PriceError, UsageError
from shimpipe.price_files import load_table
from shimpipe.price_refresh import current_estimates, store_document
from shimpipe.pricing.notes import MEANINGS
from shimpipe.pricing.table import pinned_table, price_for
from tests.prices.samples import document, entry, row, table

PAGE = (Path(__file__).parents[2] / "docs" / "prices.md").read_text(encoding="utf-8")


@pytest.fixture
def prices(capsys):
    def run(line, *more):
        assert main([*shlex.split(line), *map(str, more)]) == 0
        out = capsys.readouterr().out
        return json.loads(out, parse_float=Decimal) if "--format json" in line else out

    return run


def test_the_cost_of_some_counts_is_exact(prices):
    counts = "--uncached 2M --output 300k --cache-write 500k --cache-read 1.2M"
    cost = prices(f"cost claude-sonnet-4-6 {counts} --as-of 2027-01-02 --format json")["cost"]
    assert cost["total_usd"] == cost["at_most_usd"] == Decimal("12.735")
    assert cost["cache_savings_usd"] == Decimal("3.24")


@pytest.mark.parametrize(
    ("line", "total", "at_most", "notes"),
    [
        ("claude-opus-5-5 --cache-write 1M --cache-write-1h 1M --speed fast", "26", "26", []),
        ("claude-opus-5-5 --reasoning 1M --web-searches 100 --region us", "23", "23", []),
        ("claude-sonnet-5 --output 1M --speed fast", "10", "10", ["tier_unpriced"]),
        ("gpt-5.5 --uncached 1M", "5", "10", ["context_tier_unknown"]),
        ("gpt-5.5 --uncached 1M --context long", "10", "10", []),
        ("gemini-3.8-flash --uncached 1M --as-of 2026-12-31", "0.75", "0.75", []),
    ],
)
def test_cost_options(prices, line, total, at_most, notes):
    answer = prices(f"cost --as-of 2027-01-02 {line} --format json")
    figures = answer["cost"]["total_usd"], answer["cost"]["at_most_usd"], answer["notes"]
    assert figures == (Decimal(total), Decimal(at_most), notes)
    assert all(MEANINGS[note] in prices(f"cost --as-of 2027-01-02 {line}") for note in notes)


def test_show_has_rates_multiples_source_and_date(prices):
    shown = prices("show claude-sonnet-4.6 --as-of 2027-01-02 --format json")
    assert shown["rates"]["standard"]["output_mtok"] == 15
    assert list(map(float, shown["multiples_of_input"].values())) == [1, 0.1, 1.25, 2, 5, 5]
    assert shown["source"].startswith("https://") and shown["checked"] == str(pinned_table().date)


def test_list_has_a_line_for_each_model(prices):
    assert re.findall(r"^\w+/\S+", prices("list"), re.MULTILINE) == list(
        pinned_table().catalog.models
    )
    assert list(prices("list Haiku-5 --format json")["models"]) == ["anthropic/claude-haiku-5-5"]


def test_current_uses_the_fetched_rates_and_nothing_else_does(prices):
    store_document(document({"gpt-5.4": row(7, 9), "ollama/[red]x": row(0, 0)}))
    line = "cost gpt-5.4 --uncached 100k --format json"
    assert prices(line)["cost"]["total_usd"] == Decimal("0.25")
    assert prices(line, "--current")["cost"]["total_usd"] == Decimal("0.7")
    assert "1 models of other providers" in prices("list --current")
    assert "ollama/[red]x" in prices("list ollama --current")
    assert "(fresh)" in prices("show ollama/[red]x --current")


def test_an_export_is_the_table_under_another_version(prices, tmp_path):
    (path := tmp_path / "own.json").write_text(prices("export"))
    version = pinned_table().version + "+export"
    assert load_table(str(path)).to_dict() == pinned_table().to_dict() | {"version": version}


def test_exported_estimates_are_accepted(prices, tmp_path, litellm_file):
    prices("refresh --from-file", litellm_file)
    (path := tmp_path / "own.json").write_text(prices("export --current"), encoding="utf-8")
    exported, current = load_table(str(path)), current_estimates()
    for name in current.catalog.names:
        if (rates := current.rates_for(name)) and rates.input_mtok:
            assert price_for(name, table=exported).rates == rates, name


def test_the_users_file_comes_from_the_environment_and_prints_safely(prices, tmp_path, monkeypatch):
    model = entry(note="\x1b[2J", periods=[{"from": "2027-01-01", **entry()["periods"][0]}])
    (path := tmp_path / "own.json").write_text(json.dumps(table({"acme/one": model})))
    monkeypatch.setenv("SHIMPIPE_PRICES", str(path))
    shown = prices("show one --as-of 2027-01-01")
    assert "price table ours-1" in shown and "\x1b" not in shown
    with pytest.raises(PriceError, match="its rates start on 2027-01-01"):
        prices("show one --as-of 2026-12-31")


@pytest.mark.parametrize(
    ("line", "error", "message"),
    [
        ("show opus", PriceError, "it selects a model"),
        ("cost gpt-6.2-sool --output 1", PriceError, "similar names are gpt-6.2-sol"),
        ("show gpt-5.4 --provider ollama", PriceError, "there is openai/gpt-5.4"),
        ("list nothing", PriceError, "no model"),
        ("cost gpt-5.4 --output many", UsageError, "not an amount"),
        ("cost gpt-5.4 --speed warp", UsageError, "invalid choice"),
        ("list --current --as-of today", UsageError, "today's rates only"),
        ("refresh --url a --from-file b", UsageError, "not allowed with"),
        ("shew", UsageError, "invalid choice"),
    ],
)
def test_a_mistake_is_one_clear_error(prices, line, error, message):
    with pytest.raises(error, match=message):
        prices(line)


def test_the_documented_examples_are_true(prices, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("our-prices.json").write_text(re.search(r"```json\n(.*?)```", PAGE, re.DOTALL)[1])
    examples = re.findall(r"```console\n\$ shimpipe prices (.*?)\n(.*?)```", PAGE, re.DOTALL)
    assert len(examples) == 3
    for line, output in examples:
        assert prices(line) == output
    assert [note for note in MEANINGS if f"`{note}`" not in PAGE] == []
