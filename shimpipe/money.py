"""Dollars as exact decimals, and their JSON and human spellings."""

from decimal import Decimal

from msgspec import json

ZERO = Decimal(0)
# Writes a Decimal as a JSON number, digit for digit.
encode_json = json.Encoder(decimal_format="number").encode


def tidy(amount: Decimal) -> Decimal:
    """Without trailing zeros. Adding zero keeps 10 from being written as 1E+1."""
    return amount.normalize() + ZERO


def format_usd(amount: Decimal) -> str:
    """Rounded for people, and never to a zero that it is not."""
    if 0 < amount < Decimal("0.00005"):
        return "<$0.0001"
    return f"${amount:,.4f}" if 0 < amount < 1 else f"${amount:,.2f}"
