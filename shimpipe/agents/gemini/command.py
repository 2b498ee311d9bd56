"""Gemini CLI's arguments. Its figures name their models, and restart with each process."""

from shimpipe.agents.launch import Launch, value_of


def inspect(arguments: list[str]) -> Launch:
    style = value_of(arguments, "-o", "--output-format")
    silent = "-o json names no session until the end (stream-json does)"
    return Launch(
        "gemini",
        missing_flag=None if style in ("json", "stream-json") else "gemini -o stream-json",
        unfollowable=silent if style == "json" else None,
    )
