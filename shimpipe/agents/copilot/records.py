"""Copilot's session events. Input includes the cache and output includes reasoning."""

import os

from msgspec import Struct, field

from shimpipe.agents import reader
from shimpipe.agents.decoding import Count, Name, decoder
from shimpipe.counts import NOTHING, Counts, Totals, add_to, difference, minus, size
from shimpipe.facts import Request, scoped


class Usage(Struct, rename="camel"):
    input_tokens: Count | None = None
    output_tokens: Count = 0
    cache_read_tokens: Count = 0
    cache_write_tokens: Count = 0
    reasoning_tokens: Count = 0
    model: Name | None = None
    api_call_id: Name | None = None
    parent_tool_call_id: str | None = None

    def counts(self) -> Counts:
        cache = (self.cache_read_tokens, self.cache_write_tokens, 0)
        return (self.input_tokens or 0, *cache, self.output_tokens, self.reasoning_tokens, 0, 0)


class Metrics(Struct):
    usage: Usage


class Context(Struct):
    cwd: Name | None = None


class Data(Usage, rename="camel"):
    session_id: Name | None = None
    context: Context | None = None
    usage: Usage | None = None
    compaction_tokens_used: Usage | None = None
    model_metrics: dict[Name, Metrics] = {}
    accounting_snapshot: "Data | None" = None


class Line(Struct, rename="camel"):
    type: str = ""
    id: Name | None = None
    timestamp: str | None = None
    agent_id: str | None = None
    session_id: Name | None = None
    data: Data = field(default_factory=Data)


class Reader(reader.Reader, omit_defaults=True):
    provider = "copilot"
    usage_word = b'"inputTokens"'
    quiet = rb'\{"type":"(?:tool\.|system\.|model\.|subagent\.|assistant\.(?!usage))'

    saved: Totals = {}
    lined: Totals = {}  # since the totals were last saved
    last: Counts = NOTHING

    def read(self, line: bytes) -> None:
        event = decoder(Line).decode(line)
        data = event.data
        if event.type == "session.start" or not self.thread:
            name = data.session_id or os.path.basename(os.path.dirname(self.path))
            if self.position and scoped("copilot", name) != self.thread:
                raise reader.AnotherFile
            self.thread = scoped("copilot", name or f"?{event.id}")
        self.project = self.project or (data.context or Context()).cwd
        if event.type == "session.resume":
            self.turn = None
        elif event.type == "user.message" and not event.agent_id:
            self.open_turn(self.advance(event.timestamp), event.id or "")
        elif event.type in ("session.usage_record", "assistant.usage"):
            self._request(event, data.usage or data, line)
        elif (used := data.compaction_tokens_used) and used.counts()[:3] != self.last[:3]:
            self._request(event, used, line)
        elif event.type == "session.shutdown":
            metrics = data.model_metrics or (data.accounting_snapshot or data).model_metrics
            if any(one.usage.input_tokens is None for one in metrics.values()):
                self.lose(line)
            else:
                self._save(event, metrics)

    def _request(self, event: Line, usage: Usage, line: bytes) -> None:
        if usage.input_tokens is None:
            self.lose(line)
            return
        at = self.advance(event.timestamp)
        key = reader.request_key(self.thread, usage.api_call_id or event.id or str(at))
        request = Request(key, self.thread, at, self.project, model=usage.model)
        request.counts = usage.counts()
        if request.counts != self.last or key not in self.requests:
            add_to(self.lined, usage.model or "", request.counts)
        self.last = request.counts
        request.main = not (event.agent_id or usage.parent_tool_call_id)
        if request.main:
            self.count(request)
        else:
            self.state(request)

    def _save(self, event: Line, metrics: dict[str, Metrics]) -> None:
        """The totals hold what has no record of its own: in older releases, everything."""
        total = {model: one.usage.counts() for model, one in metrics.items()}
        used = difference(total, self.saved)
        used = total if used is None else used
        for model, counts in used.items() if size(used) > size(self.lined) else ():
            rest = minus(counts, self.lined.get(model, NOTHING))
            if size({"": rest}) > 0:
                key = reader.request_key(self.thread, f"{event.id or event.timestamp}:{model}")
                at = self.advance(event.timestamp)
                self.count(
                    Request(key, self.thread, at, self.project, model=model, counts=rest, lump=True)
                )
        self.saved, self.lined = total or self.saved, {}
