"""`opencode run --format json`: each request of the root session, without its model."""

import re

from msgspec import Struct, field

from shimpipe.accounting.coverage import IN_FLIGHT
from shimpipe.agents.decoding import Fields, Name, decoder, moment, text_of
from shimpipe.agents.dialect import Dialect
from shimpipe.agents.opencode.usage import Step, step_request
from shimpipe.agents.reader import request_key
from shimpipe.facts import OPEN, STREAMED, Clues, Report, Tally, fingerprint, scoped


class Part(Step):
    id: Name = ""
    messageID: Name | None = None
    tool: str = ""
    reason: str | None = None


class Event(Struct):
    sessionID: Name | None = None
    timestamp: int | None = None
    part: Part = field(default_factory=Part)


class Turn:
    def __init__(self) -> None:
        self.at = self.steps = 0
        self.in_step = self.delegated = False
        self.message: str | None = None


class Stream(Dialect):
    quiet = re.compile(rb'\{"type":"(?:text"|reasoning"|tool_use",[^{]*+\{[^{]*?"tool":"(?!task"))')
    hot = ((b'{"type":"step_start"', "step_start"), (b'{"type":"step_finish"', "step_finish"))

    def __init__(self) -> None:
        super().__init__()
        self._turns: dict[str, Turn] = {}
        self._nameless = 0

    def read(self, kind: str, event: bytes) -> Report | None:
        decoded = decoder(Event).decode(event)
        thread, part = scoped("opencode", decoded.sessionID or "?"), decoded.part
        turn = self._turns.get(thread)
        if turn is not None and turn.in_step:
            # A killed run's torn line can swallow the next run's first event.
            of_another = kind == "step_finish" and part.messageID != turn.message
            if kind == "step_start" or (of_another and part.messageID and turn.message):
                self.abandoned.append(self._unfinished(thread, self._turns.pop(thread)))
        if kind == "step_finish":
            return self._finish_step(thread, part, moment(decoded.timestamp))
        if kind == "step_start":
            turn = self._turns.setdefault(thread, Turn())
            turn.in_step, turn.at, turn.message = True, moment(decoded.timestamp), part.messageID
        elif kind == "tool_use" and part.tool == "task":
            self._turns.setdefault(thread, Turn()).delegated = True
        elif kind == "error" and turn is not None and not turn.in_step:
            del self._turns[thread]
        return None

    def unreadable(self, kind: str, fields: Fields) -> Report | None:
        if kind != "step_finish":
            return None
        return self._finish_step(scoped("opencode", text_of(fields, "sessionID") or "?"), Part(), 0)

    def open_turns(self) -> list[Report]:
        return [self._unfinished(thread, turn) for thread, turn in self._turns.items()]

    def forget_turns(self) -> None:
        self._turns = {}

    def _finish_step(self, thread: str, part: Part, at: int) -> Report:
        turn = self._turns.pop(thread, None) or Turn()
        first, notes = not turn.steps, ("subagents",) * turn.delegated
        turn.steps, turn.in_step, turn.delegated = turn.steps + 1, False, False
        if part.reason == "tool-calls":
            self._turns[thread] = turn
        if part.tokens is None:
            return Report(Tally("", thread, at, notes=("unreadable",), turns=int(first)))
        self._nameless += not part.id
        name = part.id or f"{at}:{self._nameless}:{fingerprint(repr(part).encode()):x}"
        request = step_request(request_key(thread, name), thread, at, part.tokens, part.cost)
        request.rank, request.opens_turn = STREAMED, first
        tally = Tally(f"{request.key}:step", thread, at, figure={}, notes=notes, turns=0)
        tally.clues = Clues(requests=(request.key,))
        return Report(tally, (request,))

    def _unfinished(self, thread: str, turn: Turn) -> Report:
        tally = Tally(f"{thread}:unfinished:{turn.at}", thread, turn.at, notes=("unfinished",))
        tally.turns, tally.clues = int(not turn.steps), Clues(during=turn.at, status=OPEN)
        tally.notes += (IN_FLIGHT,) * turn.in_step  # its counts are written when its tools end
        return Report(tally)
