"""One line on a terminal that shows the usage so far."""

import os
import stat
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

from shimpipe import terminal
from shimpipe.budget import fullest
from shimpipe.display.verdicts import limit_of, percent
from shimpipe.money import format_usd
from shimpipe.pump import Output
from shimpipe.usage import Usage
from shimpipe.wire import Verdict

MOST_BAR, LEAST_BAR = 24, 5
GREEN, YELLOW, RED = 32, 33, 31
READER_SECONDS, REDRAW_SECONDS = 0.15, 1


class LiveLine(Output):
    """Also stdout: a reader such as jq prints to the same terminal, so the line steps aside."""

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()
        self._hidden_until = self._redraw_at = 0.0
        self._has_reader = False
        with suppress(OSError):
            self._has_reader = stat.S_ISFIFO(os.fstat(1).st_mode)

    def write(self, parts: Iterable[bytes | memoryview]) -> None:
        super().write(self._stepping_aside(parts) if self._has_reader else parts)

    def show(self, usage: Usage, verdict: Verdict | None, in_turn: bool) -> None:
        """Not before the first turn: that is when CLIs print their own notices."""
        tokens = usage.tokens()
        with self._lock, suppress(OSError):  # the terminal may be gone
            now = time.monotonic()
            if now < self._hidden_until or not (in_turn or tokens.turns or tokens.total_tokens):
                return
            if _in_background():
                terminal.set_status("")
                return
            columns = os.get_terminal_size(2).columns
            text = line(usage, verdict, (columns or 80) - 1)  # a wrapped line cannot be redrawn
            if columns and sys.platform != "win32":
                # With the last column filled, the agent's stderr begins on a line of its own.
                text += f"\x1b[{columns}G "
            if again := now > self._redraw_at:  # the agent's stderr may have pushed it up
                self._redraw_at = now + REDRAW_SECONDS
            terminal.set_status(text, again)

    def _stepping_aside(self, parts: Iterable[bytes | memoryview]) -> Iterator[bytes | memoryview]:
        for part in parts:
            with self._lock:
                self._hidden_until = time.monotonic() + READER_SECONDS
                terminal.set_status("")
            yield part


def line(usage: Usage, verdict: Verdict | None, width: int) -> str:
    text = _figures(usage)
    if not (verdict and verdict.limits):
        return text.replace("estimated", "estimated API value")[:width]
    use, part = fullest(verdict)
    share = f"{percent(part)}{'+' * bool(verdict.reasons)} of {limit_of(use)}"
    pool = f" ({terminal.printable(verdict.name)})" if verdict.name else ""
    room = width - len(text) - len(share) - 3
    if pool.isascii() and room - len(pool) >= LEAST_BAR * 2:
        share, room = share + pool, room - len(pool)
    if room < LEAST_BAR:
        return f"{text}  {share}"[:width]
    cells = min(room, MOST_BAR)
    filled = min(int(part * cells), cells)
    full, empty = "█░" if "utf" in (sys.stderr.encoding or "").lower() else "#."
    bar = full * filled + empty * (cells - filled)
    if not os.environ.get("NO_COLOR"):
        bar = f"\x1b[{RED if part > 1 else YELLOW if part * 5 >= 4 else GREEN}m{bar}\x1b[0m"
    return f"{text}  {bar} {share}"


def _figures(usage: Usage) -> str:
    if not (tokens := usage.tokens().total_tokens):
        return "usage unknown" if usage.unknown else "no usage seen yet"
    more, cost = bool(usage.unknown or usage.incomplete), usage.priced_cost()
    text = f"{tokens:,}{'+' * more} tokens"
    if cost is None:
        return f"{text}  unpriced"
    more = more or bool(usage.unpriced()) or cost.at_most_usd > cost.total_usd
    return f"{text}  {format_usd(cost.total_usd)}{'+' * more} estimated"


def _in_background() -> bool:
    """A job behind a prompt must not draw over what is being typed."""
    try:
        return sys.platform != "win32" and os.tcgetpgrp(2) != os.getpgrp()
    except OSError:  # not our controlling terminal
        return False
