"""`claude -p` with `--output-format stream-json` or `json`.

A `result` has running totals by model, for all agents. Messages have real input counts and
a placeholder for output, so they only describe the totals, unless no result follows.
"""

import re

from msgspec import Struct, field, structs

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
from shimpipe.agents.decoding import Dollars, Fields, Name, decoder, moment, picodollars, text_of
from shimpipe.agents.dialect import Dialect
from shimpipe.counts import (
    HOUR,
    INPUT,
    OUTPUT,
    REPORTED,
    Counts,
    Totals,
    add_to,
    difference,
    fits,
    size,
    summed,
)
from shimpipe.facts import (
    OPEN,
    PLACEHOLDER,
    Clues,
    Report,
    Request,
    Sample,
    Tally,
    fingerprint,
    scoped,
)

MOST_IDLE_SESSIONS = 1024


class Assistant(Struct, gc=False):
    message: Message
    session_id: Name | None = None
    parent_tool_use_id: str | None = None
    request_id: str | None = None
    timestamp: str | None = None


NO_EVENT = Assistant(Message(id="-"))


class System(Struct, gc=False):
    subtype: str = ""
    session_id: Name | None = None
    model: Name | None = None
    cwd: Name | None = None
    claude_code_version: str | None = None


class Result(Struct, gc=False):
    session_id: Name | None = None
    uuid: Name | None = None
    is_error: bool | None = None
    usage: Usage | None = None
    models: dict[Name, ModelTotal] | None = field(default=None, name="modelUsage")
    model_usage_since_last_result: dict[Name, ModelTotal] | None = None
    total_cost_usd: Dollars | None = None
    result_index: int | None = None
    duration_ms: float | None = None
    written_at: str | None = None
    fast_mode_state: str | None = None


class Session:
    def __init__(self, thread: str) -> None:
        self.thread = thread
        self.model: str | None = None
        self.project: str | None = None
        self.carries: bool | None = None
        self.previous: Totals | None = None
        self.previous_tally: Tally | None = None
        self.keys = MessageKeys()
        self.forget_turn()

    def forget_turn(self) -> None:
        self.in_turn = self.announced = self.compacted = self.delegated = False
        self.before_init = 0
        self.messages: dict[str, tuple[Assistant, Usage, Counts]] = {}


