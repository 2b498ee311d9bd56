"""Small tables and documents, and a way to damage them."""

import copy
import json
from datetime import date

DAY = date(2027, 1, 2)
JUNK = [None, True, 0, -1, -0.0, 1e-30, 1e308, 10**40, float("nan"), float("inf"), "", "x", "NaN"]
JUNK += ["sNaN", "1e999999999999999999999", "\ud800", "\x1b[2J", [], [[]], {}, {"a": {}}, 0.5, 7]


def entry(input_mtok=1, output_mtok=4, **fields):
    periods = [{"standard": {"input_mtok": input_mtok, "output_mtok": output_mtok}}]
    return {
        "source": "https://example.com/prices",
        "checked": "2027-01-01",
        "periods": periods,
    } | fields


def table(models=None, **fields):
    return {"version": "ours-1", "date": "2027-01-01", "models": models or {}} | fields


def row(input_mtok, output_mtok, provider="openai", **columns):
    rates = {"input_cost_per_token": input_mtok / 1e6, "output_cost_per_token": output_mtok / 1e6}
    return {"litellm_provider": provider, **rates, **columns}


def document(rows) -> bytes:
    return json.dumps(rows).encode()


def damaged(data, random):
    """A copy with one value, at any depth, removed or replaced by junk."""
    data = parent = copy.deepcopy(data)
    while True:
        key = random.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        if not isinstance(parent[key], dict | list) or not parent[key] or random.random() < 0.15:
            break
        parent = parent[key]
    if random.random() < 0.2:
        del parent[key]
    else:
        parent[key] = random.choice(JUNK)
    return data
