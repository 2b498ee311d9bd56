"""The options that several commands take, and what they come to."""

import os
from argparse import Namespace
from typing import TYPE_CHECKING

from shimpipe import __version__
from shimpipe.agents import PROVIDERS
from shimpipe.errors import UsageError
from shimpipe.facts import Labels
from shimpipe.options import Parser
from shimpipe.pricing.table import PriceTable, pinned_table

if TYPE_CHECKING:
    from shimpipe.budget import Budget

LIMITS = {
    "tokens": "input plus output tokens, cache included",
    "output_tokens": "output tokens, reasoning included",
    "usd": "dollars of estimated API value",
    "turns": "turns (a prompt and all the work on it)",
    "weighted": "tokens weighted by --weights",
}
MOST_NAME_CHARACTERS = 200


def add_state(parser: Parser) -> None:
    parser.setting("--state", metavar="PATH_OR_URL", help="the ledger: a file or postgresql://...")


def add_prices(parser: Parser) -> None:
    parser.setting("--prices", metavar="FILE", help="your price table, laid over the pinned one")


def add_limits(parser: Parser) -> None:
    parser.section("limits (amounts such as 200k, 1.5M, 1_000_000 or 2.50)")
    for name, meaning in LIMITS.items():
        parser.setting(f"--max-{name.replace('_', '-')}", metavar="N", help=meaning)
    parser.setting(
        "--weights",
        metavar="CLASS=W,...",
        help="for uncached_input, cache_read, cache_write, cache_write_1h, output and reasoning; "
        "a class left out weighs 1",
    )
    parser.setting("--budget", metavar="NAME", help="a pool: limits apply to all runs of this name")
    parser.setting(
        "--per", type=str.lower, choices=("day", "week", "month"), help="the pool's period, in UTC"
    )
    parser.setting("--warn-at", metavar="PERCENT", help="warn once at this share of a limit")
    parser.setting(
        "--on-unknown",
        type=str.lower,
        choices=("fail", "warn"),
        default="fail",
        help="when a budget is not proven (default: fail)",
    )


def add_github(parser: Parser) -> None:
    parser.setting("--github", action="store_true", help="write a step summary and step outputs")


def add_metering(parser: Parser) -> None:
    parser.add_argument("--version", action="version", version=f"shimpipe {__version__}")
    parser.setting(
        "--provider",
        type=str.lower,
        choices=PROVIDERS,
        metavar="NAME",
        help="the CLI, where events leave it open",
    )
    parser.setting("--model", metavar="NAME", help="the model, where nothing names it")
    parser.setting(
        "--speed",
        metavar="TIER",
        help="the tier, where nothing names it: standard, fast, ultrafast or flex",
    )
    parser.add_argument(
        "--fresh",
        action="store_true",
        help="threads not seen before are new (and no forks)",
    )
    parser.add_argument(
        "--resumed", action="store_true", help="threads not seen before carry earlier totals"
    )
    add_state(parser)
    parser.setting("--no-state", action="store_true", help="keep no ledger")
    parser.setting("--no-records", action="store_true", help="do not read the CLI's own records")
    add_prices(parser)
    parser.setting(
        "--annotate",
        type=str.lower,
        choices=("usage", "all"),
        default="usage",
        help="all: stamp every other event with the running total",
    )
    parser.setting(
        "--label", action="append", metavar="KEY=VALUE", help="stored with the usage, for reports"
    )
    parser.setting("--summary", metavar="FILE", help="write the totals there as JSON")
    parser.setting("--quiet", action="store_true", help="no summary or live line on stderr")
    add_github(parser)
    add_limits(parser)


def price_table(options: Namespace) -> PriceTable:
    if not options.prices:
        return pinned_table()
    from shimpipe.price_files import load_table

    return load_table(options.prices)


def checked_name(option: str, text: str) -> str:
    if not text.strip() or len(text) > MOST_NAME_CHARACTERS or not text.isprintable():
        raise UsageError(f"{option} takes 1 to {MOST_NAME_CHARACTERS} printable characters")
    return text.strip()


def labels(pairs: list[str] | None) -> Labels:
    found = {}
    for pair in pairs or ():
        key, equals, value = pair.partition("=")
        if not equals or len(value) > 1000:
            raise UsageError(f"--label {pair[:40]!r}: write KEY=VALUE, in at most 1,000 characters")
        found[checked_name("--label's key", key)] = value.encode(errors="replace").decode()
    return tuple(sorted(found.items()))


def keeps_no_state(options: Namespace) -> bool:
    """A ledger that is named on the command line outranks SHIMPIPE_NO_STATE."""
    named = options.state and "state" not in options.inherited
    return bool(options.no_state and not (named and "no_state" in options.inherited))


def budget(options: Namespace) -> "Budget | None":
    _refuse_mistyped_limits()
    names = (*(f"max_{name}" for name in LIMITS), "weights", "budget", "per", "warn_at")
    if all(getattr(options, name) is None for name in names):
        return None
    from shimpipe.commands.limits import budget_of

    return budget_of(options)


def _refuse_mistyped_limits() -> None:
    """One would turn the budget off without a word."""
    known = [f"SHIMPIPE_MAX_{name.upper()}" for name in LIMITS]
    for name in os.environ:
        if name.upper().startswith("SHIMPIPE_MAX") and name not in known:
            raise UsageError(f"{name} is no limit; use one of {', '.join(known)}")
