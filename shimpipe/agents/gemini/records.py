"""Gemini chat records: JSON lines in which a message repeats, or one older JSON document."""

import os

from msgspec import Raw, Struct, field

from shimpipe.agents import reader
from shimpipe.agents.decoding import Count, Name, decoder
from shimpipe.facts import Request, scoped

RECENT_MESSAGES = 64


class Tokens(Struct):
    input: Count
    output: Count = 0
    cached: Count = 0
    thoughts: Count = 0
    tool: Count = 0


class Message(Struct):
    id: Name = ""
    type: str = ""
    timestamp: str | None = None
    model: Name | None = None
    tokens: Tokens | None = None
    content: Raw = Raw()


class Update(Struct):
    messages: tuple[Message, ...] = ()


class Line(Message):
    sessionId: Name | None = None
    kind: str | None = None
    messages: tuple[Message, ...] = ()
    update: Update | None = field(default=None, name="$set")


class Reader(reader.Reader, omit_defaults=True):
    provider = "gemini"
    usage_word = b'"tokens"'
    quiet = rb'\{"\$patch"|\{"\$set":\{"lastUpdated":"[^"]*"\}\}'

    is_subagent: bool = False
    recent: list[str] = []

    def read(self, line: bytes) -> None:
        event = decoder(Line).decode(line)
        if event.sessionId or not self.thread:
            self._header(event)
        for message in (event, *event.messages, *(event.update or Update()).messages):
            if message.id in self.recent:
                continue
            if message.type == "user" and b"functionResponse" not in bytes(message.content)[:80]:
                self.prompted = self.advance(message.timestamp)
            elif message.tokens is not None:
                self._request(message, message.tokens)
            else:
                continue
            if message.id:
                self.recent = [*self.recent[1 - RECENT_MESSAGES :], message.id]

    def _header(self, event: Line) -> None:
        folder = os.path.dirname(self.path)
        self.is_subagent = event.kind == "subagent"
        name = event.sessionId or "?"
        if self.is_subagent and os.path.basename(folder) not in ("chats", ""):
            folder, name = os.path.split(folder)
        if self.thread not in ("", scoped("gemini", name)):
            raise reader.AnotherFile
        self.thread = scoped("gemini", name)
        if self.disk is not None and self.path:
            marker = os.path.join(os.path.dirname(folder), ".project_root")
            self.project = (
                b"".join(self.disk.lines(marker)).decode(errors="replace").strip() or None
            )

    def _request(self, message: Message, tokens: Tokens) -> None:
        at, output = self.advance(message.timestamp), tokens.output + tokens.thoughts
        key = reader.request_key(self.thread, message.id or str(at))
        request = Request(key, self.thread, at, self.project, model=message.model)
        request.counts = (
            tokens.input + tokens.tool,
            tokens.cached,
            0,
            0,
            output,
            tokens.thoughts,
            0,
            0,
        )
        request.main = not self.is_subagent
        if request.main:
            self.count(request)
        else:
            self.state(request)
