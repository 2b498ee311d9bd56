"""Codex's arguments."""

from shimpipe.agents.launch import Launch, has, value_of


def inspect(arguments: list[str]) -> Launch:
    runs_once = has(arguments, "exec", "e")
    prints_json = has(arguments, "--json", "--experimental-json", "app-server")
    settings = [word.removeprefix("--config=").partition("=") for word in arguments]
    configured = [value.strip("\"' ") for key, _, value in settings if key.strip() == "model"]
    return Launch(
        "codex",
        model=value_of(arguments, "-m", "--model") or next(reversed(configured), None),
        began_here=not has(arguments, "resume", "fork") if runs_once else None,
        missing_flag=None if prints_json else "codex exec --json",
        unfollowable="--ephemeral keeps no records" if has(arguments, "--ephemeral") else None,
    )
