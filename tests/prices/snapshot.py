"""Trims the two upstream price lists to what the pinned table is generated from."""

import hashlib
import json
import re
from datetime import date
from decimal import Decimal
from importlib.metadata import version
from pathlib import Path

FOLDER = Path(__file__).parent / "snapshots"
VENDORS = ("anthropic", "google", "openai")
# Not text models, fine-tunes, open weights that the vendor does not serve, and resellers' names.
LEFT_OUT = re.compile(
    r"image|audio|tts|realtime|embed|transcri|live|whisper|moderation|banana|omni|lyria|genie"
    r"|robotics|decision|gemma|learnlm|container|gpt-oss|:|\.ft-|gemini-(flash|pro)-1\.5"
)
RATE_KEYS = {
    "input_mtok",
    "output_mtok",
    "cache_read_mtok",
    "cache_write_mtok",
    "cache_write_1h_mtok",
    "output_reasoning_mtok",
    "web_searches_kcount",
}
SPEEDS = {"priority": "fast", "fast": "fast", "ultrafast": "ultrafast", "flex": "flex"}
BEDROCK_ROW = re.compile(r"([a-z-]+)\.anthropic\.claude")
BEDROCK_REGIONS = ("us", "eu", "apac", "au", "jp")
LITELLM_COLUMNS = re.compile(
    r"(?!.*(batches|12hr|audio|image|video|character|decisions))"
    r"(.*_token.*cost|.*cost_per.*token|regional_processing|search_context_cost|provider_specific"
    r"|litellm_provider$|mode$|source$)"
)


def json_lines(items: dict, encode=json.dumps) -> str:
    """An object with one member a line, so that a diff shows what moved."""
    return "{\n" + ",\n".join(f"{json.dumps(k)}: {encode(v)}" for k, v in items.items()) + "\n}"


def sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def read(name: str) -> dict:
    return json.loads((FOLDER / f"{name}.json").read_bytes())


def take(litellm_file: Path, litellm_version: str, today: date) -> None:
    import genai_prices.data

    litellm = trim_litellm(json.loads(litellm_file.read_bytes()))
    sources = {
        "genai-prices": (
            version("genai-prices"),
            Path(genai_prices.data.__file__),
            trim_genai(litellm),
        ),
        "litellm": (litellm_version, litellm_file, litellm),
    }
    manifest = {}
    for name, (release, upstream, rows) in sources.items():
        path = FOLDER / f"{name}.json"
        path.write_bytes((json_lines(rows) + "\n").encode())
        manifest[name] = {
            "version": release,
            "date": today.isoformat(),
            "upstream_sha256": sha256(upstream),
            "sha256": sha256(path),
        }
    (FOLDER / "manifest.json").write_bytes((json.dumps(manifest, indent=2) + "\n").encode())


def trim_litellm(rows: dict) -> dict:
    trimmed = {}
    for name, row in sorted(rows.items()):
        if BEDROCK_ROW.match(name) and "input_cost_per_token" in row:
            columns = ("litellm_provider", "input_cost_per_token", "output_cost_per_token")
            trimmed[name] = {column: row[column] for column in columns}
        elif (
            row.get("litellm_provider") in ("anthropic", "gemini", "openai")
            and row.get("mode") in ("chat", "responses")
            and not LEFT_OUT.search(name)
        ):
            trimmed[name] = {key: row[key] for key in sorted(row) if LITELLM_COLUMNS.match(key)}
    return trimmed


def trim_genai(litellm: dict) -> dict:
    from genai_prices.data import providers

    by_id = {provider.id: provider for provider in providers}
    litellm_names = {name.removeprefix("gemini/") for name in litellm}
    trimmed = {}
    for vendor in VENDORS:
        provider = by_id[vendor]
        for model in provider.models:
            if LEFT_OUT.search(model.id) or (vendor == "google" and "gemini" not in model.id):
                continue

            def matches(name, provider=provider, model=model):
                return next((m for m in provider.models if m.is_match(name)), None) is model

            names = sorted(filter(matches, {model.id, *literals(model.match)}))
            conditional = model.prices if isinstance(model.prices, list) else [model]
            trimmed[f"{vendor}/{model.id}"] = {
                "source": provider.pricing_urls[0],
                "names": names,
                "dated": [
                    n for n in names if matches(n + "-20250101") or matches(n + "-2025-01-01")
                ],
                "litellm_names": sorted(filter(matches, litellm_names.difference(names))),
                "regions": bedrock_regions(by_id["aws"], model) if vendor == "anthropic" else {},
                "prices": [dated_rates(price) for price in conditional],
                "variants": [
                    {"tier": tier, **dated_rates(variant)}
                    for variant in model.price_variants or ()
                    for tier in variant.when.values()
                    if tier in SPEEDS
                ],
            }
    return trimmed


def literals(clause) -> list[str]:
    """The whole names that a match rule spells out. Its prefixes count as exact names only."""
    ((kind, value),) = vars(clause).items()
    if kind in ("or_", "and_"):
        return [name for inner in value for name in literals(inner)]
    fragment = kind == "regex" or re.search(r"([-@]|-0|-2025)$", value) or LEFT_OUT.search(value)
    return [] if fragment else [value]


def dated_rates(price) -> dict:
    constraint = getattr(price, "constraint", None)
    rates = {}
    for key, rate in vars(price.prices).items():
        if key in RATE_KEYS and isinstance(rate, Decimal):
            rates[key] = str(rate)
        elif key in RATE_KEYS and rate is not None:
            (long,) = rate.tiers  # the table has one threshold a model
            rates[key] = [str(rate.base), long.start, str(long.price)]
    return {"from": constraint.start_date.isoformat() if constraint else "", "rates": rates}


def bedrock_regions(aws, model) -> dict[str, str]:
    """What genai-prices' regional Bedrock row charges, over its global one."""

    def input_rate(region):
        name = f"{region}.anthropic.{model.id}"
        row = aws.find_model(name) or aws.find_model(name + "-v1:0")
        if row is None:
            return None
        rate = (row.prices[-1] if isinstance(row.prices, list) else row).prices.input_mtok
        return getattr(rate, "base", rate)

    everywhere = input_rate("global")
    rates = {region: input_rate(region) for region in BEDROCK_REGIONS if everywhere}
    return {region: str(rate / everywhere) for region, rate in rates.items() if rate}
