"""opencode's arguments."""

from shimpipe.agents.launch import Launch, value_of


def inspect(arguments: list[str]) -> Launch:
    prints_json = value_of(arguments, "--format") == "json"
    return Launch(
        "opencode",
        model=(value_of(arguments, "-m", "--model") or "").split("/", 1)[-1] or None,
        missing_flag=None if prints_json else "opencode run --format json",
    )
