"""Large inputs from recorded lines, with Python's own source code as tool output."""

import json
import random
import sysconfig
import uuid
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from tests.driving import GOLDEN

MB = 1_000_000
EPOCH = datetime(2026, 12, 1, tzinfo=UTC).timestamp()


@cache
def source_code():
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return "".join(path.read_text(errors="replace") for path in files)


def recorded(pattern):
    path = sorted(GOLDEN.glob(pattern))[0]
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def first(events, **fields):
    return next(e for e in events if all(e.get(k) == v for k, v in fields.items()))


def line(event):
    return json.dumps(event, separators=(",", ":"), ensure_ascii=False).encode() + b"\n"


class Maker:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.clock = EPOCH + self.random.random() * 25 * 86_400

    def text(self, typical):
        """Mostly short, now and then long, as tool output is."""
        size = min(int(self.random.lognormvariate(0, 1.2) * typical / 2), 60_000)
        start = self.random.randrange(len(source_code()) - size)
        return source_code()[start : start + size]

    def uuid(self):
        return str(uuid.UUID(int=self.random.getrandbits(128), version=4))

    def uuid7(self):
        time = f"{int(self.clock * 1000):012x}"
        return f"{time[:8]}-{time[8:]}-7{self.uuid()[15:]}"

    def name(self, prefix):
        return f"{prefix}_{self.random.getrandbits(96):024x}"

    def stamp(self):
        self.clock += self.random.random() * 4
        text = datetime.fromtimestamp(self.clock, UTC).isoformat(timespec="milliseconds")
        return text.replace("+00:00", "Z")

    def counts(self):
        """Uncached, cache read, cache write, output, reasoning."""
        pick = self.random.randint
        return [pick(10, 3000), pick(2000, 90_000), pick(500, 5000), pick(400, 1300), pick(20, 400)]


def added(left, right):
    return [a + b for a, b in zip(left, right, strict=True)]


def codex_usage(counts):
    fresh, read, write, output, reasoning = counts
    return {
        "input_tokens": fresh + read + write,
        "cached_input_tokens": read,
        "cache_write_input_tokens": write,
        "output_tokens": output,
        "reasoning_output_tokens": reasoning,
    }


def claude_usage(template, counts):
    fresh, read, write, output, _ = counts
    split = {"ephemeral_5m_input_tokens": write, "ephemeral_1h_input_tokens": 0}
    return template | {
        "input_tokens": fresh,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": write,
        "output_tokens": output,
        "cache_creation": split,
    }


def claude_totals(template, counts):
    ((model, row),) = template.items()
    names = "inputTokens cacheReadInputTokens cacheCreationInputTokens outputTokens thinkingTokens"
    row = row | dict(zip(names.split(), counts, strict=True))
    return {model: row | {"cacheCreationEphemeral1hInputTokens": 0}}


def codex_stream(maker, tools_per_turn=30, turns_per_thread=5):
    """Yields whole threads."""
    _, begun, started, completed, said, _ = recorded("codex/fresh/1.jsonl")
    while True:
        total = [0] * 5
        lines = [line({"type": "thread.started", "thread_id": maker.uuid7()})]
        for _ in range(turns_per_thread):
            lines.append(line(begun))
            for _ in range(tools_per_turn):
                output = {"aggregated_output": maker.text(4000)}
                lines += line(started), line(completed | {"item": completed["item"] | output})
            if tools_per_turn:
                lines.append(line(said | {"item": said["item"] | {"text": maker.text(600)}}))
            total = added(total, maker.counts())
            lines.append(line({"type": "turn.completed", "usage": codex_usage(total)}))
        yield b"".join(lines)


def claude_stream(maker, partial=False):
    events = recorded("claude/partial-messages/1.jsonl")
    said, tool, result = (first(events, type=kind) for kind in ("assistant", "user", "result"))
    pieces = [event for event in events if event["type"] == "stream_event"]
    while True:
        session, total = {"session_id": maker.uuid()}, [0] * 5
        for _ in range(5):
            yield line(first(events, subtype="init") | session)
            used = [0] * 5
            for _ in range(30):
                counts, text = maker.counts(), maker.text(600)
                used = added(used, counts)
                usage = claude_usage(said["message"]["usage"], [*counts[:3], 1, 0])
                message = said["message"] | {"id": maker.name("msg"), "usage": usage}
                for at in range(0, len(text) if partial else 0, 16):
                    delta = {"delta": {"type": "text_delta", "text": text[at : at + 16]}}
                    yield line(pieces[2] | session | {"event": pieces[2]["event"] | delta})
                yield from (line(piece | session) for piece in pieces[:9] if partial)
                for part in (text, maker.text(300)):
                    content = {"content": [{"type": "text", "text": part}]}
                    yield line(said | session | {"message": message | content})
                yield line(tool_result(tool, maker.text(4000)) | session)
            total = added(total, used)
            figures = {
                "uuid": maker.uuid(),
                "usage": claude_usage(result["usage"], used),
                "modelUsage": claude_totals(result["modelUsage"], total),
                "model_usage_since_last_result": claude_totals(result["modelUsage"], used),
            }
            yield line(result | session | figures)


