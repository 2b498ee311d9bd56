"""Copilot CLI's arguments."""

from shimpipe.agents.launch import Launch, value_of


def inspect(arguments: list[str]) -> Launch:
    prints_json = value_of(arguments, "--output-format") == "json"
    return Launch(
        "copilot",
        model=value_of(arguments, "--model"),
        missing_flag=None if prints_json else "copilot --output-format json",
    )
