"""Codex rollouts.

Recent ones have a `token_usage_record` for each request, and all have `token_count` lines
that describe the same requests. Forks and subagents may begin with a copy of their parent.
"""

import re
from typing import Self

from msgspec import Struct, structs

from shimpipe.accounting.increments import request_step
from shimpipe.agents import reader
from shimpipe.agents.codex import layout
from shimpipe.agents.codex.lines import QUIET_OLDER, QUIET_RECENT, Info, Line, Payload
from shimpipe.agents.codex.usage import created_at, request_key
from shimpipe.agents.decoding import decoder, moment, speed_of
from shimpipe.counts import NOTHING, Counts, minus, size
from shimpipe.facts import COMPLETED, CORRECTED, FAILED, OPEN, RecordedTurn, Request, scoped

SPAWNED = re.compile(rb'agent_id\\": ?\\"([\w-]{1,64})')
PARENT = re.compile(rb'"parent_thread_id": ?"([^"\\]{1,200})"')
MOST_ANCESTORS = RECENT_RESPONSES = 16
MOST_EARLY_REQUESTS = 4


class Context(Struct, array_like=True):
    """What a turn ran with."""

    model: str | None
    window: int
    comp_hash: str | None

    def compacts_for(self, following: "Context") -> bool:
        """Whether this model, and not the next, compacts the history at a switch between them."""
        incompatible = len({self.comp_hash, following.comp_hash} - {None}) == 2
        return incompatible or 0 < following.window < self.window


