"""Finding objects in JSON text and setting one key, without encoding anything again."""

import re
from collections.abc import Iterator

KEY = b'"shimpipe"'
QUOTE = ord('"')
TOKEN = rb'"(?:[^"\\]++|\\.)*+"?|[{}]'
BETWEEN_OBJECTS = b" \t\r\n[],\xef\xbb\xbf"


def with_annotation(event: bytes, value: bytes) -> bytes:
    """`event` is one object, maybe with white space around it."""
    if event.find(KEY) >= 0 and (span := _value_span(event)):
        return b"".join((event[: span[0]], value, event[span[1] :]))
    fields, brace, rest = event.rpartition(b"}")
    key = b',"shimpipe":' if QUOTE in fields else b'"shimpipe":'
    return b"".join((fields, key, value, brace, rest))


def objects(text: bytes) -> Iterator[tuple[int, int]]:
    """The objects of an array or of a run of them, up to anything else."""
    depth = start = end = 0
    for token in re.finditer(TOKEN, text, re.DOTALL):
        mark = text[token.start() : token.start() + 1]
        if depth == 0:
            if mark != b"{" or text[end : token.start()].strip(BETWEEN_OBJECTS):
                return
            start = token.start()
        depth += (mark == b"{") - (mark == b"}")
        if depth == 0:
            end = token.end()
            yield start, end


def _value_span(event: bytes) -> tuple[int, int] | None:
    depth, start = 0, None
    for token in re.finditer(TOKEN + rb"|[\[\],]", event, re.DOTALL):
        at = token.start()
        mark = event[at : at + 1]
        if start is not None and depth == 1 and mark in b",}":
            return start, len(event[:at].rstrip())
        depth += (mark in b"{[") - (mark in b"}]")
        if depth == 1 and event.startswith(KEY, at) and start is None:
            colon = re.compile(rb"\s*:\s*").match(event, token.end())
            start = colon.end() if colon else None
    return None
