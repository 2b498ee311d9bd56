"""The list price of one billed request, worked out apart from the product.

rates.json has USD per million on 2027-01-02: input, cache read, cache write, 1h write, output.
"""

import json
from decimal import Decimal
from pathlib import Path

RATES = json.loads(Path(__file__).with_name("rates.json").read_bytes(), parse_float=Decimal)


def list_price(row):
    if (model := RATES.get(row["model"])) is None:
        raise LookupError(f"add the list price of {row['model']} to tests/live/rates.json")
    is_long = "long" in model and row["input_tokens"] > model["long_above"]
    rates = model["long" if is_long else "base"]
    read, write = row["cache_read_input_tokens"], row["cache_write_input_tokens"]
    hour = row["cache_write_1h_input_tokens"]
    counts = (row["input_tokens"] - read - write, read, write - hour, hour, row["output_tokens"])
    factor = model["fast"] if row["service_tier"] in ("fast", "priority") else 1
    return factor * sum(n * rate for n, rate in zip(counts, rates, strict=True)) / 10**6
