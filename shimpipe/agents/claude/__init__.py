"""Claude Code: `stream-json`, `json` and transcripts."""

from shimpipe.agents.decoding import Fields

RESULT_FIELDS = {"modelUsage", "total_cost_usd", "subtype", "num_turns", "is_error", "session_id"}


def recognise(kind: str, fields: Fields) -> str | None:
    if "sessionId" in fields and kind and kind != "result" and "data" not in fields:
        return "records"
    if kind in ("system", "assistant", "stream_event"):
        return "records" if "parentUuid" in fields or "requestId" in fields else "stream"
    return "stream" if kind == "result" and not RESULT_FIELDS.isdisjoint(fields) else None
