"""Token counts, prices and budgets for the JSON streams of coding-agent CLIs."""

__version__ = "0.1.0"
