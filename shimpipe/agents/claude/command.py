"""Claude Code's arguments. Its stream names the model, and shows when a total starts at zero."""

from shimpipe.agents.launch import Launch, has, value_of

FLAGS = "claude -p --output-format stream-json --verbose"


def inspect(arguments: list[str]) -> Launch:
    style, unfollowable = value_of(arguments, "--output-format"), None
    if style == "json":
        unfollowable = "--output-format json names no session until the end (stream-json does)"
    elif has(arguments, "--no-session-persistence"):
        unfollowable = "--no-session-persistence keeps no records"
    resumes = has(arguments, "-c", "--continue", "-r", "--resume", "--from-pr", "--teleport")
    bundled = any(word[:1] == "-" and word[1:].isalpha() and len(word) > 2 for word in arguments)
    return Launch(
        "claude",
        began_here=False if resumes else None if bundled else True,
        missing_flag=None if style in ("json", "stream-json") else FLAGS,
        unfollowable=unfollowable,
    )
