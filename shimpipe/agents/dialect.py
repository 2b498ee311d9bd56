"""What every stream parser offers."""

import re

from shimpipe.agents.decoding import Fields
from shimpipe.facts import Report, Tally

# Keys of the events that state usage. In a JSON string their quotes would be escaped.
USAGE_KEYS = ("usage", "tokenUsage", "inputTokens", "tokens", "stats", "response")

NO_LINE = re.compile(rb"(?!)")


class Dialect:
    """Turns one CLI's events into reports. It does no I/O and no subtraction."""

    # Lines that begin so are passed on unread.
    quiet = NO_LINE
    # Lines that begin so are of this dialect and kind, if they decode as such.
    hot: tuple[tuple[bytes, str], ...] = ()

    def __init__(self) -> None:
        self.abandoned: list[Report] = []  # turns that a later line showed to be cut short

    def read(self, kind: str, event: bytes) -> Report | None:
        """Raises a msgspec error, before changing any state, if the event is malformed."""
        raise NotImplementedError

    def unreadable(self, kind: str, fields: Fields) -> Report | None:
        """For an event that `read` refused: unknown usage, if it should have had any."""
        return None

    def torn(self, line: bytes) -> None:
        """A line began like an event and is no JSON. An open turn covers most such losses."""
        if any(f'"{key}":'.encode() in line for key in USAGE_KEYS) and not self.open_turns():
            self.abandoned.append(Report(Tally("", "unknown:?", 0, notes=("unreadable",))))

    def open_turns(self) -> list[Report]:
        """The turns under way, as they would be reported if the input ended now."""
        return []

    def forget_turns(self) -> None:
        raise NotImplementedError

    def finish(self) -> list[Report]:
        reports = self.open_turns()
        self.forget_turns()
        return reports
