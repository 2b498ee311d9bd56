"""`codex exec --json`. Its only figure is the thread's running total, without subagents."""

import re

from msgspec import Struct

from shimpipe.accounting.increments import OVERFLOW
from shimpipe.agents.codex.usage import Usage, created_at
from shimpipe.agents.decoding import Fields, Name, decoder, text_of
from shimpipe.agents.dialect import Dialect
from shimpipe.counts import INPUT, OUTPUT, READ, WRITE
from shimpipe.facts import FAILED, OPEN, Clues, Report, Tally, scoped

TURN_STARTED = b'{"type":"turn.started"}'
NAMELESS = "codex:?"


class Event(Struct, gc=False):
    thread_id: Name | None = None
    usage: Usage | None = None


class Item(Struct):
    type: str = ""
    receiver_thread_ids: tuple[Name, ...] = ()


class ItemEvent(Struct):
    item: Item


class Stream(Dialect):
    quiet = re.compile(rb'\{"type":"item\.\w++","item":\{"id":"[^"]*+","type":"(?!collab)')
    hot = (
        (b'{"type":"turn.completed",', "turn.completed"),
        (TURN_STARTED, "turn.started"),
        (b'{"type":"thread.started",', "thread.started"),
    )

    def __init__(self) -> None:
        super().__init__()
        self._decode = decoder(Event).decode
        self._thread, self._is_stub = NAMELESS, False
        self._in_turn = self._announced = self._end_was_torn = False
        self._subagents: tuple[str, ...] | None = None
        self._rivals: tuple[str, ...] = ()

    def read(self, kind: str, event: bytes) -> Report | None:
        if kind == "turn.completed":
            return self._completed(self._decode(event))
        if kind == "turn.started":
            if self._in_turn:
                self._abandon()
                if not self._end_was_torn:  # the line that named another thread may have been
                    self._name(None)
            self._in_turn, self._announced, self._end_was_torn = True, False, False
        elif kind == "thread.started":
            self._start(self._decode(event).thread_id)
        elif kind == "turn.failed":
            overflowed = b"context window" in event or b"context_length_exceeded" in event
            return self._end(FAILED, OVERFLOW if overflowed else "turn_failed")
        elif b"collab_tool_call" in event:
            item = decoder(ItemEvent).decode(event).item
            if item.type == "collab_tool_call":
                self._subagents = (*(self._subagents or ()), *item.receiver_thread_ids)
        return None

    def unreadable(self, kind: str, fields: Fields) -> Report | None:
        if kind == "thread.started":
            self._start(text_of(fields, "thread_id")[:200])
        self._note_subagents(bytes(fields.get("item", b"")))
        return self._end(FAILED, "unreadable") if kind == "turn.completed" else None

    def torn(self, line: bytes) -> None:
        if b'"turn.completed"' in line[:40] or b'"turn.failed"' in line[:40]:
            self._in_turn = self._end_was_torn = True
        elif b'"thread.started"' in line[:40]:
            self._start(None)
        else:
            self._note_subagents(line)
            super().torn(line)

    def open_turns(self) -> list[Report]:
        return [self._without_total(OPEN, "unfinished")] if self._in_turn or self._announced else []

    def forget_turns(self) -> None:
        self._in_turn, self._announced, self._subagents = False, False, None

    def _note_subagents(self, unreadable: bytes) -> None:
        if b'"collab_tool_call"' in unreadable:
            self._subagents = self._subagents or ()

    def _start(self, thread_id: str | None) -> None:
        if self._in_turn:
            self._abandon()
        self._name(thread_id)
        self._announced = True

    def _name(self, thread_id: str | None) -> None:
        self._thread = scoped("codex", thread_id) if thread_id else NAMELESS
        self._is_stub = bool(thread_id) and not created_at(thread_id or "")

    def _abandon(self) -> None:
        """It was killed, or it is a parallel process that writes into the same pipe."""
        self._rivals = (*self._rivals[-15:], self._thread)
        self.abandoned += self.finish()

    def _completed(self, event: Event) -> Report:
        if event.usage is None:
            return self._end(FAILED, "unreadable")
        counts = event.usage.counts()
        if not any(counts):
            return self._end(FAILED, "no_usage")
        mark = f"{counts[INPUT]}/{counts[READ]}/{counts[WRITE]}/{counts[OUTPUT]}"
        if event.thread_id:
            self._name(event.thread_id)
        elif self._rivals and not (self._in_turn or self._announced):
            self._name(None)
        if self._thread == NAMELESS:
            self._thread += mark  # the same again on a replay
        tally = Tally(f"{self._thread}:{mark}", self._thread, 0, total={"": counts}, main_only=True)
        report = Report(tally, looks_new=self._is_stub, rivals=self._rivals)
        if self._subagents is not None:
            tally.notes, report.subagents = ("subagents",), self._subagents
        self._in_turn, self._announced, self._subagents = False, False, None
        return report

    def _end(self, status: str, why: str) -> Report:
        report = self._without_total(status, why)
        self.forget_turns()
        return report

    def _without_total(self, status: str, why: str) -> Report:
        notes = (why,) if self._subagents is None else (why, "subagents")
        tally = Tally("", self._thread, 0, main_only=True, notes=notes, clues=Clues(status=status))
        return Report(tally, subagents=self._subagents or ())
