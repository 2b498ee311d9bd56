"""Writes the same events in other ways, none of which changes what they used."""

import json

# Keys that hold what a person, a model or a tool wrote.
PROSE = {"text", "content", "output", "aggregated_output", "stdout", "result", "response"}
PROSE |= {"command", "delta", "deltaContent", "partialOutput", "last_agent_message"}
TOOL_DATA = {"input", "parameters", "arguments", "args", "tool_use_result", "toolUseResult"}
BY_MODEL = {"models", "modelUsage", "model_usage_since_last_result", "modelMetrics"}
COMPACT, SPACED, WIDE = (",", ":"), (", ", ": "), (" ,\t", " : ")


def documents(content):
    text, decoder, at = content.decode(), json.JSONDecoder(), 0
    while text[at:].strip():
        value, at = decoder.raw_decode(text, text.index(text[at:].lstrip()[0], at))
        yield value


def spelled(value, separators=COMPACT, margin="", ascii_only=False):
    text = json.dumps(value, separators=separators, ensure_ascii=ascii_only)
    return f"{margin}{text}{margin}\n".encode()


def past_every_fast_path(content):
    """No line begins, and no key is followed, as a fast path expects."""
    return b"".join(spelled(value, WIDE, " ") for value in documents(content))


def respaced(content, random):
    return b"".join(
        spelled(value, random.choice((COMPACT, COMPACT, SPACED, WIDE)), "", random.random() < 0.5)
        for value in documents(content)
    )


def reordered(content, random):
    """Half the objects keep their first keys, so that a line still begins as usual."""

    def shuffled(value, key=None):
        if isinstance(value, list):
            return [shuffled(one) for one in value]
        if not isinstance(value, dict):
            return value
        items = [(name, shuffled(one, name)) for name, one in value.items()]
        kept = len(items) if key in BY_MODEL else random.choice((0, 0, 1, 2, 3, len(items)))
        return dict(items[:kept] + random.sample(items[kept:], len(items[kept:])))

    return b"".join(spelled(shuffled(value)) for value in documents(content))


def with_lookalikes(content, random, lookalikes):
    """Events turn up as text in what was said or printed, and as objects in tools' data."""

    def planted(value, key=None):
        if isinstance(value, str) and key in PROSE:
            return value + "\n" + spelled(random.choice(lookalikes)).decode()
        if isinstance(value, list):
            return [planted(one) for one in value]
        if not isinstance(value, dict):
            return value
        if key in TOOL_DATA:
            return {**random.choice(lookalikes), **value, "echo": random.choice(lookalikes)}
        return {name: planted(one, name) for name, one in value.items()}

    return b"".join(spelled(planted(value)) for value in documents(content))


def one_of_each_kind(contents):
    kinds = {}
    for event in (event for content in contents for event in documents(content)):
        if isinstance(event, dict):
            inner = event.get("payload") or event.get("item") or event.get("part") or {}
            names = (event.get("type"), event.get("subtype"), event.get("method"))
            kinds.setdefault((*names, inner.get("type"), inner.get("tool")), event)
    return list(kinds.values())
