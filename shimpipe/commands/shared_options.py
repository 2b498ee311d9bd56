"""The options that several commands take, and what they come to."""

from argparse import Namespace
from collections.abc import Callable
from decimal import Decimal
from typing import TypeVar

from shimpipe import __version__
from shimpipe.agents import PROVIDERS
from shimpipe.budget import Budget
from shimpipe.errors import UsageError
from shimpipe.facts import Labels
from shimpipe.money import tidy
from shimpipe.options import Parser
from shimpipe.pricing.table import PriceTable, pinned_table
from shimpipe.tokens import TokenWeights

T = TypeVar("T")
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
    for name, meaning in LIMITS.items():
        parser.setting(f"--max-{name.replace('_', '-')}", metavar="N", help=f"limit on {meaning}")
    parser.setting(
        "--weights", metavar="CLASS=W,...", help="e.g. cache_read=0.1,output=5,reasoning=5"
    )
    parser.setting("--budget", metavar="NAME", help="limits apply to all runs of this name")
    parser.setting(
        "--per", type=str.lower, choices=("day", "week", "month"), help="the pool's period, in UTC"
    )
    parser.setting("--warn-at", metavar="PERCENT", help="warn once at this share of a limit")
    parser.setting(
        "--on-unknown",
        type=str.lower,
        choices=("fail", "warn"),
        default="fail",
        help="for a budget that is not proven (default: fail, exit 4)",
    )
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
    parser.setting("--speed", metavar="TIER", help="standard, fast, ultrafast or flex, likewise")
    parser.add_argument(
        "--fresh",
        action="store_true",
        help="threads with no baseline began in this input (no forks)",
    )
    parser.add_argument(
        "--resumed", action="store_true", help="threads with no baseline carry earlier totals"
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
    parser.setting("--quiet", action="store_true", help="no summary on stderr")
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


def budget(options: Namespace) -> Budget | None:
    given = {name: text for name in LIMITS if (text := getattr(options, f"max_{name}")) is not None}
    if options.per and options.budget is None:
        raise UsageError("--per needs --budget NAME")
    if ("weighted" in given) != (options.weights is not None):
        raise UsageError("--max-weighted and --weights go together")
    if options.warn_at is not None and not given:
        raise UsageError("--warn-at needs a limit, such as --max-tokens")
    if not given and options.budget is None:
        return None
    from shimpipe import amounts

    limits = {}
    for name, text in given.items():
        parse = {"usd": amounts.parse_usd, "weighted": amounts.parse_amount}.get(name)
        amount = (
            _parsed(f"max-{name}", parse, text)
            if parse
            else _parsed(f"max-{name}", amounts.parse_count, text)
        )
        limits[name] = tidy(Decimal(amount))
    weights, warn_at = TokenWeights(), None
    if options.weights is not None:
        weights = _parsed("weights", amounts.parse_weights, options.weights)
    if options.warn_at is not None:
        warn_at = _parsed("warn-at", amounts.parse_percent, options.warn_at)
    pool = None if options.budget is None else checked_name("--budget", options.budget)
    return Budget(limits, weights, pool, options.per, warn_at)


def _parsed(option: str, parse: Callable[[str], T], text: str) -> T:
    try:
        return parse(text)
    except UsageError as error:
        raise UsageError(f"--{option.replace('_', '-')}: {error}") from None