def tool_result(template, text):
    """Claude prints a tool's output twice."""
    block = template["message"]["content"][0] | {"content": text}
    copy = next(key for key in ("tool_use_result", "toolUseResult") if key in template)
    message = template["message"] | {"content": [block]}
    return template | {"message": message, copy: template[copy] | {"stdout": text}}


def codex_rollout(maker, thread, tools_per_turn=15):
    """Yields each turn's lines, and the stream that the turn printed."""
    events = recorded("codex/fresh/home/.codex/sessions/*/*/*/*.jsonl")
    kinds = {}
    for event in events:
        body = event["payload"]
        kinds.setdefault(body.get("item", body).get("type", event["type"]), event)

    def made(kind, **payload):
        return line(
            kinds[kind] | {"timestamp": maker.stamp(), "payload": kinds[kind]["payload"] | payload}
        )

    lines, total = made("session_meta", id=thread, session_id=thread), [0] * 5
    while True:
        turn = {"turn_id": maker.uuid7()}
        lines += made("task_started", **turn) + made("turn_context", **turn)
        for _ in range(tools_per_turn):
            counts, output = maker.counts(), maker.text(4000)
            total = added(total, counts)
            usage = codex_usage(counts) | {"total_tokens": sum(counts[:4])}
            whole = codex_usage(total) | {"total_tokens": sum(total[:4])}
            info = {"total_token_usage": whole, "last_token_usage": usage}
            item = kinds["CommandExecution"]["payload"]["item"] | {"aggregated_output": output}
            ids = {"thread_id": thread, "session_id": thread, "response_id": maker.name("resp")}
            lines += made("function_call") + made("token_usage_record", usage=usage, **ids, **turn)
            lines += made("CommandExecution", item=item) + made(
                "function_call_output", output=output
            )
            lines += made("token_count", info=kinds["token_count"]["payload"]["info"] | info)
        printed = [
            {"type": "thread.started", "thread_id": thread},
            {"type": "turn.started"},
            {"type": "turn.completed", "usage": codex_usage(total)},
        ]
        yield lines + made("task_complete", **turn), b"".join(map(line, printed))
        lines = b""


def claude_transcript(maker, session):
    events = recorded("claude/partial-messages/home/.claude/projects/*/*.jsonl")
    prompt, said = first(events, type="user"), first(events, type="assistant")
    tool = next(event for event in events if "toolUseResult" in event)

    def made(template):
        return line(
            template | {"sessionId": session, "uuid": maker.uuid(), "timestamp": maker.stamp()}
        )

    while True:
        yield made(prompt)
        for _ in range(15):
            usage = claude_usage(said["message"]["usage"], maker.counts())
            message = said["message"] | {"id": maker.name("msg"), "usage": usage}
            request = {"requestId": maker.name("req")}
            for text in (maker.text(600), maker.text(300)):
                content = {"content": [{"type": "text", "text": text}]}
                yield made(said | request | {"message": message | content})
            yield made(tool_result(tool, maker.text(4000)))


def write(path, parts, size):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        while file.tell() < size:
            file.write(next(parts))
    return path


def rollout_path(home, maker, thread):
    when = datetime.fromtimestamp(maker.clock, UTC)
    return home / f".codex/sessions/{when:%Y/%m/%d}/rollout-{when:%Y-%m-%dT%H-%M-%S}-{thread}.jsonl"


def write_records(home, files, size, seed):
    """Half Claude's and half Codex's."""
    for number in range(files):
        maker = Maker(seed * files + number)
        if number % 2:
            thread = maker.uuid7()
            turns = (lines for lines, _ in codex_rollout(maker, thread))
            write(rollout_path(home, maker, thread), turns, size // files)
        else:
            session = maker.uuid()
            path = home / f".claude/projects/-project-{number % 7}/{session}.jsonl"
            write(path, claude_transcript(maker, session), size // files)
