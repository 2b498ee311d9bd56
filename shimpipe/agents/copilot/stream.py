"""`copilot --output-format json`: no counts, and the session's name only at the end.

The SDK's stream and a record file have the same events and some with counts, which the
record reader takes.
"""

import re

from shimpipe.agents.copilot.records import Line, Reader
from shimpipe.agents.decoding import Fields, decoder, moment, text_of
from shimpipe.agents.dialect import NO_LINE, Dialect
from shimpipe.agents.reader import request_key
from shimpipe.facts import OPEN, STREAMED, Clues, Report, Tally, scoped

COUNTED = ("session.start", "session.usage_record", "assistant.usage", "session.shutdown")
WORK = ("user.message", "assistant.turn_start", "assistant.message")
QUIET = re.compile(rb'\{"type":"(?:tool\.|model\.|assistant\.(?:message_|tool_|reasoning))')


class Run:
    def __init__(self, first: Line) -> None:
        self.name = first.id or first.timestamp or ""
        self.began = self.latest = moment(first.timestamp)
        self.prompt: str | None = None
        self.model: str | None = None
        self.calls: dict[str, None] = {}
        self.counted = self.is_working = False


class Stream(Dialect):
    def __init__(self) -> None:
        super().__init__()
        self._run: Run | None = None
        self._start_reader()

    def read(self, kind: str, event: bytes) -> Report | None:
        line = decoder(Line).decode(event)
        prompts = kind == "user.message" and not line.agent_id
        if prompts and self._run and self._run.is_working and not self._run.counted:
            self.abandoned += self.finish()
        run = self._run = self._run or Run(line)
        self.quiet, run.latest = QUIET, max(run.latest, moment(line.timestamp))
        if kind == "result":
            return self._result(run, line.session_id)
        if prompts:
            run.prompt = line.id
        elif kind == "assistant.message" and line.data.api_call_id:
            run.calls[line.data.api_call_id] = None
        if kind == "assistant.message" and not line.agent_id:
            run.model = line.data.model or run.model
        run.is_working = kind in WORK or (
            run.is_working and not kind.endswith((".idle", ".shutdown"))
        )
        if prompts or kind in COUNTED or line.data.compaction_tokens_used:
            return self._counts(run, event)
        return None

    def unreadable(self, kind: str, fields: Fields) -> Report | None:
        run = self._run = self._run or Run(Line())
        if kind == "result":
            return self._result(run, text_of(fields, "sessionId")[:200])
        if kind not in ("assistant.usage", "session.usage_record"):
            return None
        return Report(Tally("", self._thread(run), 0, notes=("unreadable",), turns=0))

    def torn(self, line: bytes) -> None:
        if Reader.usage_word in line and (report := self.unreadable("assistant.usage", {})):
            self.abandoned.append(report)

    def open_turns(self) -> list[Report]:
        run = self._run
        if run is None or not (run.is_working or (run.calls and not run.counted)):
            return []
        if run.counted and not run.prompt:
            return []
        tally = self._tally(run, self._thread(run), OPEN)
        tally.notes = ("unfinished",)
        return [Report(tally, anchor=run.prompt if ":?" in tally.thread else None)]

    def forget_turns(self) -> None:
        self._run, self.quiet = None, NO_LINE
        self._start_reader()

    def _start_reader(self) -> None:
        self._reader = Reader()
        self._reader.begin(None, 0)

    def _thread(self, run: Run) -> str:
        return self._reader.thread or scoped("copilot", f"?{run.name}")

    def _counts(self, run: Run, event: bytes) -> Report | None:
        following = self._reader.read_lines([event])
        assert isinstance(following, Reader)
        self._reader, (_, requests) = following, following.drain()
        if not requests:
            return None
        run.counted = True
        if any(request.unreadable for request in requests):
            return Report(Tally("", following.thread, 0, notes=("unreadable",), turns=0))
        for request in requests:
            request.rank, request.at = STREAMED, request.at if run.began else 0
        clues = Clues(requests=tuple(request.key for request in requests))
        return Report(Tally("", following.thread, 0, figure={}, turns=0, clues=clues), (*requests,))

    def _result(self, run: Run, session: str | None) -> Report:
        tally = self._tally(run, scoped("copilot", session) if session else self._thread(run), None)
        tally.notes = () if run.counted else ("no_usage",)
        self.forget_turns()
        return Report(tally)

    def _tally(self, run: Run, thread: str, status: str | None) -> Tally:
        calls = tuple(request_key(thread, call) for call in run.calls)
        clues = Clues(requests=calls, began=run.began, ended=run.latest, status=status)
        key = scoped("copilot", f"run:{run.name}") if run.name else ""
        tally = Tally(key, thread, run.latest, model=run.model, clues=clues)
        if run.counted:
            tally.figure, tally.turns = {}, 0
        return tally
