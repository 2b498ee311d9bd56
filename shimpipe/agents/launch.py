"""What a CLI's command line says about the run that it starts."""

from msgspec import Struct

from shimpipe import agents

ELSEWHERE = ("docker", "podman", "nerdctl", "kubectl", "ssh")
# Programs that run the rest of their command line here, as it is.
LAUNCHERS = ("env", "timeout", "nice", "nohup", "stdbuf", "time", "npx", "bunx")


class Launch(Struct, frozen=True):
    provider: str | None = None
    model: str | None = None
    began_here: bool | None = None
    missing_flag: str | None = None  # without which it prints no JSON
    unfollowable: str | None = None  # why its usage shows only when a turn ends


def inspect(command: list[str]) -> Launch:
    program = _program(command[0])
    if program in ELSEWHERE:
        return Launch(unfollowable=f"{program} keeps the agent's records out of reach")
    for index, word in enumerate(command if program in LAUNCHERS else command[:1]):
        if (name := _program(word)) in agents.PROVIDERS:
            launch: Launch = agents.part(name, "command").inspect(command[index + 1 :])
            return launch
    return Launch()


def has(arguments: list[str], *flags: str) -> bool:
    return any(word.partition("=")[0] in flags for word in _options(arguments))


def value_of(arguments: list[str], *flags: str) -> str | None:
    """The last one given."""
    words, value = _options(arguments), None
    for word, following in zip(words, [*words[1:], None], strict=False):
        flag, equals, attached = word.partition("=")
        if flag in flags:
            value = attached if equals else following
    return value if value and value.isprintable() else None


def _options(arguments: list[str]) -> list[str]:
    return arguments[: arguments.index("--")] if "--" in arguments else arguments


def _program(word: str) -> str:
    return word.replace("\\", "/").rpartition("/")[2].partition("@")[0].partition(".")[0].lower()
