"""`gemini -o stream-json` and `-o json`. Its figures cover one process, and all of it."""

import re
from contextlib import suppress

from msgspec import Struct, json

from shimpipe.agents.decoding import NOT_JSON, Count, Fields, Name, decoder, moment, text_of
from shimpipe.agents.dialect import Dialect
from shimpipe.counts import INPUT, OUTPUT, Counts, size, summed
from shimpipe.facts import OPEN, Clues, Report, Tally, fingerprint, scoped

# A killed run may end inside a line, which then goes on with the next run's first event.
INIT = b'{"type":"init",'


class Tokens(Struct):
    prompt: Count
    candidates: Count = 0
    cached: Count = 0
    thoughts: Count = 0
    tool: Count = 0

    def counts(self) -> Counts:
        output = self.candidates + self.thoughts
        return (self.prompt + self.tool, self.cached, 0, 0, output, self.thoughts, 0, 0)


class Role(Struct):
    tokens: Tokens


class Stats(Struct):
    """Of one model or of all, in the stream's spelling or the document's."""

    input_tokens: Count | None = None
    output_tokens: Count = 0
    total_tokens: Count = 0
    cached: Count = 0
    tokens: Tokens | None = None
    roles: dict[str, Role] = {}
    api: dict[str, object] = {}
    models: "dict[Name, Stats]" = {}

    def counts(self) -> Counts | None:
        if self.tokens is not None:
            return self.tokens.counts()
        if self.input_tokens is None:
            return None
        # Thinking is billed as output, and shows only as the rest of the total.
        thoughts = max(self.total_tokens - self.input_tokens - self.output_tokens, 0)
        return (self.input_tokens, self.cached, 0, 0, self.output_tokens + thoughts, thoughts, 0, 0)


class Event(Struct):
    session_id: Name | None = None
    timestamp: str | None = None
    model: Name | None = None
    status: str | None = None
    stats: Stats | None = None


class Stream(Dialect):
    quiet = re.compile(rb'\{"type":"(?:message|tool_result)"(?!(?s:.*)%b)' % re.escape(INIT))

    def __init__(self) -> None:
        super().__init__()
        self._init: Event | None = None
        self._latest = 0
        self._looped = False

    def read(self, kind: str, event: bytes) -> Report | None:
        decoded = decoder(Event).decode(event)
        at = moment(decoded.timestamp)
        if kind == "init":
            self.abandoned += self.finish()
            self._init, self._latest, self._looped = decoded, at, False
        elif kind == "error":  # it drops the requests that it took for a loop, which are billed
            self._looped |= b"Loop detected" in event
        elif kind in ("result", ""):
            return self._result(decoded, at)
        self._latest = max(self._latest, at)
        return None

    def unreadable(self, kind: str, fields: Fields) -> Report | None:
        if kind not in ("result", ""):
            return None
        event = Event(text_of(fields, "session_id")[:200])
        return self._result(event, moment(text_of(fields, "timestamp")))

    def torn(self, line: bytes) -> None:
        super().torn(line)
        if (start := line.rfind(INIT)) > 0:
            with suppress(*NOT_JSON):
                self.read("init", line[start:])

    def open_turns(self) -> list[Report]:
        if self._init is None:
            return []
        tally = self._tally(self._init, self._latest, "unfinished")
        tally.clues = Clues(began=moment(self._init.timestamp), ended=self._latest, status=OPEN)
        return [Report(tally)]

    def forget_turns(self) -> None:
        self._init = None

    def _tally(self, init: Event, at: int, *notes: str) -> Tally:
        thread = scoped("gemini", init.session_id or "?")
        routed = init.model is None or init.model.startswith("auto")
        key = f"{thread}:{moment(init.timestamp)}" if moment(init.timestamp) else ""
        notes += ("routing",) * (routed and bool(notes))
        notes += ("loop_stopped",) * self._looped
        return Tally(key, thread, at, notes=notes, model=None if routed else init.model)

    def _result(self, event: Event, at: int) -> Report:
        init = event if event.session_id else self._init or event
        self._init = None if init is self._init else self._init
        stats = event.stats or Stats()
        named = {name: one.counts() for name, one in stats.models.items()} or {"": stats.counts()}
        figure = {name: counts for name, counts in named.items() if counts is not None}
        if len(figure) < len(named):
            tally = self._tally(init, at, "unreadable" if event.stats else "no_usage")
            tally.clues = Clues(began=moment(init.timestamp), ended=at)
            return Report(tally)
        tally = self._tally(init, at)
        roles = {
            name: one.roles["main"] for name, one in stats.models.items() if "main" in one.roles
        }
        main = summed([role.tokens.counts() for role in roles.values()]) if roles else None
        if tally.model not in figure:
            tally.model = [*figure, *roles][-1] or tally.model
        tally.key = f"{tally.key or tally.thread}:{fingerprint(json.encode(stats)):x}"
        tally.figure = figure
        tally.clues = Clues(began=moment(init.timestamp), ended=at)
        if not tally.clues.began or not at:
            tally.clues = Clues(size=main[INPUT] + main[OUTPUT] if main else size(figure))
        return Report(tally, main=main)
