"""From the options that set limits to a budget."""

from argparse import Namespace
from collections.abc import Callable
from decimal import Decimal
from typing import TypeVar

from shimpipe import amounts
from shimpipe.budget import Budget
from shimpipe.commands.shared_options import LIMITS, checked_name
from shimpipe.errors import UsageError
from shimpipe.money import tidy
from shimpipe.options import spelled
from shimpipe.tokens import TokenWeights

T = TypeVar("T")


def budget_of(options: Namespace) -> Budget | None:
    given = [name for name in LIMITS if getattr(options, f"max_{name}") is not None]
    if options.per and options.budget is None:
        raise UsageError(f"{spelled(options, 'per')} needs --budget NAME")
    if ("weighted" in given) != (options.weights is not None):
        limit, weights_option = spelled(options, "max_weighted"), spelled(options, "weights")
        raise UsageError(f"{limit} and {weights_option} go together")
    if options.warn_at is not None and not given and "warn_at" not in options.inherited:
        raise UsageError("--warn-at needs a limit, such as --max-tokens")
    if not given and options.budget is None:
        return None
    parsers: dict[str, Callable[[str], Decimal | int]]
    parsers = {"usd": amounts.parse_usd, "weighted": amounts.parse_amount}
    limits = {
        name: tidy(Decimal(_parsed(options, f"max_{name}", parsers.get(name, amounts.parse_count))))
        for name in given
    }
    weights, warn_at, pool = TokenWeights(), None, None
    if options.weights is not None:
        weights = _parsed(options, "weights", amounts.parse_weights)
    if options.warn_at is not None and given:
        warn_at = _parsed(options, "warn_at", amounts.parse_percent)
    if options.budget is not None:
        pool = checked_name(spelled(options, "budget"), options.budget)
    return Budget(limits, weights, pool, options.per, warn_at)


def _parsed(options: Namespace, name: str, parse: Callable[[str], T]) -> T:
    try:
        return parse(getattr(options, name))
    except UsageError as error:
        raise UsageError(f"{spelled(options, name)}: {error}") from None
