"""Totals over the ledger and all local records."""
