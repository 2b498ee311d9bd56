"""How a metered command ends: what it tells people and CI, and its exit code."""

from argparse import Namespace

from msgspec import json

from shimpipe.money import encode_json
from shimpipe.pump import Output
from shimpipe.terminal import say
from shimpipe.wire import Summary, Verdict

FAILED, OVER_BUDGET, UNPROVEN = 1, 3, 4


def exit_code(verdict: Verdict | None, options: Namespace, status: int = 0) -> int:
    """A breach outranks every status, and a failure outranks a budget that is not proven."""
    if verdict and verdict.verdict == "over":
        return OVER_BUDGET
    unproven = verdict is not None and verdict.verdict == "unproven"
    return status or UNPROVEN * (unproven and options.on_unknown == "fail")


def of_output(output: Output) -> int:
    """A reader that left is no failure; a full disk is."""
    if output.error is None or isinstance(output.error, BrokenPipeError):
        return 0
    say(f"cannot write the output: {output.error.strerror}")
    return FAILED


def publish(summary: Summary, options: Namespace, status: int) -> int:
    """One file that cannot be written does not hold back the other."""
    if path := getattr(options, "summary", None):
        try:
            with open(path, "wb") as file:
                file.write(json.format(encode_json(summary)) + b"\n")
        except OSError as error:
            say(f"cannot write {path}: {error.strerror}")
            status = status or FAILED
    if options.github:
        from shimpipe.display import github

        try:
            github.publish(summary, failed=exit_code(summary.budget, options) != 0)
        except OSError as error:
            say(f"cannot write {error.filename or 'the step summary'}: {error.strerror}")
            status = status or FAILED
    return exit_code(summary.budget, options, status)
