"""Bytes in; the same bytes with annotations, and a verdict, out."""

from _thread import RLock
from collections.abc import Callable, Iterator

from shimpipe.accounting.accountant import Accountant, Settlement
from shimpipe.annotation import annotate
from shimpipe.facts import EXACT, INCOMPLETE, Report, Share
from shimpipe.gate import Gate
from shimpipe.money import encode_json
from shimpipe.scanner import Piece, Scanner, Slot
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

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        """What comes before the first usage event is given before the ledger is touched."""
        with self._lock:
            pieces = self.scanner.feed(chunk)
            self._unsettled = True
        return self._render(pieces, False)

    def finish(self, cut_off: bool = False) -> Iterator[bytes]:
        """`cut_off`: we stopped reading, and the agent may still be at work."""
        with self._lock:
            pieces = self.scanner.finish()
        yield from self._render(pieces, cut_off)
        with self._lock:
            self._judge(reasons=() if self.usage_events else ("no_usage",))
            ending = self._breach_line()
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

    def _render(self, pieces: list[Piece], cut_off: bool) -> Iterator[bytes]:
        reports = [p.report for p in pieces if type(p) is Slot and p.report is not None]
        first = next((n for n, p in enumerate(pieces) if type(p) is Slot and p.report), len(pieces))
        if not reports:
            self._unsettled = False
        if first:
            yield self._join(pieces[:first], iter(()))
        if reports:
            with self._lock:
                settlements = self.accountant.settle(reports)
                if cut_off:
                    _mark_cut_off(reports, settlements)
                output = self._join(pieces[first:], iter(settlements))
                self._unsettled = False
            yield output
        if self.verdict is not None and self._at_line_start and self.scanner.between_lines:
            yield self._breach_line()

    def _join(self, pieces: list[Piece], settlements: Iterator[Settlement | None]) -> bytes:
        out: list[bytes] = []
        judge_each = self.gate is not None and self.gate.budget.name is None
        annotated = False
        for piece in pieces:
            if isinstance(piece, bytes):
                out.append(piece)
                continue
            event = piece.event
            settlement = next(settlements) if piece.report else None
            if settlement is None:
                stamped = event and self.scanner.stamp_all
                out.append(
                    (with_annotation(event, self._running()) if stamped else event)[piece.sent :]
                )
                continue
            annotation, annotated = self._count(settlement), True
            if event:
                out.append(with_annotation(event, encode_json(annotation))[piece.sent :])
            else:
                out.append(self._line_break(out) + encode_json(UsageEvent(annotation)) + b"\n")
            if judge_each:
                self._judge()
                if out[-1].endswith(b"\n"):
                    out.append(self._breach_line(after=out))
        if annotated and not judge_each:
            self._judge()
        output = out[0] if len(out) == 1 else b"".join(out)
        if output:
            self._at_line_start = output.endswith(b"\n")
        return output

    def _count(self, settlement: Settlement) -> Annotation:
        valuer = self.accountant.valuer
        annotation = annotate(settlement, valuer.tariffs.__getitem__, valuer.version)
        self.usage.add_counts(settlement.shares)
        self.usage.add_turns(settlement.primary, settlement.turns, settlement.gap)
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

    def _judge(
        self, under_way: "list[Share] | tuple[()]" = (), reasons: tuple[str, ...] = ()
    ) -> None:
        if self.gate is not None:
            self.verdict = self.gate.judge(under_way, reasons)
            self.on_verdict(self.verdict)

    def _breach_line(self, after: list[bytes] | None = None) -> bytes:
        if self.verdict is None or self.verdict.verdict != "over" or self._breach_was_written:
            return b""
        self._breach_was_written = True
        return self._line_break(after or []) + encode_json(BudgetEvent(self.verdict)) + b"\n"

    def _line_break(self, out: list[bytes]) -> bytes:
        last = next((part for part in reversed(out) if part), None)
        return b"" if (last.endswith(b"\n") if last else self._at_line_start) else b"\n"


def _mark_cut_off(reports: list[Report], settlements: list[Settlement | None]) -> None:
    for report, settlement in zip(reports, settlements, strict=True):
        if settlement and settlement.gap == EXACT and "unfinished" in report.tally.notes:
            settlement.gap, settlement.notes = INCOMPLETE, (*settlement.notes, "unfinished")
