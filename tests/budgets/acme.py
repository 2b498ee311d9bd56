"""Price tables with round rates that no date changes, and streams to go with them."""

import json
from itertools import count

from tests.codex_lines import codex_run, lines

MODEL = "acme/coder"
_numbers = count()


def price_table(path, version="acme-1", factor=1, models=(MODEL,)):
    """Per million: $10 input, $1 cache read, $100 output. Fast, or a prompt over 100k, doubles."""

    def rates(times):
        scale = times * factor
        inputs = dict.fromkeys(
            ("input_mtok", "cache_write_mtok", "cache_write_1h_mtok"), 10 * scale
        )
        return {**inputs, "cache_read_mtok": scale, "output_mtok": 100 * scale}

    period = {"standard": {**rates(1), "long_above": 100_000, "long": rates(2)}, "fast": rates(2)}
    entry = {"source": "https://example.com/prices", "checked": "2026-01-01", "periods": [period]}
    table = {"version": version, "date": "2026-01-01", "models": dict.fromkeys(models, entry)}
    path.write_text(json.dumps(table))
    return path


def turn(input_tokens=1000, output=100, **more):
    """A whole Codex run in a new thread: by default 1,100 tokens, worth $0.02."""
    return codex_run(input_tokens, output, thread=f"thread-{next(_numbers)}", **more)


def claude_turn(model=MODEL, **usage):
    """Of 1,000 uncached input and 100 output tokens, unless `usage` says otherwise."""
    usage = {"input_tokens": 1000, "output_tokens": 100, **usage}
    total = {
        "inputTokens": usage["input_tokens"],
        "outputTokens": usage["output_tokens"],
        "cacheReadInputTokens": usage.get("cache_read_input_tokens", 0),
        "cacheCreationInputTokens": usage.get("cache_creation_input_tokens", 0),
    }
    result = {"type": "result", "session_id": f"session-{next(_numbers)}", "usage": usage}
    return lines({**result, "modelUsage": {model: total}})
