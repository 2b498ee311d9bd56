"""OpenAI's Codex CLI: `exec --json`, `app-server` and rollouts."""

from shimpipe.agents.decoding import Fields

EXEC_EVENTS = ("thread.", "turn.", "item.")
RECORD_LINES = ("session_meta", "turn_context", "event_msg", "token_usage_record", "response_item")


def recognise(kind: str, fields: Fields) -> str | None:
    if kind.startswith(EXEC_EVENTS):
        return "stream"
    if kind in RECORD_LINES and "payload" in fields:
        return "records"
    if not kind and ("method" in fields or ("id" in fields and "result" in fields)):
        return "app_server"
    return None
