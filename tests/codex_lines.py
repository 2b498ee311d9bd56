"""Hand-made Codex streams."""

import json

THREAD = "01a2d77c-9012-7f31-9677-19855c6c47eb"


def thread_id(number):
    """A UUIDv7, as the real CLI's are."""
    return f"{THREAD[:24]}{number:012x}"


def lines(*events):
    return b"".join(json.dumps(event, separators=(",", ":")).encode() + b"\n" for event in events)


def usage(input_tokens, output=0, cached=0, written=0, reasoning=0):
    return {
        "input_tokens": input_tokens,
        "cached_input_tokens": cached,
        "cache_write_input_tokens": written,
        "output_tokens": output,
        "reasoning_output_tokens": reasoning,
    }


def opening(thread=THREAD):
    return lines({"type": "thread.started", "thread_id": thread}, {"type": "turn.started"})


def codex_run(*totals, thread=THREAD, **more):
    """One `codex exec --json` process that ends at this running total."""
    return opening(thread) + lines({"type": "turn.completed", "usage": usage(*totals, **more)})
