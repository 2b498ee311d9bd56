"""The entries of some threads or dates, to export or to forget."""

from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter

from shimpipe.facts import AnyFact, RecordedTurn
from shimpipe.ledger.store import Ledger


def selected(
    ledger: Ledger, threads: list[str] | None, start: int, end: int
) -> Iterator[list[AnyFact]]:
    """In batches of whole threads."""
    stored = ledger.facts
    for facts in stored.batches() if threads is None else map(stored.of_thread, threads):
        chosen = []
        for _, group in groupby(facts, attrgetter("thread")):
            thread = list(group)
            first, following = _between_turns(thread, start), _between_turns(thread, end)
            chosen += [fact for fact in thread if first <= fact.at < following]
        if chosen:
            yield chosen


def _between_turns(thread: list[AnyFact], moment: int) -> int:
    """A turn goes whole with its end: apart from it, its tally and its requests both count."""
    turns = (fact for fact in thread if isinstance(fact, RecordedTurn))
    return min((turn.at for turn in turns if turn.at < moment <= turn.last), default=moment)
