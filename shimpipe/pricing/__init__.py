"""Rates, price tables and exact costs."""
