"""Tells the user of a breach or a warning at once, and of the verdict at the end."""

from collections.abc import Callable

from msgspec import structs

from shimpipe.budget import Budget, doubted
from shimpipe.display import verdicts
from shimpipe.terminal import say
from shimpipe.wire import Summary, Verdict


class Announcer:
    def __init__(self, budget: Budget, on_breach: Callable[[], None]) -> None:
        self._warn_at, self._on_breach = budget.warn_at, on_breach
        self._breach: list[str] | None = None  # as it was announced

    def hear(self, verdict: Verdict) -> None:
        if verdict.verdict == "over" and self._breach is None:
            self._breach = verdicts.verdict_lines(verdict)
            self._on_breach()
            for line in self._breach:
                say(line)
        if not self._breach and (warning := verdicts.warning(verdict, self._warn_at)):
            self._warn_at = None
            say(warning)

    def conclude(self, summary: Summary, cut_off: bool, quiet: bool) -> Summary:
        """Gives the summary with its final verdict."""
        verdict = summary.budget
        if verdict and verdict.limits and cut_off:
            verdict = doubted(verdict, "input_cut_off")
        if verdict and not (quiet and verdict.verdict == "within"):
            for line in verdicts.verdict_lines(verdict):
                if line not in (self._breach or ()):
                    say(line)
        return structs.replace(summary, budget=verdict)
