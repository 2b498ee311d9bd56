from decimal import Decimal

import pytest

from shimpipe.pricing.table import PriceTable, pinned_table, price_for
from tests.prices.samples import DAY, entry, table

SONNET = "anthropic/claude-sonnet-4-5"
ARN = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/Ab12"


@pytest.mark.parametrize(
    ("name", "found"),
    [
        (" Claude-Sonnet-4-5 ", (SONNET, "", "")),
        ("anthropic/claude-sonnet-4-5-20250929[1M]", (SONNET, "", "")),
        ("github-copilot/claude-sonnet-4.5", (SONNET, "", "")),
        ("claude-sonnet-4-5@20250929", (SONNET, "", "")),
        ("vertex_ai/claude-sonnet-4-5@default", (SONNET, "", "")),
        ("publishers/anthropic/models/claude-sonnet-4-5@20250929", (SONNET, "", "")),
        ("projects/p/locations/eu/publishers/a/models/claude-sonnet-4-5", (SONNET, "eu", "")),
        ("anthropic.claude-sonnet-4-5-20250929-v1:0", (SONNET, "", "")),
        ("global.anthropic.claude-sonnet-4-5-20250929-v1:0", (SONNET, "global", "")),
        ("amazon-bedrock/eu.anthropic.claude-sonnet-4-5-v1[1m]", (SONNET, "eu", "")),
        ("claude-3-5-sonnet-v2@20241022", ("anthropic/claude-3-5-sonnet", "", "")),
        ("claude-sonnet-4-20250514", ("anthropic/claude-sonnet-4-0", "", "")),
        ("claude-fable-5.1", ("anthropic/claude-fable-5-1", "", "")),
        ("claude-opus-4.8-fast", ("anthropic/claude-opus-4-8", "", "fast")),
        ("openai/gpt-5-flex", ("openai/gpt-5", "", "flex")),
        ("gpt-6.2-sol-2026-11-17", ("openai/gpt-6.2-sol", "", "")),
        ("gpt-4o-2024-05-13", ("openai/gpt-4o-2024-05-13", "", "")),
        ("models/gemini-3.8-flash", ("google/gemini-3.8-flash", "", "")),
        ("gemini/gemini-3.8-flash", ("google/gemini-3.8-flash", "", "")),
    ],
)
def test_a_spelling_leads_to_its_entry(name, found):
    assert pinned_table().catalog.find(name) == found


@pytest.mark.parametrize(
    "name",
    [
        *("opus", "sonnet", "haiku", "auto", "sonnet[1m]", "<synthetic>", "", "/", "openai/", ARN),
        *("gpt-6.2", "gpt-6.2-sol-mini", "my-gpt-5.4", "claude-sonnet-4-55", "claude-opus-5-7"),
        *("gpt-4o-2025-01-01", "claude-sonnet-5-20271399", "claude-sonnet-4-6-fast"),
        *("openai/claude-sonnet-5", "openrouter/openai/gpt-5.4", "ollama/gpt-5.4", "\ud800"),
        pytest.param("anthropic." * 100_000, id="long"),
    ],
    ids=ascii,
)
def test_anything_else_is_unpriced(name):
    assert price_for(name, on=DAY) is None


def test_a_similar_model_lends_no_price():
    own = PriceTable.from_dict(table({"openai/gpt-5.4": entry()}))
    assert price_for("gpt-5.4", table=own).rates.input_mtok == 1
    assert price_for("gpt-5.4-mini", table=own) is None


@pytest.mark.parametrize(
    ("provider", "priced"),
    [("OpenAI", True), ("codex", True), ("copilot", True), ("anthropic", False), ("ollama", False)],
)
@pytest.mark.parametrize("name", ["gpt-5.4", "openai/gpt-5.4"])
def test_a_provider_must_serve_the_model(name, provider, priced):
    assert (price_for(name, provider=provider) is not None) is priced


def test_an_arn_is_priced_through_an_alias():
    own = pinned_table().with_entries(table(aliases={ARN: "claude-sonnet-4.6"}))
    assert price_for(ARN, on=DAY, table=own).rates.input_mtok == 3


@pytest.mark.parametrize(
    ("name", "region", "rate", "notes"),
    [
        ("claude-opus-5-6", "us", "4.4", ()),
        ("us.anthropic.claude-opus-5-6", "not_available", "4.4", ()),
        ("us.anthropic.claude-opus-5-6", "us", "4.4", ()),
        ("us-gov.anthropic.claude-opus-5-5", None, "4.8", ()),
        ("us.anthropic.claude-sonnet-4-20250514-v1:0", None, "3", ()),
        ("global.anthropic.claude-opus-5-6", "", "4", ()),
        ("claude-opus-5-6", "mars", "4", ("region_unpriced",)),
    ],
)
def test_a_region_multiplies_token_rates_once(name, region, rate, notes):
    price = price_for(name, on=DAY, region=region)
    assert (price.rates.input_mtok, price.notes) == (Decimal(rate), notes)
    assert price.rates.web_search_kcount == 10
    assert price.standard == price_for(pinned_table().catalog.find(name)[0], on=DAY).rates