class Stream(Dialect):
    quiet = re.compile(rb'\{"type":"(?:stream_event|user)"')
    hot = ((b'{"type":"assistant","message"', "assistant"), (b'{"type":"system","subt', "system"))

    def __init__(self) -> None:
        super().__init__()
        self._sessions: dict[str | None, Session] = {}
        self._latest: str | None = None
        self._event = NO_EVENT  # the last one read, if it was a message
        self._assistant = decoder(Assistant).decode

    def read(self, kind: str, event: bytes) -> Report | None:
        if kind == "assistant":
            self._message(self._assistant(event))
            return None
        self._event = NO_EVENT
        if kind == "result":
            return self._result(decoder(Result).decode(event))
        if kind == "system":
            self._system(decoder(System).decode(event))
        return None

    def unreadable(self, kind: str, fields: Fields) -> Report | None:
        if kind != "result":
            return None
        session = self._session(text_of(fields, "session_id"))
        report = self._without_result(session, "unreadable")
        session.forget_turn()
        session.previous = None
        return report

    def open_turns(self) -> list[Report]:
        return [self._without_result(one) for one in self._sessions.values() if one.in_turn]

    def forget_turns(self) -> None:
        for session in self._sessions.values():
            session.forget_turn()

    def _session(self, name: str | None) -> Session:
        self._latest = name = name or self._latest
        if name not in self._sessions:
            if len(self._sessions) > MOST_IDLE_SESSIONS:
                self._sessions = {key: one for key, one in self._sessions.items() if one.in_turn}
            self._sessions[name] = Session(scoped("claude", name or "?"))
        return self._sessions[name]

    def _system(self, event: System) -> None:
        if event.subtype == "init":
            session = self._session(event.session_id)
            session.model, session.project = event.model, event.cwd
            session.carries = carries_totals(event.claude_code_version)
            session.in_turn = session.announced = True
            session.before_init = len(session.messages)
        elif event.subtype == "compact_boundary":
            self._session(event.session_id).compacted = True
        elif event.subtype == "task_started":
            self._session(event.session_id).delegated = True

    def _message(self, event: Assistant) -> None:
        if event.message == self._event.message and event.request_id == self._event.request_id:
            return  # the same message again, for its next block of content
        message, session = event.message, self._session(event.session_id)
        session.in_turn, self._event = True, event
        if (usage := message.usage) is not None and message.model != SYNTHETIC:
            counts = usage.counts()
            name, stopped = message.id or "", message.stop_reason is not None
            key = session.keys.key_for(name, event.request_id, counts[INPUT], stopped)
            session.messages[key] = (event, usage, counts)

    def _result(self, result: Result) -> Report:
        session = self._session(result.session_id)
        main = result.usage.counts() if result.usage else None
        models = result.models or {}
        total = totals_of(models)
        if not size(total) and not (main and any(main)):
            report = self._empty_result(session, result)
            session.forget_turn()
            return report
        if not size(total):
            return self._result_without_totals(session, result)
        if result.total_cost_usd and not any(counts[REPORTED] for counts in total.values()):
            first = next(iter(total))
            total[first] = (*total[first][:REPORTED], picodollars(result.total_cost_usd))
        if total == session.previous:
            _hand_messages_back(session)
        tally = session.previous_tally = self._tally(session, result, total)
        tally.total = total
        report = Report(tally, main=main)
        if result.model_usage_since_last_result is not None:
            tally.figure = totals_of(result.model_usage_since_last_result)
        self._drop_earlier_process(session, report, total)
        if tally.figure is None:
            self._find_baseline(session, result, report, total)
        self._describe(session, result, tally, total)
        session.previous = total
        session.forget_turn()
        return report

    def _find_baseline(
        self, session: Session, result: Result, report: Report, total: Totals
    ) -> None:
        """Totals run on within a process. Across processes they do so only in recent releases."""
        whole = summed(total.values())
        seen = sum(counts[INPUT] for _, _, counts in session.messages.values())
        own = (result.usage, *result.usage.extra_requests()) if result.usage else ()
        alone = bool(own) and fits(whole, summed([one.counts() for one in own]))
        step = None if session.previous is None else difference(total, session.previous)
        if session.previous is not None and (
            result.result_index or not (session.announced or alone)
        ):
            # After /clear a total can be higher than before, by less than this turn used.
            # It does not move at all between results that waited for a background subagent.
            grown = summed(step.values()) if step and size(step) else None
            cleared = grown and report.main and not fits(report.main, grown)
            if result.result_index != 0 and not cleared:
                report.previous = session.previous
        elif alone or (session.carries is False and (step is None or seen == whole[INPUT])):
            report.tally.figure = total if session.carries is False else None
            report.looks_new = True
        elif session.carries is False and step is not None:
            # The same process's next turn, or a new process: both print `init` first.
            if seen == summed(step.values())[INPUT] or not session.delegated:
                report.previous = session.previous
            else:
                report.tally.total, report.tally.notes = None, ("counter_reset",)
        if seen and seen == whole[INPUT] and report.previous is None and not result.result_index:
            report.looks_new = True

    def _drop_earlier_process(self, session: Session, report: Report, total: Totals) -> None:
        """A second `init` may be a new process: then the messages before it were a killed run."""
        cut = session.before_init or _before_own_messages(session, report.main)
        earlier = list(session.messages.items())[:cut]
        if not earlier:
            return
        figure = report.tally.figure
        if figure is None and session.previous is not None:
            figure = difference(total, session.previous)
        seen = sum(counts[INPUT] for _, _, counts in session.messages.values())
        killed = sum(counts[INPUT] for _, (_, _, counts) in earlier)
        room = summed((total if figure is None else figure).values())[INPUT]
        if seen > room or (report.main and report.main[INPUT] == seen - killed and seen != room):
            later = list(session.messages.items())[cut:]
            session.messages = dict(earlier)
            self.abandoned.append(self._without_result(session))
            session.messages = dict(later)

    def _empty_result(self, session: Session, result: Result) -> Report:
        """A local command uses nothing. A crash prints zeros whatever it used."""
        if session.messages or result.is_error or result.models is None:
            return self._without_result(session, "no_usage")
        tally = self._tally(session, result, {})
        tally.figure = {}
        return Report(tally)

    def _result_without_totals(self, session: Session, result: Result) -> Report:
        assert result.usage is not None
        model = self._main_model(session) or NAMELESS
        figure = {model: (*result.usage.counts()[:REPORTED], picodollars(result.total_cost_usd))}
        for extra in result.usage.extra_requests():
            add_to(figure, extra.model or model, extra.counts())
        tally = self._tally(session, result, figure)
        tally.figure = figure
        if session.delegated or any(one[0].parent_tool_use_id for one in session.messages.values()):
            tally.notes = ("subagents",)
        self._describe(session, result, tally, figure)
        session.forget_turn()
        return Report(tally)

    def _tally(self, session: Session, result: Result, total: Totals) -> Tally:
        mark = f"{size(total)}:{result.result_index}:{result.duration_ms}"
        key = scoped(session.thread, f"{result.uuid}:{mark}")
        return Tally(
            key, session.thread, moment(result.written_at), session.project, model=session.model
        )

    def _describe(self, session: Session, result: Result, tally: Tally, total: Totals) -> None:
        usage, models = result.usage or Usage(0), result.models or {}
        main, named = usage.counts(), self._main_model(session)
        tally.clues = Clues(requests=tuple(session.messages), size=main[INPUT] + main[OUTPUT])
        rows = [row for row in total if named in (row, row.partition("[")[0])]
        holding = [row for row, counts in (tally.figure or total).items() if fits(main, counts)]
        tally.model = (rows or holding or list(total))[0]
        tally.samples = {}
        for row in total:
            names = (row.partition("[")[0], named if row == tally.model else row)
            sample = _sample_of(
                [one for one in session.messages.values() if one[0].message.model in names]
            )
            if row == tally.model:
                _add_main_usage(sample, usage, main)
                if not any(main) and result.fast_mode_state == "on":  # /compact has no message
                    sample.speeds = ("fast",)
            if model := models.get(row):
                sample.has_hour = model.cacheCreationEphemeral1hInputTokens is not None
                sample.vouched = model.cost_basis == "list" and total[row][REPORTED] > 0
                sample.priced_as = model.canonical_model if model.canonical_model != row else None
            tally.samples[row] = sample

    def _main_model(self, session: Session) -> str | None:
        events = (event for event, _, _ in reversed(session.messages.values()))
        return next((e.message.model for e in events if not e.parent_tool_use_id), session.model)

    def _without_result(self, session: Session, why: str = "unfinished") -> Report:
        requests = tuple(
            Request(
                key,
                session.thread,
                moment(event.timestamp),
                session.project,
                model=event.message.model or NAMELESS,
                counts=counts,
                speed=usage.speed,
                region=usage.inference_geo or None,
                main=not event.parent_tool_use_id,
                rank=PLACEHOLDER,
            )
            for key, (event, usage, counts) in session.messages.items()
        )
        notes = tuple(dict.fromkeys((why, "unfinished", *["compaction"] * session.compacted)))
        tally = Tally("", session.thread, 0, session.project, notes=notes, model=session.model)
        tally.clues = Clues(requests=tuple(session.messages), status=OPEN)
        if requests:
            tally.key = f"{session.thread}:unfinished:{fingerprint(requests[0].key.encode()):x}"
        return Report(tally, requests)


