"""Which recorded turns a stream's tally describes."""

from collections.abc import Container

from shimpipe.accounting.book import Book, Timeline
from shimpipe.facts import (
    COMPLETED,
    COPIED,
    FAILED,
    OPEN,
    SECOND,
    Clues,
    RecordedTurn,
    Request,
    Tally,
)

NO_CLUES = Clues()
PROMPT_DELAY = 10 * SECOND


def find_turns(book: Book, tally: Tally, search_all: bool = True) -> list[RecordedTurn]:
    timeline = book.timeline(tally.thread)
    if not timeline.turns:
        return []
    turns = _match(book, timeline, tally)
    if search_all and not timeline.whole and (not turns or turns[0] is timeline.turns[0]):
        return _match(book, book.timeline(tally.thread, whole=True), tally)
    return turns


def named_requests(book: Book, tally: Tally) -> list[Request]:
    """Those that the stream named and the ledger holds."""
    if tally.clues is None or not tally.clues.requests or not book.has_requests(tally.thread):
        return []
    book.prefetch(tally.clues.requests)
    return [request for key in tally.clues.requests if (request := book.get(key, Request))]


def lacks_named_requests(tally: Tally, named: list[Request]) -> bool:
    recorded = sum(request.rank >= COPIED for request in named)
    return recorded < len((tally.clues or NO_CLUES).requests)


def records_are_behind(book: Book, tally: Tally) -> bool:
    clues = tally.clues or NO_CLUES
    if clues.status == OPEN:  # nothing more will come
        return False
    if clues.status == FAILED:
        turns = book.timeline(tally.thread).turns
        return not turns or turns[-1].status == OPEN
    if lacks_named_requests(tally, named_requests(book, tally)):
        return True
    stands_alone = tally.figure is not None and not clues.size and not clues.requests
    return not stands_alone and not find_turns(book, tally, search_all=False)


def live_turn(
    book: Book, thread: str, started: int, now: int, taken: Container[str]
) -> RecordedTurn | None:
    """The first turn that was written to since shimpipe started, and is not annotated yet."""
    turns = book.timeline(thread).turns
    return next((t for t in turns if started <= t.last <= now and t.key not in taken), None)


def saved_turn(book: Book, tally: Tally, status: str) -> RecordedTurn | None:
    """A saved turn that printed no total is the only uncounted one that ended so."""
    turns = book.timeline(tally.thread, whole=True).turns
    broken = [turn for turn in turns if turn.status != COMPLETED]
    alike = [turn for turn in broken if turn.status == status] or broken
    if len(alike) > 1:
        counted = {one.clues.turn for one in book.between(tally.thread, Tally) if one.clues}
        alike = [turn for turn in alike if turn.id not in counted]
    return alike[0] if len(alike) == 1 else None


def _match(book: Book, timeline: Timeline, tally: Tally) -> list[RecordedTurn]:
    clues, turns = tally.clues or NO_CLUES, timeline.turns
    if clues.turn is not None:
        return [turn for turn in turns if turn.id == clues.turn][-1:]
    if clues.began:
        first = timeline.index_at(clues.began - 1) + 1
        within = turns[first : timeline.index_at(clues.ended) + 1]
        # A run that was cut short may have printed nothing since its prompt was recorded.
        next_one = [one for one in turns[first : first + 1] if one.at - clues.ended < PROMPT_DELAY]
        return within or (next_one if clues.status else [])
    moments = [request.at for request in named_requests(book, tally) if request.rank >= COPIED]
    if moments := moments or [clues.during] * bool(clues.during):
        return [turns[index] for index in sorted(set(map(timeline.index_at, moments)) - {-1})]
    if tally.total and (reached := timeline.at_total("after", tally.total)):
        return ([turn for turn in reached if turn.after == tally.total] or reached)[-1:]
    return _of_size(turns, clues.size) if clues.size else []


def _of_size(turns: list[RecordedTurn], tokens: int) -> list[RecordedTurn]:
    starts = {turn.start: index for index, turn in enumerate(turns) if turn.end > turn.start}
    for index in reversed(range(len(turns))):
        first = starts.get(turns[index].end - tokens)
        if first is not None and turns[index].end > turns[index].start:
            return turns[first : index + 1]
    return []
