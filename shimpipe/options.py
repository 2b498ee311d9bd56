"""The argument parser that every command uses."""

from __future__ import annotations

import argparse
import os
from collections.abc import Sequence
from typing import Any, NoReturn

from shimpipe.errors import UsageError

SWITCH_WORDS = {
    **dict.fromkeys(("1", "true", "yes", "on"), True),
    **dict.fromkeys(("0", "false", "no", "off"), False),
}


class Help(argparse.RawDescriptionHelpFormatter):
    """A fixed width: asking the terminal imports shutil, which every start would pay for."""

    def __init__(self, prog: str) -> None:
        super().__init__(prog, max_help_position=28, width=80)


class Parser(argparse.ArgumentParser):
    def __init__(
        self, prog: str, description: str | None = None, epilog: str | None = None, **more: Any
    ) -> None:
        more |= {"formatter_class": Help, "allow_abbrev": False}
        super().__init__(prog, description=description, epilog=epilog, **more)
        self._settings: list[argparse.Action] = []
        self._add_setting = self.add_argument

    def section(self, title: str) -> None:
        """The heading in --help of the settings that follow."""
        self._add_setting = self.add_argument_group(title).add_argument

    def setting(self, flag: str, **more: Any) -> None:
        """An option that also comes from SHIMPIPE_<OPTION>; the command line wins."""
        self._settings.append(self._add_setting(flag, **more))

    def parse_known_args(  # type: ignore[override]
        self, args: Sequence[str], namespace: argparse.Namespace | None = None
    ) -> tuple[argparse.Namespace, list[str]]:
        inherited = {action: _from_environment(action) for action in self._settings}
        words = [word for some in inherited.values() for word in some]
        options, rest = super().parse_known_args([*words, *args], namespace)
        # Here, so that the message names a subcommand's own --help.
        if wrong := [word for word in rest if word.startswith("-") and word != "-"]:
            self.error(f"unrecognized option: {wrong[0].partition('=')[0]}")
        typed = {word.partition("=")[0] for word in args}
        options.inherited = {
            one.dest
            for one, some in inherited.items()
            if some and one.option_strings[0] not in typed
        }
        return options, rest

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see `{self.prog} --help`)")


def spelled(options: argparse.Namespace, name: str) -> str:
    """For messages: the option, or the variable that it came from."""
    if name in options.inherited:
        return f"SHIMPIPE_{name.upper()}"
    return f"--{name.replace('_', '-')}"


def _from_environment(action: argparse.Action) -> list[str]:
    flag = action.option_strings[0]
    name = "SHIMPIPE_" + flag.removeprefix("--").replace("-", "_").upper()
    value = os.environ.get(name, "").strip()
    if not value:
        return []
    if action.choices and value.lower() not in action.choices:
        raise UsageError(f"{name}={value}: use one of {', '.join(action.choices)}")
    if action.nargs != 0:
        return [f"{flag}={value}"]
    if value.lower() not in SWITCH_WORDS:
        raise UsageError(f"{name}={value}: use 1 or 0")
    return [flag] if SWITCH_WORDS[value.lower()] else []