def _before_own_messages(session: Session, main: Counts | None) -> int:
    """How many messages precede a result's own. A killed run's torn line can swallow the `init`."""
    left = main[INPUT] if main else 0
    mains = [
        (number, counts[INPUT])
        for number, (event, _, counts) in enumerate(session.messages.values())
        if not event.parent_tool_use_id
    ]
    for number, used in reversed(mains[1:]):
        left -= used
        if left <= 0:
            return number if left == 0 else 0
    return 0


def _hand_messages_back(session: Session) -> None:
    """An array puts each result after its own turn, though all have the process's last total.

    The whole array is read before any of it is settled, so the first result can still name them.
    """
    if (tally := session.previous_tally) is not None and tally.clues is not None:
        requests = tuple(dict.fromkeys((*tally.clues.requests, *session.messages)))
        tally.clues = structs.replace(tally.clues, requests=requests)
        session.messages = {}


def _sample_of(messages: list[tuple[Assistant, Usage, Counts]]) -> Sample:
    if not messages:
        return Sample()
    _, usages, counts = zip(*messages, strict=True)
    speeds = tuple(dict.fromkeys([usage.speed or "standard" for usage in usages]))
    region = next((one.inference_geo for one in reversed(usages) if one.inference_geo), None)
    return Sample(speeds, region, min(counts)[INPUT], max(counts)[INPUT], summed(counts))


def _add_main_usage(sample: Sample, usage: Usage, main: Counts) -> None:
    if not sample.longest:
        sample.counts = (0, 0, *main[2 : HOUR + 1], 0, 0, 0, 0)
    if usage.speed and (not sample.speeds or sample.speeds == ("standard",)):
        sample.speeds = (usage.speed,)
    sample.region = usage.inference_geo or sample.region
