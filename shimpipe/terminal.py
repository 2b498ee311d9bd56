"""Messages for people, on stderr."""

import sys
from contextlib import suppress

CLEAR_LINE = "\r\x1b[K"
_status = ""


def printable(text: str) -> str:
    """Text from a stream or a file, safe in a terminal or a CI log: no escapes, no new lines."""
    if not text.isprintable():
        text = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
    return text.replace("##[", "## [")  # CI runners obey this anywhere in a line


def write_stderr(text: str) -> None:
    # A closed or full stderr must not stop the stream.
    with suppress(OSError, ValueError, AttributeError):
        sys.stderr.write(text)
        sys.stderr.flush()


def say(message: str) -> None:
    write_stderr(f"{CLEAR_LINE * bool(_status)}shimpipe: {printable(message)}\n{_status}")


def set_status(text: str, even_if_unchanged: bool = False) -> None:
    """The line that stays below the messages; empty to remove it."""
    global _status
    if text != _status or even_if_unchanged:
        _status = text
        write_stderr(CLEAR_LINE + text)
