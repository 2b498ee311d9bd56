"""Cuts bytes into what passes unchanged and the events that are to be annotated.

Every byte comes out once, in order. A line is held only until its end, and only if it could
be an event. An indented document's lines go out as they come, all but the last.
"""

from io import BytesIO
from itertools import filterfalse

from msgspec import Struct

from shimpipe.agents.decoding import BOM, MOST_LINE_BYTES, NEWLINE, NOT_JSON
from shimpipe.agents.dialect import NO_LINE
from shimpipe.facts import Report
from shimpipe.router import OWN_LINE, NotAnObject, Router
from shimpipe.splice import KEY, objects

LARGE = 8192  # from this size on, a view of a chunk is cheaper than a copy
PIECES_AT_ONCE = 2000  # so that their objects stay in the processor's cache
LEADING = b" \t\r" + BOM
OWN_LINE_START = b'{"type":"%b",%b:{' % (OWN_LINE.encode(), KEY)
UTF_16_EVENTS = (b"\xff\xfe{\0", b"\xfe\xff\0{")


class Slot(Struct, gc=False):
    """An event and its report. With no event it is a line of our own; with no report, a stamp."""

    event: bytes
    report: Report | None
    sent: int = 0  # bytes of the event that have gone out already


Bytes = bytes | memoryview
Piece = Bytes | Slot