class Reader(reader.Reader, omit_defaults=True):
    provider = "codex"
    quiet = QUIET_OLDER
    usage_word = b"token_usage"

    id: str = ""
    began: int = 0
    recent_format: bool = False
    parent: str = ""  # of a fork or a subagent
    is_subagent: bool = False
    inherits: bool = False  # its history, and so its total, is in its parent's file
    depth: int = 0
    may_be_copy: bool = False  # until the first request of its own
    in_copied_turn: bool = False
    model: str | None = None
    speed: str | None = None
    total: Counts | None = None
    turn_id: str = ""
    turn_number: int = 0
    has_task_events: bool = False
    lost_in: str = ""  # the turn of an unreadable line, until the total moves again
    unconfirmed: int = 0  # records since the total last moved
    responses: list[str] = []
    recorded: dict[str, int] = {}
    counted: dict[str, int] = {}
    window: int = 0
    context: Context | None = None
    has_entered: bool = False  # a turn of its own
    # Codex forgets a switch that compacted, if the turn is killed or interrupted.
    before_switch: Context | None = None
    early: list[Request] | None = None  # of this turn, until its `turn_context`

    def begin(self, disk: reader.Disk | None, undated: int) -> None:
        super().begin(disk, undated)
        # For a child to tell its copies by: in an input, or in a parent that is read for it.
        self.totals: set[int] | None = None if self.path else set()
        self._earlier_totals: dict[str, set[int]] = {}
        self.history: list[tuple[int, Context]] = []  # likewise: what a child begins with
        self._parent: Reader | None = None
        self._decode = decoder(Line).decode
        if self.recent_format:
            self.skips = reader.whole_line(QUIET_RECENT)

    def may_correct(self) -> bool:
        return bool(self.early and self.context)

    def read(self, line: bytes) -> None:
        event = self._decode(line)
        body = event.payload
        kind = body.type if event.type == "event_msg" else event.type
        if not self.id and kind != "session_meta":
            self._meta(Payload(id=body.thread_id), event.timestamp)
        if kind == "token_count":
            if body.info is not None:
                self._token_count(body.info, event.timestamp, line)
        elif kind == "token_usage_record":
            self._record(body, event.timestamp, line)
        elif kind == "session_meta":
            self._meta(body, event.timestamp)
        elif kind in ("turn_context", "thread_settings_applied"):
            settings = body.thread_settings or body
            self.model = settings.model or self.model
            if body.thread_settings or settings.service_tier:
                self.speed = speed_of(settings.service_tier or None)
            if kind == "turn_context":
                self._enter(Context(self.model, self.window, body.comp_hash), event.timestamp)
        elif kind == "task_started" or (kind == "user_message" and not self.has_task_events):
            self.has_task_events |= kind == "task_started"
            self._begin_turn(body.turn_id, event.timestamp)
            self.window, self.early = body.model_context_window or 0, []
            self.context, self.before_switch = self.before_switch or self.context, None
        elif kind in ("task_complete", "turn_aborted", "error", "agent_message"):
            self._end_turn(kind, body, event.timestamp)
        elif not self.in_copied_turn:
            named = [body.new_thread_id]
            if body.item:
                named = [body.item.agent_thread_id, *body.item.receiver_thread_ids]
            elif body.type == "function_call_output":
                named = [name.decode() for name in SPAWNED.findall(line)]
            self.subagents += {name for name in named if name} - {*self.subagents, self.parent}

    def following(self) -> Self:
        child = super().following()
        child._earlier_totals = self._earlier_totals
        child._earlier_totals[self.id] = self.totals or set()
        return child

    def lose(self, line: bytes) -> None:
        super().lose(line)
        if self.turn is not None:  # its last total may be the one that was lost
            self.touch(self.turn, self.clock).after = None
            self.lost_in = self.turn.id

    def open_turn(self, at: int, name: str = "") -> RecordedTurn:
        turn = super().open_turn(at, self.turn_id or "#0")
        turn.before = {"": self.total} if self.total else None if self.parent else {}
        return turn

    def _meta(self, body: Payload, stamp: str | None) -> None:
        if self.id:
            copied = self.may_be_copy and not self.turn_number and body.id != self.id
            starts_over = body.id != self.id or moment(stamp) == self.began
            if not self.path and not copied and starts_over:
                raise reader.AnotherFile
            return
        source = bytes(body.source)
        spawner = body.parent_thread_id or next(map(bytes.decode, PARENT.findall(source)), None)
        self.id, self.project = body.id or layout.thread_of(self.path) or "?", body.cwd
        self.parent, self.is_subagent = spawner or body.forked_from_id or "", bool(spawner)
        self.may_be_copy, self.recent_format = bool(self.parent), body.session_id is not None
        if self.recent_format:
            self.skips = reader.whole_line(QUIET_RECENT)
        self.inherits = bytes(body.history_base) != b"null"
        self.began, self.thread = moment(stamp), scoped("codex", spawner or self.id)
        if spawner and body.session_id not in (None, self.id):
            self.thread = scoped("codex", body.session_id or "")
        elif spawner and b'"depth":1' not in source:
            self.thread = self._read_parent().thread or self.thread

    def _read_parent(self) -> "Reader":
        if self._parent is None:
            self._parent = parent = Reader(depth=self.depth + 1)
            parent.begin(self.disk, self.undated)
            if self.disk is not None and self.depth < MOST_ANCESTORS:
                for parent.path in layout.files(self.disk, {self.parent}).get(self.parent, ()):
                    lines = self.disk.lines(parent.path)
                    while wanted := parent.next_wanted(lines):
                        parent.read_lines(wanted).drain()
        return self._parent

    def _begin_turn(self, turn_id: str | None, stamp: str | None) -> None:
        self.turn_number += 1
        self.turn_id = turn_id or f"#{self.turn_number}"
        self.recorded, self.counted, self.unconfirmed, self.turn = {}, {}, 0, None
        born, own_birth = created_at(self.turn_id), created_at(self.id)
        self.in_copied_turn = bool(self.parent) and 0 < born < own_birth
        self.may_be_copy &= not 0 < own_birth <= born
        at = self.advance(stamp)
        if not (self.is_subagent or self.may_be_copy):
            self.open_turn(at)
        else:
            self.prompted = at

    def _enter(self, context: Context, stamp: str | None) -> None:
        """A compaction before a switch goes to either model, whichever its lines name."""
        previous = self.context
        if self.early and self.parent and not self.has_entered:
            handed_on = [one for at, one in self._read_parent().history if at <= self.began]
            previous = handed_on[-1] if handed_on else previous
        self.has_entered |= self.early is not None and not self.in_copied_turn
        if self.early and previous is not None and previous.model != context.model:
            model = previous.model if previous.compacts_for(context) else context.model
            self.before_switch = previous
            for request in self.early:
                corrected = structs.replace(request, model=model, rank=CORRECTED, shares=())
                self.requests[request.key] = corrected
        self.context, self.early = context, None
        self._hand_on(stamp)

    def _hand_on(self, stamp: str | None) -> None:
        if self.totals is not None and (context := self.before_switch or self.context):
            self.history.append((moment(stamp), context))

    def _end_turn(self, kind: str, body: Payload, stamp: str | None) -> None:
        if kind in ("task_complete", "turn_aborted"):
            self.early = None
        if kind == "task_complete":
            self.before_switch = None
            self._hand_on(stamp)
        if (turn := self.turn) is None or (kind == "agent_message" and self.has_task_events):
            return
        # Older releases show a failure only by the answer that is missing.
        unanswered = not self.recent_format and bytes(body.last_agent_message) == b"null"
        if kind == "error" or unanswered or bytes(body.error) != b"null":
            turn.status = FAILED
        elif kind != "turn_aborted" and turn.status == OPEN:
            turn.status = COMPLETED
        self.touch(turn, self.advance(stamp))

    def _record(self, body: Payload, stamp: str | None, line: bytes) -> None:
        if body.usage is None:
            self.lose(line)
            return
        self.unconfirmed += 1
        if body.turn_id and not self.has_task_events and body.turn_id != self.turn_id:
            self._begin_turn(body.turn_id, stamp)
            self.unconfirmed = 1
        if self.in_copied_turn or body.thread_id not in (None, self.id):
            return
        if body.response_id:
            if body.response_id in self.responses:
                return
            self.responses.append(body.response_id)
            if len(self.responses) > RECENT_RESPONSES:
                del self.responses[0]
        self._request(body.usage.counts(), stamp, self.recorded, body.model or self.model)

    def _token_count(self, info: Info, stamp: str | None, line: bytes) -> None:
        previous = self.total
        last = info.last_token_usage.counts() if info.last_token_usage else None
        total = info.total_token_usage.counts() if info.total_token_usage else None
        if total is None:
            if last is None:
                self.lose(line)
            else:  # a request with no total behind it
                self._request(last, stamp, self.counted, self.model)
            return
        if last is None:
            last = (
                total if previous is None or size({"": total}) < size({"": previous}) else NOTHING
            )
        step = request_step(previous, total, last) if any(total) else NOTHING
        if step is None:
            return
        self.total = total
        if lost_in := self.lost_in:
            self.lost_in = ""
        if self.totals is not None:
            self.totals.add(hash(total))
        if self.unconfirmed:
            self.unconfirmed = 0
        elif self._is_copy(total, stamp):
            return
        elif lost_in and lost_in != self.turn_id:  # the step may be that turn's, wholly or in part
            super().lose(line)
        elif previous is None and self._is_inherited(total):
            step = NOTHING
        elif any(step):
            self._request(step, stamp, self.counted, self.model, lump=step != last)
        if self.turn is not None:
            if self.turn.before is None:
                self.turn.before = {"": minus(total, step)}
            self.touch(self.turn, self.advance_to(moment(stamp))).after = {"": total}

    def _is_inherited(self, total: Counts) -> bool:
        """A fork's first turn may begin by restating its parent's last request."""
        if self.inherits or not self.parent or self.is_subagent:
            return self.inherits
        return total in (self._read_parent().totals or ())

    def _is_copy(self, total: Counts, stamp: str | None) -> bool:
        if not self.may_be_copy:
            return False
        if self.in_copied_turn or 0 < moment(stamp) < self.began:
            return True
        inherited = self._earlier_totals.get(self.parent) or self._read_parent().totals
        return hash(total) in (inherited or ())

    def _request(
        self,
        counts: Counts,
        stamp: str | None,
        seen: dict[str, int],
        model: str | None,
        lump: bool = False,
    ) -> None:
        self.may_be_copy = False
        key = request_key(self.id, self.turn_id, counts, seen)
        at, speed = self.advance_to(moment(stamp)), self.speed
        request = Request(
            key, self.thread, at, self.project, model=model, counts=counts, speed=speed, lump=lump
        )
        if self.early is not None and len(self.early) < MOST_EARLY_REQUESTS:
            self.early.append(request)
        if self.is_subagent:
            request.main = False
            self.state(request)
        elif key not in self.requests:
            self.count(request)
