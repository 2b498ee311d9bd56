"""Claude Code transcripts.

A message repeats for each content block, and a fork copies its parent's. A `cost-state` line
saves the running totals when a process ends; a killed process saves none and is in no total.
"""

import os

from msgspec import Raw, Struct, field

from shimpipe.agents import reader
from shimpipe.agents.claude.usage import (
    NAMELESS,
    SYNTHETIC,
    Message,
    MessageKeys,
    ModelTotal,
    Usage,
    carries_totals,
    totals_of,
)
from shimpipe.agents.decoding import Name, decoder, moment
from shimpipe.counts import INPUT, OUTPUT, Counts, Totals, add_to, minus, size
from shimpipe.facts import COMPLETED, COPIED, SECOND, RecordedTurn, Request, Sample, scoped

RECENT_MESSAGES = 16
MOST_UNSAVED_TURNS = 512
SUBAGENTS = f"{os.sep}subagents{os.sep}"


class Spoken(Message, gc=False):
    content: Raw = Raw()


class Line(Struct, gc=False, rename="camel"):
    """In the order in which they are written, which decodes fastest."""

    is_sidechain: bool | None = None
    message: Spoken | None = None
    request_id: str | None = None
    type: str = ""
    uuid: Name | None = None
    timestamp: str | None = None
    cwd: Name | None = None
    session_id: Name | None = None
    version: str | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    forked_from: Raw = Raw()
    models: dict[Name, ModelTotal] | None = field(default=None, name="modelUsage")
    start_time: int | None = None
    total_duration: int | None = None


class Unsaved(Struct, array_like=True, gc=False):
    """A turn since the last saved total."""

    at: int
    last: int = 0
    answered: bool = False
    lined: Totals = {}


