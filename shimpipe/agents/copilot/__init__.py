"""GitHub Copilot CLI: `--output-format json`, the SDK's stream and session events."""

from shimpipe.agents.decoding import Fields

EVENTS = ("session.", "assistant.", "user.", "model.", "tool.", "subagent.", "system.")


def recognise(kind: str, fields: Fields) -> str | None:
    ends = kind == "result" and ("sessionId" in fields or "exitCode" in fields)
    return "stream" if ends or kind.startswith(EVENTS) else None
