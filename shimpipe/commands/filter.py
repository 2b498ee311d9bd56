"""`shimpipe [FILE...]`: stdin or files to stdout."""

import os
import stat
from collections.abc import Iterator
from types import FrameType
from typing import TYPE_CHECKING

from shimpipe.cli import COMMANDS
from shimpipe.commands import shared_options
from shimpipe.commands.metering import Metering
from shimpipe.errors import UsageError
from shimpipe.options import Parser
from shimpipe.pump import read_chunk
from shimpipe.terminal import say, write_stderr

if TYPE_CHECKING:
    import signal
else:
    import _signal as signal  # without the enumerations, which take 1% of a short run to make

DESCRIPTION = """\
Passes a coding agent's JSON events through unchanged, and adds to each usage
event its tokens and their estimated API value. Reads Codex, Claude Code,
Gemini CLI, opencode and Copilot CLI.

examples:
  codex exec --json "fix the tests" | shimpipe > events.jsonl
  shimpipe --summary usage.json first.jsonl resumed.jsonl > /dev/null
  shimpipe run --max-usd 2.50 -- codex exec --json "fix the tests"

commands (each has --help):
  run      meter a command, and stop it when it is over budget
  check    judge a named budget from the ledger
  report   totals from the ledger and the CLIs' own records
  prices   show, list, export or refresh prices; price some tokens
  ledger   export, import or forget entries; print where the ledger is
"""
EPILOG = """\
Every option but --fresh and --resumed can be set as SHIMPIPE_<OPTION>.
Exit: 0 done, 1 failed, 2 wrong usage, 3 over budget, 4 budget not proven.
"""
# Ctrl-C reaches the agent too, and it may answer with its last figures.
LAST_WORDS_SECONDS = 0.7


class Interrupted(BaseException):
    pass


class Interrupts:
    """A signal ends the input. It never cuts into a commit, or a line that is being written."""

    def __init__(self) -> None:
        self.number = 0
        self._overdue = self._reading = False
        for number in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._receive)

    def read(self, descriptor: int) -> bytes:
        try:
            self._reading = True
            chunk = b"" if self._overdue else read_chunk(descriptor)
            self._reading = False
        except Interrupted:
            return b""
        return chunk

    @property
    def cut_off(self) -> bool:
        return self._overdue

    def _receive(self, number: int, frame: FrameType | None) -> None:
        if self._overdue:  # a reader that takes nothing must not keep us alive
            os._exit(128 + self.number)
        first, self.number = not self.number, self.number or number
        if hasattr(signal, "setitimer"):
            signal.signal(signal.SIGALRM, self._receive)
            signal.setitimer(signal.ITIMER_REAL, LAST_WORDS_SECONDS if first else 5)
            if first:
                return
        self._overdue = True
        if self._reading:
            self._reading = False
            raise Interrupted


def main(argv: list[str]) -> int:
    parser = Parser("shimpipe", DESCRIPTION, EPILOG, usage="%(prog)s [OPTIONS] [FILE...]")
    parser.add_argument(
        "files", nargs="*", metavar="FILE", help="saved streams or records (default: stdin)"
    )
    shared_options.add_metering(parser)
    options, more = parser.parse_known_args(argv)
    files = options.files + more
    if not files and os.isatty(0):
        write_stderr(
            f"{parser.format_usage()}\n{DESCRIPTION}\nSee `shimpipe --help` for the options.\n"
        )
        return 2
    for path in files or ["-"]:
        _check_input(path, options.summary)
    metering, interrupts, status = Metering(options), Interrupts(), 0
    metering.start_polling()
    try:
        for chunk in _chunks(files or ["-"], interrupts):
            metering.output.write(metering.meter.feed(chunk))
            del chunk  # so that the next one takes its memory: fresh pages are slow
            if metering.output.error:
                break
    except OSError as error:
        say(f"cannot read {error.filename or 'the input'}: {error.strerror}")
        status = 1
    cut_off = interrupts.cut_off or metering.output.error is not None or bool(status)
    return metering.conclude(128 + interrupts.number if interrupts.number else status, cut_off)


def _check_input(path: str, summary: str | None) -> None:
    try:
        status = os.stat(0 if path == "-" else path)
    except OSError as error:
        if path == "-":
            return  # reading it will say why
        if path in COMMANDS:
            raise UsageError(f"the command comes first: shimpipe {path} [OPTIONS]") from None
        raise UsageError(f"{path} is no command, and no file: {error.strerror}") from None
    name = "the input" if path == "-" else path
    if stat.S_ISDIR(status.st_mode):
        raise UsageError(f"{name} is a folder; name the files in it")
    if not stat.S_ISREG(status.st_mode):
        return
    if os.path.samestat(status, os.fstat(1)):
        raise UsageError(f"{name} is also the output")
    if summary and os.path.exists(summary) and os.path.samestat(status, os.stat(summary)):
        raise UsageError(f"--summary would overwrite {name}")


def _chunks(paths: list[str], interrupts: Interrupts) -> Iterator[bytes]:
    last = b"\n"
    for path in paths:
        with open(0 if path == "-" else path, "rb", 0, closefd=path != "-") as file:
            separator = b"" if last.endswith(b"\n") else b"\n"
            while chunk := interrupts.read(file.fileno()):
                yield separator + chunk if separator else chunk
                last, separator = chunk[-1:], b""
                del chunk
