"""`shimpipe run -- CMD...`: meters a command, and stops it when it is over budget."""

import os
from argparse import Namespace

from msgspec import structs

from shimpipe.agents.launch import inspect
from shimpipe.child import Child
from shimpipe.commands import outcome, shared_options
from shimpipe.commands.lookout import Lookout
from shimpipe.commands.metering import Metering
from shimpipe.display import verdicts
from shimpipe.ledger.location import without_password
from shimpipe.options import Parser
from shimpipe.pump import read_chunk
from shimpipe.terminal import say

DESCRIPTION = """\
Runs a command, without a shell, and meters the agents' JSON events that it
prints. With a limit, it follows the CLI's records during the turn and stops
the command, and all that it started, at the request that crosses.

examples:
  shimpipe run --max-tokens 2M -- codex exec --json "fix the tests"
  shimpipe run --budget nightly --per day --max-usd 20 -- ./agents.sh
"""
EPILOG = """\
Every option but --fresh and --resumed can be set as SHIMPIPE_<OPTION>.
Exit: the command's own status (128+N for a signal, 127 if it was not found),
but 3 if over budget, and 4 if it succeeded and the budget is not proven.
"""
NOT_EXECUTABLE, NOT_FOUND = 126, 127


def main(argv: list[str]) -> int:
    parser = Parser("shimpipe run", DESCRIPTION, EPILOG, usage="%(prog)s [OPTIONS] -- CMD...")
    shared_options.add_metering(parser)
    split = argv.index("--") if "--" in argv else len(argv)
    command = argv[split + 1 :]
    if not command and not {"-h", "--help", "--version"} & {*argv}:
        parser.error("give the command after --, as in: shimpipe run -- codex exec --json hi")
    options = parser.parse_args(argv[:split])
    launch = inspect(command)
    metering = Metering(options, launch.model, launch.began_here)
    if refusal := _refusal(metering, options):
        return refusal
    lookout = Lookout(metering, launch)
    try:
        child = Child(command, _environment())
    except OSError as error:
        say(f"cannot run {command[0]}: {error.strerror}")
        return metering.abandon(
            NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_EXECUTABLE
        )
    abandoned = False

    def each_time() -> None:
        child.reap_orphans()
        lookout.check()

    def stop_if_limited() -> None:
        nonlocal abandoned
        if metering.budget and metering.budget.limits:
            abandoned = True
            child.stop()
            say(f"stopping {command[0]}, since nothing holds it to its limit")

    metering.on_breach, metering.on_blindness = child.stop, stop_if_limited
    try:
        metering.start_polling(each_time)
        if metering.budget is not None:
            import psutil  # noqa: F401  (now, so that a breach does not wait for it)
        while chunk := read_chunk(child.output):
            metering.output.write(metering.meter.feed(chunk))
    except BaseException:
        child.stop()  # nothing would hold it to its budget
        child.wait()
        metering.stop_polling()
        raise
    status = child.wait()
    if metering.meter.verdict and metering.meter.verdict.verdict == "over":
        say(f"stopped {command[0]}")
    code = metering.conclude(outcome.FAILED if abandoned else status, json_flag=launch.missing_flag)
    child.wait()  # the last figures may have been the breach
    return code


def _refusal(metering: Metering, options: Namespace) -> int:
    if metering.meter.gate is None:
        return 0
    verdict = metering.meter.gate.judge()
    if any(not use.left for use in verdict.limits):
        verdict = structs.replace(verdict, verdict="over")
    elif "pool_unreachable" not in verdict.reasons or not verdict.limits:
        return 0
    if status := outcome.exit_code(verdict, options):
        say(f"not started: {verdicts.verdict_lines(verdict)[0]}")
        return metering.abandon(status, verdict)
    return 0


def _environment() -> dict[str, str]:
    """An agent with the ledger's password could raise its own budget."""
    environment = dict(os.environ)
    if without_password(state := environment.get("SHIMPIPE_STATE", "")) != state:
        del environment["SHIMPIPE_STATE"]
    return environment
