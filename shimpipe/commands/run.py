"""`shimpipe run -- CMD...`: meters a command, and stops it when it is over budget."""

import os
import time
from argparse import Namespace

from shimpipe import agents
from shimpipe.agents.launch import Launch, inspect
from shimpipe.child import Child
from shimpipe.commands import outcome, shared_options
from shimpipe.commands.metering import Metering
from shimpipe.display import wording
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
Exit: the command's own status (128+N for a signal, 127 if it was not found),
but 3 if over budget, and 4 if it succeeded and the budget is not proven.
"""
NOT_EXECUTABLE, NOT_FOUND = 126, 127
RECORDS_DUE_SECONDS = 3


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
    metering.on_breach = child.stop

    def each_time() -> None:
        child.reap_orphans()
        lookout.check()

    metering.start_polling(each_time)
    try:
        if metering.budget is not None:
            import psutil  # noqa: F401  (now, so that a breach does not wait for it)
        while chunk := read_chunk(child.output):
            metering.output.write(metering.meter.feed(chunk))
    except BaseException:
        child.stop()  # nothing would hold it to its budget
        child.wait()
        raise
    status = child.wait()
    code = metering.conclude(status, json_flag=launch.missing_flag)
    child.wait()  # the last figures may have been the breach
    return code


class Lookout:
    """Says once if a limit cannot be held during a turn."""

    def __init__(self, metering: Metering, launch: Launch) -> None:
        self._metering = metering
        self._silent = not (metering.budget and metering.budget.limits)
        self._without_records_since: float | None = None
        follower = metering.session.follower
        if follower is None:
            self._say("--no-records leaves nothing to follow")
        elif launch.unfollowable:
            self._say(launch.unfollowable)
        elif launch.provider is None and not self._silent:
            disk = follower.finder.disk
            layouts = [agents.part(provider, "layout") for provider in agents.PROVIDERS]
            if not any(disk.modified(root) for one in layouts for root in one.roots(disk)):
                self._say("there are no agent records on this machine yet", "until there are, ")

    def check(self) -> None:
        follower = self._metering.session.follower
        if self._silent or follower is None:
            return
        if follower.finder.found or not self._metering.meter.in_turn:
            self._without_records_since = None
        elif self._without_records_since is None:
            self._without_records_since = time.monotonic()
        elif time.monotonic() - self._without_records_since > RECORDS_DUE_SECONDS:
            self._say("the agent's records are not on this machine")

    def _say(self, reason: str, condition: str = "") -> None:
        if not self._silent:
            self._silent = True
            say(f"{reason}: {condition}the limit can only be checked afterwards")


def _refusal(metering: Metering, options: Namespace) -> int:
    if not (metering.budget and metering.budget.name and metering.meter.gate):
        return 0
    verdict = metering.meter.gate.judge()
    if used_up := [use for use in verdict.limits if not use.left]:
        say(
            f"not started: {wording.budget_name(verdict)} is used up: {wording.used_of(used_up[0])}"
        )
        return metering.abandon(outcome.OVER_BUDGET, verdict)
    if "pool_unreachable" in verdict.reasons and verdict.limits and options.on_unknown == "fail":
        say(f"not started: {wording.verdict_lines(verdict)[0]}")
        return metering.abandon(outcome.UNPROVEN, verdict)
    return 0


def _environment() -> dict[str, str]:
    """An agent with the ledger's password could raise its own budget."""
    environment = dict(os.environ)
    if without_password(state := environment.get("SHIMPIPE_STATE", "")) != state:
        del environment["SHIMPIPE_STATE"]
    return environment
