"""Bytes in; the same bytes with annotations, and a verdict, out."""

from _thread import RLock
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from shimpipe.accounting.accountant import Accountant
from shimpipe.accounting.settlement import Settlement
from shimpipe.annotation import annotate, encoded
from shimpipe.facts import EXACT, INCOMPLETE, Report, Share
from shimpipe.gate import Gate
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

REPORTS_AT_ONCE = 1000  # bounds the memory and the time under the ledger's lock


class Meter:
    """One input. `poll` may be called from another thread."""

    def __init__(
        self, scanner: Scanner, accountant: Accountant, usage: Usage, gate: Gate | None
    ) -> None:
        self.scanner, self.accountant, self.usage, self.gate = scanner, accountant, usage, gate
        self.on_annotation: Callable[[Annotation], None] = lambda annotation: None
        self.on_verdict: Callable[[Verdict], None] = lambda verdict: None
        self.verdict: Verdict | None = None
        self.usage_events = 0
        self.in_turn = False  # as of the last poll
        self._lock = RLock()
        self._notes: dict[str, None] = {}
        self._stamp = b""
        self._at_line_start = True
        self._breach_was_written = False
        self._unsettled = False

    def feed(self, chunk: bytes) -> Iterator[Bytes]:
        """What comes before the first usage event is given before the ledger is touched."""
        with self._lock:
            pieces = self.scanner.feed(chunk)
            self._unsettled = True
        return self._render(pieces, False)

    def finish(self, cut_off: bool = False) -> Iterator[Bytes]:
        """`cut_off`: we stopped reading, and the agent may still be at work."""
        with self._lock:
            pieces = self.scanner.finish()
        yield from self._render(pieces, cut_off)
        with self._lock:
            self._judge(reasons=() if self.usage_events else ("no_usage",))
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
        return summarize(
            self.usage, self.usage_events, table, (*self._notes,), labels, self.verdict
        )

    def _render(self, pieces: list[Piece], cut_off: bool) -> Iterator[Bytes]:
        places = [n for n, piece in enumerate(pieces) if type(piece) is Slot and piece.report]
        self._unsettled = bool(places)
        cuts = [*places[::REPORTS_AT_ONCE], len(pieces)]
        yield from self._gathered(self._spliced(pieces[: cuts[0]], iter(())))
        for start, end in pairwise(cuts):
            batch = pieces[start:end]
            reports = [p.report for p in batch if type(p) is Slot and p.report is not None]
            with self._lock:
                settlements = self.accountant.settle(reports)
                if cut_off:
                    _mark_cut_off(reports, settlements)
                parts = self._spliced(batch, iter(settlements))
                self._unsettled = end < len(pieces)
            yield from self._gathered(parts)
        if self.verdict is not None and self._at_line_start and self.scanner.between_lines:
            yield self._breach_line([])

    def _gathered(self, parts: list[Bytes]) -> list[Bytes]:
        """Large parts are written as they are; many small ones are worth a copy."""
        self._at_line_start = self._ends_a_line(parts)
        is_large = sum(map(len, parts)) > len(parts) * LARGE
        return parts if is_large or len(parts) < 2 else [b"".join(parts)]

    def _spliced(
        self, pieces: list[Piece], settlements: Iterator[Settlement | None]
    ) -> list[Bytes]:
        out: list[Bytes] = []
        judge_each = self.gate is not None and self.gate.budget.name is None
        events_before = self.usage_events
        for piece in pieces:
            if type(piece) is not Slot:
                out.append(piece)  # type: ignore[arg-type]
                continue
            event = piece.event
            if piece.report is None or (settlement := next(settlements)) is None:
                if event and self.scanner.stamp_all:
                    event = with_annotation(event, self._running())
                out.append(event[piece.sent :])
                continue
            annotation = self._count(settlement)
            if event:
                out.append(with_annotation(event, encoded(annotation))[piece.sent :])
            else:
                out.append(self._own_line(UsageEvent(annotation), out))
            if judge_each:
                self._judge()
                if self._ends_a_line(out):
                    out.append(self._breach_line(out))
        if self.usage_events > events_before and not judge_each:
            self._judge()
        return out

    def _count(self, settlement: Settlement) -> Annotation:
        valuer = self.accountant.valuer
        annotation = annotate(settlement, valuer.tariffs.__getitem__, valuer.version)
        self.usage.add_turn(settlement.shares, settlement.primary, settlement.turns, settlement.gap)
        self.usage_events += 1
        self._stamp = b""
        if annotation.notes:
            self._notes.update(dict.fromkeys(annotation.notes))
        self.on_annotation(annotation)
        return annotation

    def _running(self) -> bytes:
        if not self._stamp:
            cost = None if self.usage.unknown else self.usage.cost()
            self._stamp = encode_json(Stamp(Priced(self.usage.tokens(), cost)))
        return self._stamp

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
    for report, settlement in zip(reports, settlements, strict=True):
        if settlement and settlement.gap == EXACT and "unfinished" in report.tally.notes:
            settlement.gap, settlement.notes = INCOMPLETE, (*settlement.notes, "unfinished")
