"""Holds one run, or the pool that it shares, against a budget as usage comes in."""

from collections.abc import Callable, Iterable

from msgspec import structs

from shimpipe.budget import Budget
from shimpipe.facts import Share
from shimpipe.usage import Usage
from shimpipe.wire import Verdict


class Gate:
    def __init__(self, budget: Budget, own: Usage, read_pool: Callable[[], Usage | None]) -> None:
        """`read_pool` gives None where the pool cannot be reached."""
        self.budget, self._own, self._read_pool = budget, own, read_pool
        self._pool: Usage | None = None
        self._breach: Verdict | None = None

    def judge(self, under_way: Iterable[Share] = (), reasons: tuple[str, ...] = ()) -> Verdict:
        """Once over, always over: a new period does not undo a breach."""
        verdict = self._judge(under_way, reasons)
        if verdict.verdict == "over":
            self._breach = verdict
        return self._breach or verdict

    def _judge(self, under_way: Iterable[Share], reasons: tuple[str, ...]) -> Verdict:
        budget = self.budget
        if budget.name is None:
            return budget.judge(self._own.plus(under_way) if under_way else self._own, reasons)
        if (pool := self._read_pool()) is not None:
            self._pool = pool
            return budget.judge(pool, reasons)
        # Each is a lower bound of the pool; they may overlap, so they are not added.
        reasons = ("pool_unreachable", *reasons)
        own = budget.judge(self._own.plus(under_way), reasons)
        if self._pool is None:
            return own
        last = budget.judge(self._pool, own.reasons)
        limits = tuple(
            max(pair, key=lambda use: use.used)
            for pair in zip(own.limits, last.limits, strict=True)
        )
        return structs.replace(own if own.verdict == "over" else last, limits=limits)
