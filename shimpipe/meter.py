"""Bytes in; the same bytes with annotations, and a verdict, out."""

from _thread import RLock
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, cast

from msgspec import Raw

from shimpipe.accounting.accountant import Accountant
from shimpipe.accounting.settlement import Settlement
from shimpipe.annotator import Annotator
from shimpipe.facts import EXACT, INCOMPLETE, Report, Share
from shimpipe.money import encode_json
from shimpipe.scanner import LARGE, Bytes, Piece, Scanner, Slot
from shimpipe.splice import with_annotation
from shimpipe.summary import summarize
from shimpipe.usage import Usage
from shimpipe.wire import (
    Annotation,
    BudgetEvent,
    Priced,
    Stamp,
    Summary,
    UsageEvent,
    Verdict,
)

if TYPE_CHECKING:
    from shimpipe.gate import Gate

REPORTS_AT_ONCE = 1000  # bounds the memory and the time under the ledger's lock


class Meter:
    """One input. `poll` may be called from another thread."""

    def __init__(
        self, scanner: Scanner, accountant: Accountant, usage: Usage, gate: "Gate | None"
    ) -> None:
        self.scanner, self.accountant, self.usage, self.gate = scanner, accountant, usage, gate
        self.annotator = Annotator(accountant.valuer, usage)
        self.on_verdict: Callable[[Verdict], None] = lambda verdict: None
        self.verdict: Verdict | None = None
        self.in_turn = False  # as of the last poll
        self._lock = RLock()
        self._stamp = (-1, b"")  # as of so many events
        self._at_line_start = True
        self._breach_was_written = False
        self._unsettled = False

    def feed(self, chunk: bytes) -> Iterator[Bytes]:
        """What comes before the first usage event is given before the ledger is touched."""
        start = 0
        while start < len(chunk):
            with self._lock:
                pieces, start = self.scanner.feed(chunk, start)
                self._unsettled = True
            yield from self._render(pieces, False)
            del pieces

    def finish(self, cut_off: bool = False) -> Iterator[Bytes]:
        """`cut_off`: we stopped reading, and the agent may still be at work."""
        with self._lock:
            pieces = self.scanner.finish()
        yield from self._render(pieces, cut_off)
        with self._lock:
            self._judge(reasons=() if self.annotator.events else ("no_usage",))
            ending = self._breach_line([])
        yield ending

    def poll(self) -> Usage:
        """All usage so far, with that of the turns under way."""
        with self._lock:
            open_turns = [] if self._unsettled else self.scanner.router.open_turns()
            self.in_turn = bool(open_turns)
            under_way = self.accountant.watch(open_turns) if open_turns else []
            self._judge(under_way)
            return self.usage.plus(under_way)

    def summary(self) -> Summary:
        table, labels = self.accountant.valuer.version, self.accountant.settings.labels
        events, notes = self.annotator.events, (*self.annotator.notes,)
        return summarize(self.usage, events, table, notes, labels, self.verdict)

    def _render(self, pieces: list[Piece], cut_off: bool) -> Iterator[Bytes]:
        places = [n for n, piece in enumerate(pieces) if type(piece) is Slot and piece.report]
        self._unsettled = bool(places)
        cuts = [*places[::REPORTS_AT_ONCE], len(pieces)]
        yield from self._gathered(self._spliced(pieces[: cuts[0]], []))
        for start, end in pairwise(cuts):
            batch = pieces[start:end]
            reports = [p.report for p in batch if type(p) is Slot and p.report is not None]
            with self._lock:
                settlements = self.accountant.settle(reports)
                if cut_off:
                    _mark_cut_off(reports, settlements)
                parts = self._spliced(batch, settlements)
                self._unsettled = end < len(pieces)
            yield from self._gathered(parts)
        if self.verdict is not None and self._at_line_start and self.scanner.between_lines:
            yield self._breach_line([])

    def _gathered(self, parts: list[Bytes]) -> list[Bytes]:
        """Large parts are written as they are; many small ones are worth a copy."""
        self._at_line_start = self._ends_a_line(parts)
        is_large = sum(map(len, parts)) > len(parts) * LARGE
        return parts if is_large or len(parts) < 2 else [b"".join(parts)]

    def _spliced(self, pieces: list[Piece], settlements: list[Settlement | None]) -> list[Bytes]:
        out: list[Bytes] = []
        judge_each = self.gate is not None and self.gate.budget.name is None
        events_before = self.annotator.events
        annotations = self.annotator.spelled(settlements, judge_each or self.scanner.stamp_all)
        for piece in pieces:
            if type(piece) is not Slot:
                out.append(piece)  # type: ignore[arg-type]
                continue
            event = piece.event
            if piece.report is None or (annotation := next(annotations)) is None:
                if event and self.scanner.stamp_all:
                    event = with_annotation(event, self._running())
                out.append(event[piece.sent :])
                continue
            if event:
                out.append(with_annotation(event, annotation)[piece.sent :])
            else:
                out.append(self._own_line(UsageEvent(cast(Annotation, Raw(annotation))), out))
            if judge_each:
                self._judge()
                if self._ends_a_line(out):
                    out.append(self._breach_line(out))
        if self.annotator.events > events_before and not judge_each:
            self._judge()
        return out

    def _running(self) -> bytes:
        if self._stamp[0] != self.annotator.events:
            cost = None if self.usage.unknown else self.usage.cost()
            stamp = encode_json(Stamp(Priced(self.usage.tokens(), cost)))
            self._stamp = (self.annotator.events, stamp)
        return self._stamp[1]

    def _judge(self, under_way: Sequence[Share] = (), reasons: tuple[str, ...] = ()) -> None:
        if self.gate is not None:
            self.verdict = self.gate.judge(under_way, reasons)
            self.on_verdict(self.verdict)

    def _breach_line(self, after: list[Bytes]) -> bytes:
        if self.verdict is None or self.verdict.verdict != "over" or self._breach_was_written:
            return b""
        self._breach_was_written = True
        return self._own_line(BudgetEvent(self.verdict), after)

    def _own_line(self, event: UsageEvent | BudgetEvent, after: list[Bytes]) -> bytes:
        return b"\n" * (not self._ends_a_line(after)) + encode_json(event) + b"\n"

    def _ends_a_line(self, parts: list[Bytes]) -> bool:
        last = next((part for part in reversed(parts) if part), None)
        return self._at_line_start if last is None else last[-1] == ord("\n")


def _mark_cut_off(reports: list[Report], settlements: list[Settlement | None]) -> None:
    index = 0
    for settlement in settlements:
        notes = reports[index].tally.notes
        index += 1 + len(settlement.sequels if settlement else ())
        if settlement and settlement.gap == EXACT and "unfinished" in notes:
            settlement.gap, settlement.notes = INCOMPLETE, (*settlement.notes, "unfinished")
