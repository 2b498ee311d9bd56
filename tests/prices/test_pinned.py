"""The pinned table against its snapshots, its golden file and independent figures."""

import random
import re
import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import pytest
from genai_prices import Usage, calc_price
from msgspec import structs

from shimpipe.pricing.table import PINNED_PATH, PriceTable, cost_usd, pinned_table, price_for
from shimpipe.pricing.unpriced import why_unpriced
from shimpipe.tokens import TokenUsage
from tests.prices import generate, golden, snapshot
from tests.prices.merge import Merge
from tests.prices.samples import DAY

REGENERATE = "run `python -m tests.prices.generate`, and read the diff"
# Input, cache read, write, 1h write and output; the threshold and long rates; the fast multiple.
LIST_PRICES = [
    ("gpt-6.2-sol", "2 .1 2.5 2.5 10", 272000, "4 .2 5 5 15", 2),
    ("gpt-6-luna", ".1 .01 .125 .125 .5", 272000, ".2 .02 .25 .25 .75", 2),
    ("gpt-6.2-astra", "8 .4 10 10 40", 272000, "16 .8 20 20 60", 2),
    ("gpt-5.4", "2.5 .25 2.5 2.5 15", 272000, "5 .5 5 5 22.5", None),
    ("gpt-5.1", "1.25 .125 1.25 1.25 10", None, "", None),
    ("gpt-5.5", "5 .5 5 5 30", 272000, "10 1 10 10 45", None),
    ("claude-opus-5-6", "4 .2 5 8 20", None, "", None),
    ("claude-opus-5-5", "4 .2 5 8 20", None, "", 2),
    ("claude-sonnet-4-6", "3 .3 3.75 6 15", None, "", None),
    ("claude-sonnet-5", "2 .2 2.5 4 10", None, "", None),
    ("claude-haiku-5-5", ".1 .01 .125 .2 .5", 100000, ".5 .05 .625 1 2.5", None),
    ("claude-haiku-4-5-20251001", "1 .1 1.25 2 5", None, "", None),
    ("gemini-3.8-flash", "1.5 .15 1.5 1.5 7.5", None, "", None),
    ("gemini-3.5-flash-lite", ".3 .03 .3 .3 2.5", None, "", None),
    ("gemini-3.1-pro-preview", "2 .2 2 2 12", 200000, "4 .4 4 4 18", None),
    ("gemini-3.1-pro-preview-customtools", "2 .2 2 2 12", 200000, "4 .4 4 4 18", None),
]


def test_the_table_is_what_the_snapshots_generate():
    expected = generate.table_text(Merge()).splitlines()
    assert Path(PINNED_PATH).read_text().splitlines() == expected, REGENERATE


def test_no_price_has_moved():
    assert golden.text().splitlines() == golden.PATH.read_text().splitlines(), REGENERATE


def test_the_snapshots_are_as_they_were_taken():
    digests = {name: source["sha256"] for name, source in snapshot.read("manifest").items()}
    assert digests == {
        name: snapshot.sha256(snapshot.FOLDER / f"{name}.json")
        for name in ("genai-prices", "litellm")
    }


def test_the_snapshot_is_of_the_installed_genai_prices():
    assert snapshot.trim_genai(snapshot.read("litellm")) == snapshot.read("genai-prices")


def test_the_generator_reports_a_disagreement():
    report = "gemini-3.8-flash standard: input_mtok 1.5 | 0.75, output_mtok 7.5 | 3.75"
    assert any(line.startswith(report) for line in Merge().disagreements)


def test_the_table_passes_the_checks_on_a_users_table():
    data = pinned_table().to_dict()
    assert PriceTable.from_dict(data).to_dict() == data


@pytest.mark.parametrize(("model", "short", "above", "long", "fast"), LIST_PRICES)
def test_list_prices(model, short, above, long, fast):
    for speed, times in {"standard": 1, "fast": fast}.items():
        if times:
            price = price_for(model, on=DAY, speed=speed)
            listed = [rates for rates in (price.rates, price.long_rates) if rates]
            assert [rate for rates in listed for rate in structs.astuple(rates)[:5]] == [
                Decimal(rate) * times for rate in f"{short} {long}".split()
            ]
            assert price.long_above == above