class Scanner:
    def __init__(self, router: Router, stamp_all: bool) -> None:
        self.router, self.stamp_all = router, stamp_all
        self.opening = b""  # the input's first bytes, for a message on why nothing was found
        self._line = bytearray()  # whose end has not come yet
        self._passing = 0  # the length so far of a line that goes out unread
        self._document = bytearray()
        self._indent = self._sent = 0
        self._saw_utf_16 = False
        self._quiet = NO_LINE

    def feed(self, chunk: bytes, start: int) -> tuple[list[Piece], int]:
        """Also gives where it stopped, which is early if the events are many."""
        out: list[Piece] = []
        if len(self.opening) < 4 and not start:
            self.opening += chunk[:4]
        if self._line or self._passing:
            start = chunk.find(b"\n") + 1
            self._continue_line(chunk[:start] if start else chunk, out)
            if not start:
                return out, len(chunk)
            self._end_line(out)
        end = max(chunk.rfind(b"\n") + 1, start)
        if (stop := self._whole_lines(chunk, start, end, out)) < end:
            return out, stop
        if end < len(chunk):
            self._continue_line(chunk[end:], out)
        return out, len(chunk)

    def finish(self) -> list[Piece]:
        out: list[Piece] = []
        self._end_line(out)
        self._drop_document(out)
        reports = self.router.finish()
        if self._saw_utf_16 and self.router.saw_json:  # else nothing is metered, and it says so
            reports.append(self.router.notice("utf_16", known=False))
        return out + [Slot(b"", report) for report in reports]

    @property
    def between_lines(self) -> bool:
        return not (self._passing or self._document)

    def _whole_lines(self, chunk: bytes, start: int, end: int, out: list[Piece]) -> int:
        """Quiet lines go by without running any Python."""
        lines, view, unsent = BytesIO(chunk), memoryview(chunk), start
        lines.seek(start)
        while lines.tell() < end:
            for line in filterfalse((quiet := self._quiet).match, lines):
                if line[-1] != NEWLINE:
                    break
                if (pieces := self._read_line(line)) is not None:
                    following = lines.tell()
                    if unsent < (start := following - len(line)):
                        out.append((view if start - unsent > LARGE else chunk)[unsent:start])
                    out += pieces
                    unsent = following
                    if len(out) >= PIECES_AT_ONCE:
                        return following
                if self._quiet is not quiet:
                    break
        if unsent < end:
            out.append(view[unsent:end])
        return end

    def _read_line(self, line: bytes) -> list[Piece] | None:
        """None if it passes as it is."""
        dialect = self.router.current
        for prefix, kind in () if self._document else dialect.hot:
            if line.startswith(prefix):
                try:
                    report = dialect.read(kind, line)
                except NOT_JSON:
                    break
                if dialect.abandoned or self.stamp_all:
                    return self._with_abandoned(self._slot(line, report))
                return None if report is None else [Slot(line, report)]
        pieces = self._document_line(line) if self._document else self._any_line(line)
        self._quiet = NO_LINE if self.stamp_all or self._document else self.router.current.quiet
        return pieces

    def _any_line(self, line: bytes) -> list[Piece] | None:
        if line.startswith(OWN_LINE_START) and [*objects(line)] == [(0, len(line.rstrip()))]:
            return []  # of an earlier pass: this one writes it anew
        text = line.lstrip(LEADING)
        if text.rstrip() == b"{":
            self._document += text
            self._indent, self._sent = len(line.removeprefix(BOM)) - len(text), len(text)
            return None
        if text.startswith(b"{"):
            try:
                return self._with_abandoned(self._event(line))
            except NotAnObject:
                pass
        self._saw_utf_16 |= line.startswith(UTF_16_EVENTS)
        return self._several(line) if text.startswith((b"{", b"[")) else None

    def _event(self, event: bytes, sent: int = 0) -> Piece:
        return self._slot(event, self.router.read(event.lstrip(LEADING)), sent)

    def _slot(self, event: bytes, report: Report | None, sent: int = 0) -> Piece:
        return Slot(event, report, sent) if report or self.stamp_all else event[sent:]

    def _with_abandoned(self, *pieces: Piece, first: bool = True) -> list[Piece]:
        dialect = self.router.current
        if not dialect.abandoned:
            return list(pieces)
        own, dialect.abandoned = [Slot(b"", report) for report in dialect.abandoned], []
        return [*own, *pieces] if first else [*pieces, *own]

    def _several(self, line: bytes) -> list[Piece]:
        """An array, or documents that were joined without a line break."""
        pieces: list[Piece] = []
        done = 0
        for start, end in objects(line):
            try:
                pieces += [line[done:start], self._event(line[start:end])]
            except NotAnObject:
                break
            done = end
        is_torn = line[done:].lstrip(LEADING + b"[,").startswith(b"{")
        if is_torn and not self.router.current.quiet.match(line):
            self.router.current.torn(line[done:])
        return self._with_abandoned(*pieces, line[done:], first=False)

    def _document_line(self, line: bytes) -> list[Piece] | None:
        text, out = line.lstrip(b" \t"), list[Piece]()
        inside = len(line) - len(text) > self._indent or not text.strip()
        if inside and len(self._document) < MOST_LINE_BYTES:
            held = self._sent < len(self._document) or text.startswith(KEY)
            self._document += line
            if held:  # an earlier annotation, which is to be replaced
                return out
            self._sent = len(self._document)
            return None
        whole = bytes(self._document) + line
        span = (
            None
            if inside or not text.startswith((b"}", b"," + KEY))
            else next(objects(whole), None)
        )
        if span is None or span[1] <= len(self._document):
            self._drop_document(out)
            return out + (self._read_line(line) or [line])
        try:
            out.append(self._event(whole[: span[1]], self._sent))
        except NotAnObject:
            out.append(whole[self._sent : span[1]])
        self._document, rest = bytearray(), whole[span[1] :]
        return self._with_abandoned(*out, *(self._read_line(rest) or [rest]), first=False)

    def _drop_document(self, out: list[Piece]) -> None:
        if self._document:
            document, self._document = bytes(self._document), bytearray()
            self.router.current.torn(document)
            out += self._with_abandoned(document[self._sent :], first=False)

    def _continue_line(self, part: Bytes, out: list[Piece]) -> None:
        if not self._passing:
            self._line += part
            too_long = len(self._line) > MOST_LINE_BYTES
            could_be_event = self._line[:256].lstrip(LEADING)[:1] in b"{[" or self._document
            if could_be_event and not too_long:
                return
            self._drop_document(out)
            part, self._line = memoryview(self._line), bytearray()
        self._passing += len(part)
        out.append(part)

    def _end_line(self, out: list[Piece]) -> None:
        if self._line:
            line, self._line = bytes(self._line), bytearray()
            if line.endswith(b"\n"):
                self._whole_lines(line, 0, len(line), out)
            else:
                pieces = self._read_line(line)
                out += [line] if pieces is None else pieces
        elif self._passing > MOST_LINE_BYTES:
            out.append(Slot(b"", self.router.notice("line_too_long")))
        self._passing = 0
