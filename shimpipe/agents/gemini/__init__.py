"""Gemini CLI: `stream-json`, `json` and chat records."""

from shimpipe.agents.decoding import Fields


def recognise(kind: str, fields: Fields) -> str | None:
    if kind in ("init", "tool_use", "tool_result") and "sessionID" not in fields:
        return "stream"
    if kind == "error" and "severity" in fields:
        return "stream"
    if kind == "result" and ("stats" in fields or {"status", "timestamp"} <= fields.keys()):
        return "stream"
    if not kind and len(fields.keys() & {"session_id", "response", "stats", "error"}) > 1:
        return "stream"
    if kind == "gemini" or (kind == "user" and "id" in fields):
        return "records"
    return "records" if "projectHash" in fields or "$set" in fields else None