@pytest.mark.parametrize(
    ("model", "tokens", "prompt", "usd"),
    [
        ("gpt-5.6-terra", TokenUsage(935040, 875306, 57610, 0, 11150), 0, "0.4571342"),
        ("gpt-5.5", TokenUsage(278476, 7936, 0, 0, 630), 278476, "2.741686"),
        ("gpt-5.5", TokenUsage(272000), 272000, "1.36"),
        ("gpt-5.5", TokenUsage(272001), 272001, "2.72001"),
        ("claude-opus-5", TokenUsage(344139, 0, 344139, 344139), 344139, "3.44139"),
        ("us.anthropic.claude-sonnet-4-6", TokenUsage(10**6), 0, "3.3"),
    ],
)
def test_costs_that_other_meters_got_wrong(model, tokens, prompt, usd):
    assert cost_usd(model, tokens, prompt_tokens=prompt, on=DAY) == Decimal(usd)


def test_a_price_changes_on_its_day():
    rates = [
        price_for("gemini-3.8-flash", on=date(2027, 1, 1) - timedelta(n)).rates for n in (1, 0)
    ]
    assert [rate.input_mtok for rate in rates] == [Decimal("0.75"), Decimal("1.5")]


@pytest.mark.parametrize("vendor", snapshot.VENDORS)
def test_every_rate_agrees_with_the_calculator_of_genai_prices(vendor):
    rng = random.Random(5)
    models = {k: m for k, m in snapshot.read("genai-prices").items() if k.startswith(vendor)}
    assert len(models) > 20
    for key, model in models.items():
        periods = pinned_table().catalog.entry(key).periods
        days = {DAY} | {p.start - timedelta(n) for p in periods if p.start for n in (0, 1)}
        speeds = {"standard"} | {variant["tier"] for variant in model["variants"]}
        for day, speed in sorted((day, speed) for day in days for speed in speeds):
            price = price_for(key, on=day, speed=speed)
            threshold = price.long_above or 300_000
            for prompt in (threshold, threshold + 1):
                read, write, output = (rng.randrange(1, 40_000) for _ in range(3))
                tokens = TokenUsage(prompt, read, write, rng.randrange(write), output)
                searches = 3 if "web_searches_kcount" in model["prices"][-1]["rates"] else 0
                theirs = calc_price(
                    Usage(
                        input_tokens=prompt,
                        cache_read_tokens=read,
                        cache_write_tokens=write,
                        cache_write_1h_tokens=tokens.cache_write_1h_input_tokens,
                        output_tokens=output,
                        web_searches=searches,
                    ),
                    rng.choice(model["names"]),
                    provider_id=vendor,
                    genai_request_timestamp=datetime.combine(day, time(12), UTC),
                    price_context={"speed": speed, "service_tier": speed},
                )
                ours = price.tariff(prompt, prompt).cost(tokens, searches)
                assert ours.total_usd == theirs.total_price, (key, day, speed, prompt)


@pytest.mark.parametrize("cli", ["codex", "claude", "gemini", "opencode", "copilot"])
def test_every_model_on_offer_has_a_price_or_a_reason(cli):
    text = Path(__file__).with_name("offered.txt").read_text()
    offered = re.search(rf"^{cli} \S+:\n((?:.+\n)+)", text, re.MULTILINE)[1].split()
    unpriced = [name for name in offered if not price_for(name, on=DAY, provider=cli)]
    assert [name for name in unpriced if not why_unpriced(name)] == []
    assert len(unpriced) < len(offered) / 2


def test_pricing_a_plain_name_loads_nothing_heavy_and_decodes_one_entry():
    script = """if True:
        import sys, decimal, re, msgspec
        before = set(sys.modules)
        re._compile = None
        from shimpipe.pricing.table import pinned_table, price_for
        price_for("gpt-6.2-sol")
        print(sum(type(e) is not msgspec.Raw for e in pinned_table().catalog.models.values()))
        print(*set(sys.modules) - before)
    """
    decoded, *modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    heavy = {"orjson", "json", "pathlib", "hashlib", "dataclasses", "shimpipe.pricing.litellm"}
    assert (decoded, heavy.intersection(modules)) == ("1", set())
