"""Made-up Codex rollouts."""

from tests.agents.clock import stamped, uuid7
from tests.agents.metering import put
from tests.codex_lines import lines, usage

PARENT, CHILD, SIBLING = uuid7(0), uuid7(100), uuid7(100, 1)


def meta(thread=PARENT, **more):
    return {"type": "session_meta", "payload": {"id": thread, "cwd": "/project", **more}}


def message(kind, **more):
    return {"type": "event_msg", "payload": {"type": kind, **more}}


def context(model, **more):
    return {"type": "turn_context", "payload": {**more, "model": model}}


def turn(*body, name=None, model="gpt-6.2-sol"):
    """Without a name, as the oldest releases write it."""
    if name is None:
        return [context(model), message("user_message"), *body, message("agent_message")]
    started, complete = (message(kind, turn_id=name) for kind in ("task_started", "task_complete"))
    return [started, context(model), *body, complete]


def _usage(counts):
    return counts if isinstance(counts, dict) else usage(counts)


def row(total, last):
    info = {"total_token_usage": _usage(total), "last_token_usage": _usage(last)}
    return message("token_count", info=info)


def record(response, counts, **more):
    payload = {"response_id": response, "usage": _usage(counts), **more}
    return {"type": "token_usage_record", "payload": payload}


def spawned_by(parent):
    return {"subagent": {"thread_spawn": {"parent_thread_id": parent, "depth": 1}}}


def rollout(*events, since=0):
    return lines(*stamped(events, since))


def save(home, content, thread=PARENT, folder="sessions/2027/01/02", ending=".jsonl"):
    return put(home / ".codex" / folder / f"rollout-2027-01-02T17-40-00-{thread}{ending}", content)