class Reader(reader.Reader, omit_defaults=True):
    provider = "claude"
    usage_word = b'sage":'
    quiet = (
        rb'\{"type":"(?:api-request|file-history|last-prompt|summary|tools-used|atis)|'
        rb'\{"parentUuid":[^,]*+,"isSidechain":\w++,(?:"(?:promptId|agentId|userType|cwd|sessionId|'
        rb'version|gitBranch|slug)":"[^"]*+",)*+(?:"attachment"|"type":"(?:progress|'
        rb'user","message":\{"role":"user","content":\[\{"(?:tool_use_id|type":"tool_result)))'
    )

    session: str | None = None
    first: int = 0
    version: str | None = None
    keys: MessageKeys = field(default_factory=MessageKeys)
    recent: dict[str, Counts] = {}
    samples: dict[str, Sample] = {}
    unsaved: list[Unsaved] = []
    saved: Totals | None = None
    lineage: int | None = None
    duration: int = 0
    origin: str | None = None
    copied: int = 0

    def begin(self, disk: reader.Disk | None, undated: int) -> None:
        super().begin(disk, undated)
        self._decode = decoder(Line).decode
        self._is_subagent = SUBAGENTS in self.path
        self._began_aside = False
        self._stated: tuple[object, ...] = ()

    def read(self, line: bytes) -> None:
        event = self._decode(line)
        if not self.thread or (event.session_id and event.session_id != self.session):
            self._name(event.session_id)
            self._began_aside = bool(event.is_sidechain) and not self.path
        elif self._began_aside and (event.is_sidechain is False or event.type == "queue-operation"):
            raise reader.AnotherFile  # the parent's file follows
        if not self.project or event.version != self.version:
            self.project, self.version = self.project or event.cwd, event.version or self.version
        if not self.first and (first := moment(event.timestamp)):
            self.first, self.clock = first, first - 1
        message = event.message
        if event.type == "assistant" and message and message.usage and message.model != SYNTHETIC:
            self._message(event, message, message.usage)
        elif event.type == "user" and not (event.is_sidechain or event.is_meta):
            if event.is_compact_summary and self.turn is None:  # a fork with no message to copy
                self.origin = self.origin or f"{self.thread}:compacted"
            answers_a_tool = message and b'"tool_use_id"' in bytes(message.content)[:200]
            going_on = event.is_compact_summary and self.turn and self.turn.after is None
            if not (answers_a_tool or going_on or self._is_copy(event, moment(event.timestamp))):
                self.prompted = self.advance(event.timestamp)
        elif event.type == "cost-state" and event.models is not None:
            self._save(event, event.models)

    def open_turn(self, at: int, name: str = "") -> RecordedTurn:
        turn = super().open_turn(at)
        if carries_totals(self.version) is False:
            turn.before, self.unsaved = {}, []
        elif self.saved is None and self.origin:
            turn.origin = self.origin
        else:
            turn.before = self.saved or {}
        if len(self.unsaved) >= MOST_UNSAVED_TURNS:
            for model, counts in self.unsaved.pop(1).lined.items():
                add_to(self.unsaved[0].lined, model, counts)
        self.unsaved.append(Unsaved(at))
        return turn

    def _name(self, session: str | None) -> None:
        if self.session is not None:
            raise reader.AnotherFile
        stem = os.path.basename(self.path.partition(SUBAGENTS)[0])
        self.session = session
        self.thread = scoped("claude", session or stem.removesuffix(".jsonl") or "?")

    def _is_copy(self, event: Line, at: int) -> bool:
        is_older = 0 < at < self.first or 0 < at < self.clock - reader.CLOCK_JITTER
        return is_older or len(event.forked_from) > len(b"null")

    def _message(self, event: Line, message: Message, usage: Usage) -> None:
        name = message.id or event.uuid or ""
        if (stated := (name, event.request_id, usage)) == self._stated:
            return  # the same message again, for its next block of content
        self._stated, recent = stated, self.recent
        growth = counts = usage.counts()
        key = self.keys.key_for(name, event.request_id, counts[INPUT], bool(message.stop_reason))
        if (earlier := recent.get(key)) is not None:
            if sum(counts) <= sum(earlier) and not usage.iterations:
                return
            counts = max(counts, earlier, key=sum)
            growth = minus(counts, earlier)
        recent[key] = counts
        if len(recent) > RECENT_MESSAGES:
            del recent[next(iter(recent))]
        at, model = moment(event.timestamp), message.model or NAMELESS
        is_copy = self._is_copy(event, at)
        at = at if at and (is_copy or event.is_sidechain) else self.advance_to(at)
        request = Request(key, self.thread, at, self.project, model=model, counts=counts)
        request.speed, request.region = usage.speed, usage.inference_geo or None
        request.main = not (event.is_sidechain or self._is_subagent)
        if is_copy:
            request.rank = COPIED
            if request.main and not self.position:
                self.origin, self.copied = key, self.copied + size({"": growth})
        if request.main and not is_copy:
            self._count_main(request, growth, message.stop_reason)
        else:
            self.state(request)
        for number, extra in enumerate(usage.extra_requests()) if usage.iterations else ():
            aside = Request(f"{key}:{number}", self.thread, at, self.project, main=False)
            aside.model, aside.counts = extra.model or model, extra.counts()
            aside.rank = request.rank
            aside.speed, aside.region = None if extra.model else usage.speed, request.region
            self.state(aside)

    def _count_main(self, request: Request, growth: Counts, stop_reason: str | None) -> None:
        if self.turn is not None and self.turn.after is not None:
            self.turn = None
        self.count(request, growth[INPUT] + growth[OUTPUT])
        unsaved, model = self.unsaved[-1], request.model or NAMELESS
        unsaved.last, unsaved.answered = request.at, stop_reason not in (None, "tool_use")
        add_to(unsaved.lined, model, growth)
        if request.region or (request.speed or "standard") != "standard" or model in self.samples:
            self.samples[model] = Sample((request.speed or "standard",), request.region)

    def _save(self, event: Line, models: dict[str, ModelTotal]) -> None:
        total = totals_of(models)
        if not size(total) and any(one.lined for one in self.unsaved):
            return  # a crash saves zeros, whatever it used
        same_lineage = self.saved is not None and event.start_time == self.lineage
        if same_lineage and size(total) == size(self.saved or {}):
            self.duration = event.total_duration or 0
            return
        if self.turn is not None and self.turn.after is not None:
            self.turn = None
        turn = self.current_turn(self.advance(None))
        ran_for = ((event.total_duration or 0) - same_lineage * self.duration) * 1000
        started = moment(event.start_time)
        if not same_lineage and not turn.origin:
            turn.before = {}
        turn.after, turn.status, turn.lined = total, COMPLETED, {}
        own = self._own_turns(turn, self.clock - ran_for if same_lineage else started)
        for model, counts in (item for one in own for item in one.lined.items()):
            add_to(turn.lined, model, counts)
        turn.process_at, unlined = own[0].at, size(total) - size(turn.lined)
        if turn.origin and unlined == self.copied:
            turn.lined = None  # the copies are all that it inherited
        elif turn.before is not None and unlined == size(turn.before):
            turn.lined = None
        elif not same_lineage and started and ran_for and self.clock - started > ran_for + SECOND:
            turn.before = None  # older than its process: it inherited a total from somewhere
        if turn.lined is not None:
            turn.samples = {name: self._sample(name, one) for name, one in models.items()}
        self.saved, self.lineage, self.unsaved = total, event.start_time, []
        self.duration = event.total_duration or 0

    def _own_turns(self, turn: RecordedTurn, process_began: int) -> list[Unsaved]:
        """Without those of a killed process: it left a turn unanswered, or overfills the total."""
        room = size(turn.after or {}) - size(turn.before or {})
        for index in reversed(range(len(self.unsaved))):
            one = self.unsaved[index]
            room -= size(one.lined)
            earlier_process = room < 0 or 0 < one.last < process_began
            if index < len(self.unsaved) - 1 and earlier_process and (room < 0 or not one.answered):
                return self.unsaved[index + 1 :]
        return self.unsaved

    def _sample(self, model: str, total: ModelTotal) -> Sample:
        known = self.samples.get(model.partition("[")[0], Sample())
        has_hour = total.cacheCreationEphemeral1hInputTokens is not None
        return Sample(known.speeds, known.region, has_hour=has_hour)
