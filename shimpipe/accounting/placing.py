"""Gives a stream's tally its place in its thread: recorded turns, key, date and increment."""

from collections import Counter

from msgspec import structs

from shimpipe.accounting.book import Book
from shimpipe.accounting.increments import improve_replay, take_increment
from shimpipe.accounting.matching import NO_CLUES, find_turns, live_turn, saved_turn
from shimpipe.accounting.settlement import Taken
from shimpipe.counts import size
from shimpipe.facts import DAY, OPEN, SECOND, RecordedTurn, Report, Tally, scoped, tagged


class Placer:
    def __init__(self, taken: Taken, started: int) -> None:
        self._taken, self._started = taken, started
        self._unmarked: Counter[str] = Counter()

    def recorded_turns(
        self, book: Book, tally: Tally, report: Report, may_be_saved: bool
    ) -> list[RecordedTurn]:
        clues, now = tally.clues, tally.seen
        if clues is not None and clues.status:
            if tally.main_only and clues.turn is None:
                turn = live_turn(book, tally.thread, self._started, now + SECOND, self._taken)
                turn = turn or (saved_turn(book, tally, clues.status) if may_be_saved else None)
                return [turn] if turn else []
            if clues.began >= self._started:
                tally.clues = structs.replace(clues, ended=now)
        turns = find_turns(book, tally)
        for rival in () if turns else report.rivals:
            if turns := find_turns(book, structs.replace(tally, thread=rival)):
                tally.key, tally.thread = tally.key.replace(tally.thread, rival), rival
                break
        return turns and [turn for turn in turns if not turn.streamed]

    def place(
        self,
        book: Book,
        tally: Tally,
        report: Report,
        turns: list[RecordedTurn],
        began_here: bool | None,
    ) -> int | None:
        """Gives the time from which the thread's other tallies are affected, if any are."""
        if turns:
            began_here = None  # the records know better
            if tally.main_only:
                self._tie(tally, turns[0])
        affected = None
        stored = book.get(tally.key, Tally) if tally.key else None
        if stored is None or stored.total is None:
            last = book.last_tally(tally.thread)
            if not tally.at:
                tally.at = tally.seen if last is None or last.at < tally.seen else last.at + 1
            if last is not None and last.total is None:
                affected = last.at  # this total may take in the failed turn before it
            if not turns and tally.total and (recorded := book.timeline(tally.thread).turns):
                last, affected = _with_recorded_baseline(recorded, last), affected or tally.at
            take_increment(tally, report, last, began_here, book.tallies)
            if not tally.key:
                tally.key = self._key_without_marks(tally)
                stored = book.get(tally.key, Tally)
            if tally.ceiling:
                affected = 0
        if stored is not None:
            _as_first_seen(tally, stored)
            improve_replay(tally, began_here, book.tallies)
            if tally.floor is not None or tally.ceiling or tally.figure != stored.figure:
                affected = 0
        return affected

    def _tie(self, tally: Tally, turn: RecordedTurn) -> None:
        """What it takes to find the turn again goes into the tally."""
        self._taken.add(turn.key)
        tally.clues = structs.replace(tally.clues or NO_CLUES, turn=turn.id)
        tally.key = tally.key or scoped(tally.thread, f"ended:{turn.id}")
        tally.total = tally.total or turn.after

    def _key_without_marks(self, tally: Tally) -> str:
        """Two failed turns can print the same: they differ by their place in the input."""
        stem = f"{tally.thread}:after:{size(tally.base or {})}:{tally.at // DAY}"
        while self._unmarked[stem] and f"{stem}:{self._unmarked[stem]}" not in self._taken:
            self._unmarked[stem] -= 1  # given out in an attempt that failed
        self._unmarked[stem] += 1
        self._taken.add(key := f"{stem}:{self._unmarked[stem]}")
        return key


def _as_first_seen(tally: Tally, stored: Tally) -> None:
    both = tagged(stored, tally.budgets, tally.labels)
    tally.at, tally.seen, tally.shares = stored.at, stored.seen, stored.shares
    tally.budgets, tally.labels = both.budgets, both.labels
    tally.model, tally.speed = tally.model or stored.model, tally.speed or stored.speed
    tally.project = tally.project or stored.project
    if stored.total is not None:
        tally.lane, tally.ceiling = stored.lane, stored.ceiling
        if tally.figure is None:
            tally.figure, tally.base, tally.floor = stored.figure, stored.base, stored.floor
            tally.notes = stored.notes


def _with_recorded_baseline(turns: list[RecordedTurn], last: Tally | None) -> Tally | None:
    """Records advance the baseline too. A turn that is still open may be this very one."""
    for turn in reversed(turns):
        if last is not None and turn.last <= last.at and not _carries_on(turn, last):
            break
        total = turn.before if turn.status == OPEN else turn.after
        if total is not None:
            return Tally("", turn.thread, turn.last, total=total, lane=last.lane if last else 0)
    return last


def _carries_on(turn: RecordedTurn, last: Tally) -> bool:
    """A saved stream has no dates, so one with dates that is fed after it seems the older."""
    grew = last.total is not None and size(turn.after or {}) > size(last.total)
    return grew and turn.streamed and turn.seen >= last.seen
