"""The `shimpipe` command: chooses a subcommand, and turns failures into exit codes."""

import gc
import os
import sys

from shimpipe.errors import ShimpipeError, UsageError
from shimpipe.startup import shorten_imports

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


def console() -> None:
    gc.disable()  # importing makes no garbage
    shorten_imports()
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")
    status = main(sys.argv[1:])
    # Everything is written and closed; tearing the interpreter down takes a tenth of a short run.
    os._exit(status)
