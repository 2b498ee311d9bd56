"""Amounts as people type them: 200k, 1.5M, 1_000_000, $2.50."""

from __future__ import annotations

import re
from decimal import Decimal

from shimpipe.errors import UsageError
from shimpipe.tokens import TokenWeights

AMOUNT = r"(\d{1,3}(?:([,_ ])\d{3})(?:\2\d{3})*|[\d_]*)(\.\d*)?(e\d{1,2})? ?([kmb]?)"
SCALES = {"": 0, "k": 3, "m": 6, "b": 9}
LARGEST = 10**18


def parse_amount(text: str, examples: str = "200k, 1.5M or 1_000_000") -> Decimal:
    found = re.fullmatch(AMOUNT, text.strip().lower(), re.ASCII) if len(text) < 40 else None
    digits = re.sub("[,_ ]", "", found[1]) + (found[3] or "") if found else ""
    if not found or not digits.strip("."):
        if re.fullmatch(r"\s*\d+,\d+\s*[kmb]?\s*", text, re.IGNORECASE):
            raise UsageError(f"{text!r} is ambiguous: write decimals with a point, as in 2.50")
        raise UsageError(f"{text!r} is not an amount; write it like {examples}")
    if found[2] == "," and found[1].count(",") == 1 and (found[5] or found[1][0] == "0"):
        raise UsageError(f"{text!r} is ambiguous: leave the comma out, or use a decimal point")
    amount = Decimal(digits + (found[4] or "")).scaleb(SCALES[found[5]])
    if amount > LARGEST:
        raise UsageError(f"{text!r} is too large")
    return amount


def parse_count(text: str) -> int:
    amount = parse_amount(text)
    if re.fullmatch(r"\s*\d{1,3}\.\d{3}\s*", text):
        raise UsageError(f"{text!r} is ambiguous: write thousands without a point, as in 1500")
    if amount != int(amount):
        raise UsageError(f"{text!r} is not a whole number")
    return int(amount)


def parse_usd(text: str) -> Decimal:
    bare = re.sub(r"(?i)^\s*(?:\$|usd)|(?:\$|usd)\s*$", "", text, count=1)
    if re.fullmatch(r"\s*\d{1,3},\d{3}\s*", bare):
        plain = bare.strip().replace(",", "")
        raise UsageError(f"{text!r} is ambiguous: write {plain}, or use a decimal point")
    if bare.startswith("."):  # what a shell leaves of an unquoted $2.50
        raise UsageError(f"{text!r} is ambiguous: write 0{bare}, or quote the $ as in '$2.50'")
    return parse_amount(bare, "2.50 or '$2.50'")


def parse_percent(text: str) -> Decimal:
    percent = parse_amount(text.strip().removesuffix("%"), "80 or 80%")
    if 0 < percent < 1 and "%" not in text:
        raise UsageError(f"{text!r} is ambiguous: write {percent.scaleb(2):f}% or {percent}%")
    if not 0 < percent <= 100:
        raise UsageError(f"{text!r} is not a percentage above 0 and up to 100")
    return percent


def parse_weights(text: str) -> TokenWeights:
    """`class=weight` pairs, or six weights in order. A class left out weighs 1."""
    names = TokenWeights.__struct_fields__
    items = [item for item in text.split(",") if item.strip()]
    if "=" not in text and len(items) == len(names):
        items = [f"{name}={item}" for name, item in zip(names, items, strict=True)]
    weights = {}
    for item in items:
        word, _, weight = item.partition("=")
        name = word.strip().lower().replace("-", "_")
        name = "uncached_input" if name == "uncached" else name
        if name not in names or name in weights:
            raise UsageError(f"{item!r}: give CLASS=WEIGHT, once each, for {', '.join(names)}")
        weights[name] = parse_amount(weight, "0.1 or 5")
    return TokenWeights(**weights)
