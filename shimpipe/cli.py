"""The `shimpipe` command: chooses a subcommand, and turns failures into exit codes."""

import gc
import os
import sys
from types import ModuleType

from shimpipe.errors import ShimpipeError, UsageError

COMMANDS = ("run", "check", "report", "prices", "ledger")


def main(argv: list[str]) -> int:
    name, rest = (argv[0], argv[1:]) if argv and argv[0] in COMMANDS else ("filter", argv)
    try:
        __import__(module := f"shimpipe.commands.{name}")
        gc.freeze()
        gc.set_threshold(100_000)  # metering makes many objects and next to no cycles
        gc.enable()
        status: int = sys.modules[module].main(rest)
        if sys.stdout is not None:
            sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        return 0
    except Exception as error:
        from shimpipe.ledger.location import without_password
        from shimpipe.terminal import say

        say(without_password(_described(error)))
        return 2 if isinstance(error, UsageError) else 1
    return status


def _described(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'cannot go on'}: {error.strerror}"
    if isinstance(error, ShimpipeError | OSError):
        return str(error)
    return f"internal error: {error!r}"


def _import_argparse() -> None:
    """Without gettext: it has no translations, and looking for them is 4% of a short run."""
    untranslated = sys.modules["gettext"] = ModuleType("gettext")
    vars(untranslated).update(gettext=str, ngettext=lambda one, many, n: one if n == 1 else many)
    import argparse  # noqa: F401

    del sys.modules["gettext"]


def console() -> None:
    gc.disable()  # importing makes no garbage
    _import_argparse()
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")
    status = main(sys.argv[1:])
    # Everything is written and closed; tearing the interpreter down takes a tenth of a short run.
    os._exit(status)
