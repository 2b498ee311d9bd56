"""opencode: `run --format json` and its database."""

from shimpipe.agents.decoding import Fields


def recognise(kind: str, fields: Fields) -> str | None:
    return "stream" if "sessionID" in fields or kind in ("step_start", "step_finish") else None
