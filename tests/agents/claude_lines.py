"""Made-up Claude Code streams and transcripts."""

from tests.agents.clock import stamp, stamped
from tests.agents.metering import put
from tests.codex_lines import lines

SESSION = "861714cd-1739-4c15-86e5-1c3ddca55030"
OPUS = "claude-opus-5"


def usage(input_tokens, output, **more):
    return {"input_tokens": input_tokens, "output_tokens": output, **more}


def total(input_tokens, output, **more):
    return {"inputTokens": input_tokens, "outputTokens": output, **more}


def message(name, counts, model=OPUS):
    name = f"msg_{name:024}" if isinstance(name, int) else name
    return {"id": name, "model": model, "content": [], "stop_reason": "end_turn", "usage": counts}


def init(version="2.1.358", session=SESSION, model=OPUS):
    event = {"type": "system", "subtype": "init", "session_id": session, "model": model}
    return {**event, "claude_code_version": version}


def assistant(*parts, **more):
    event = {"type": "assistant", "message": message(*parts, **more), "session_id": SESSION}
    return {**event, "timestamp": stamp(1)}


def result(totals, main=None, model=OPUS, session=SESSION, **more):
    """`main` is this turn's main conversation; by default, the whole total."""
    main = main or usage(totals["inputTokens"], totals["outputTokens"])
    event = {"session_id": session, "usage": main, "modelUsage": {model: totals}}
    return {**event, "subtype": "success", "is_error": False, "type": "result", **more}


def entry(kind, **more):
    event = {"parentUuid": None, "isSidechain": False, "type": kind}
    return {**event, "sessionId": SESSION, "version": "2.1.358", **more}


def prompt():
    return entry("user", message={"role": "user", "content": "go"})


def answer(name, counts, model=OPUS, **more):
    return entry("assistant", message=message(name, counts, model), **more)


def transcript(*entries, since=0):
    return lines(*stamped(entries, since))


def save(home, content, name=SESSION, folder=".claude"):
    return put(home / folder / "projects" / "-project" / f"{name}.jsonl", content)
