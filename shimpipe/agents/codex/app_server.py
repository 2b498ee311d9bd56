"""`codex app-server`: a running total and the last request, after every request."""

import re

from msgspec import Struct, structs

from shimpipe.accounting.increments import request_step
from shimpipe.agents.codex.usage import request_key
from shimpipe.agents.decoding import Count, Fields, Name, decoder, moment, speed_of, text_of
from shimpipe.agents.dialect import Dialect
from shimpipe.counts import Counts, minus
from shimpipe.facts import (
    COMPLETED,
    OPEN,
    STREAMED,
    Clues,
    RecordedTurn,
    Report,
    Request,
    Tally,
    scoped,
)

USAGE_EVENT = "thread/tokenUsage/updated"


class Usage(Struct, rename="camel"):
    input_tokens: Count
    output_tokens: Count = 0
    cached_input_tokens: Count = 0
    cache_write_input_tokens: Count = 0
    reasoning_output_tokens: Count = 0

    def counts(self) -> Counts:
        whole, output, read, write, reasoning = structs.astuple(self)
        return (whole, read, write, 0, output, reasoning, 0, 0)


class TokenUsage(Struct):
    total: Usage
    last: Usage


class Named(Struct, rename="camel"):
    id: Name = ""
    type: str = ""
    cwd: Name | None = None
    agent_thread_id: Name | None = None
    receiver_thread_ids: tuple[Name, ...] = ()


class Settings(Struct, rename="camel"):
    model: Name | None = None
    service_tier: Name | None = None


class Body(Settings, rename="camel"):
    thread_id: Name = ""
    turn_id: Name = ""
    thread: Named | None = None
    turn: Named | None = None
    item: Named | None = None
    token_usage: TokenUsage | None = None
    thread_settings: Settings | None = None
    to_model: Name | None = None


class Message(Struct, rename="camel"):
    method: str = ""
    params: Body | None = None
    result: Body | None = None
    emitted_at_ms: int | None = None


class Thread:
    def __init__(self, name: str) -> None:
        self.id, self.key = name, scoped("codex", name or "?")
        self.model: str | None = None
        self.speed: str | None = None
        self.project: str | None = None
        self.total: Counts | None = None
        self.was_opened = self.is_subagent = self.in_turn = False
        self.turn_id = ""
        self.turn: RecordedTurn | None = None
        self.seen: dict[str, int] = {}
        self.subagents: dict[str, None] = {}


class Stream(Dialect):
    quiet = re.compile(
        rb'\{"method":"(?:account/|thread/status|item/(?:\w++/|\w++","params":\{"item":\{"type":"'
        rb"(?:agentMessage|userMessage|reasoning|commandExecution|fileChange|mcpToolCall)))"
    )

    def __init__(self) -> None:
        super().__init__()
        self._threads: dict[str, Thread] = {}

    def read(self, kind: str, event: bytes) -> Report | None:
        message = decoder(Message).decode(event)
        body = message.params or message.result or Body()
        thread = self._thread(body.thread.id if body.thread else body.thread_id)
        if message.method == USAGE_EVENT:
            return self._usage(thread, body, moment(message.emitted_at_ms))
        if settings := body if body.thread and message.result else body.thread_settings:
            thread.model, thread.speed = settings.model, speed_of(settings.service_tier)
            thread.was_opened = True
        if body.thread:
            thread.project = body.thread.cwd
        thread.model = body.to_model or thread.model
        if message.method == "turn/started" and body.turn:
            self._begin(thread, body.turn.id)
            thread.in_turn = True
        elif message.method == "turn/completed":
            thread.in_turn = False
        elif body.item:
            for name in filter(None, (body.item.agent_thread_id, *body.item.receiver_thread_ids)):
                if not self._thread(name).was_opened:
                    thread.subagents[name], self._thread(name).is_subagent = None, True
        return None

    def unreadable(self, kind: str, fields: Fields) -> Report | None:
        return self._lost_usage() if text_of(fields, "method") == USAGE_EVENT else None

    def torn(self, line: bytes) -> None:
        if f'"{USAGE_EVENT}"'.encode() in line:
            self.abandoned.append(self._lost_usage())
        else:
            super().torn(line)

    def open_turns(self) -> list[Report]:
        reports = []
        for thread in self._threads.values():
            silent = any(self._threads[name].turn is None for name in thread.subagents)
            if not thread.is_subagent and (thread.in_turn or silent):
                notes = ("unfinished",) if thread.in_turn else ("subagents",)
                clues = Clues(turn=thread.turn_id, status=OPEN)
                tally = Tally(
                    scoped(thread.key, f"rest:{thread.turn_id}"), thread.key, 0, clues=clues
                )
                tally.figure, tally.notes, tally.turns = {}, notes, int(thread.turn is None)
                reports.append(Report(tally, subagents=tuple(thread.subagents)))
        return reports

    def forget_turns(self) -> None:
        self._threads = {}

    def _lost_usage(self) -> Report:
        threads = [thread for thread in self._threads.values() if thread.in_turn]
        thread = threads[-1] if threads else self._thread("")
        thread.total = None
        return Report(Tally("", thread.key, 0, notes=("unreadable",), turns=0))

    def _thread(self, name: str) -> Thread:
        if name not in self._threads:
            self._threads[name] = Thread(name)
        return self._threads[name]

    def _begin(self, thread: Thread, turn_id: str) -> None:
        if turn_id != thread.turn_id:
            thread.turn_id, thread.turn, thread.seen = turn_id, None, {}

    def _usage(self, thread: Thread, body: Body, at: int) -> Report:
        tally = Tally("", thread.key, at, model=thread.model, speed=thread.speed, turns=0)
        if body.token_usage is None:
            tally.notes = ("unreadable",)
            return Report(tally)
        tally.figure = {}
        total, last = body.token_usage.total.counts(), body.token_usage.last.counts()
        if thread.was_opened and not thread.turn_id and not thread.in_turn:
            thread.total, tally.notes = total, ("replayed_total",)  # a resume: no new usage
            return Report(tally)
        step = request_step(thread.total, total, last) if any(total) else None
        if step is not None or not any(total):
            thread.total = total
        if step is None or not any(step):
            tally.notes = ("duplicate",)
            return Report(tally)
        self._begin(thread, body.turn_id)
        key = request_key(thread.id, thread.turn_id, step, thread.seen)
        request = Request(key, thread.key, at, thread.project, model=thread.model, counts=step)
        request.speed, request.rank, request.lump = thread.speed, STREAMED, step != last
        request.main, request.opens_turn = not thread.is_subagent, thread.turn is None
        request.opens_turn &= request.main
        turn = thread.turn or RecordedTurn(
            scoped(thread.key, f"turn:{thread.turn_id}"),
            thread.key,
            at,
            id=thread.turn_id,
            status=COMPLETED,
            before={"": minus(total, step)},
            streamed=True,
        )
        thread.turn = structs.replace(turn, last=at, after={"": total})
        tally.clues = Clues(requests=(key,))
        return Report(tally, (request,), () if thread.is_subagent else (thread.turn,))
