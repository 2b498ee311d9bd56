"""What the accountant is told about a run, and what it answers for each report."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct, structs

from shimpipe.accounting.book import MOST_THREADS
from shimpipe.accounting.valuation import STANDARD
from shimpipe.counts import Counts
from shimpipe.facts import EXACT, AnyFact, Labels, Report, Share, Tally, tagged

Basis = Literal["stream", "baseline", "records"]


class Settings(Struct, frozen=True):
    model: str | None = None
    speed: str | None = None
    began_here: bool | None = None  # True for --fresh, False for --resumed
    budgets: tuple[str, ...] = ()
    labels: Labels = ()

    def tally_of(self, report: Report, now: int) -> Tally:
        """A copy, so that the report can be settled again if the ledger fails."""
        tally = structs.replace(report.tally)
        tally.seen, tally.budgets, tally.labels = now, self.budgets, self.labels
        tally.model, tally.speed = tally.model or self.model, tally.speed or self.speed
        return tally

    def facts_of(self, report: Report, now: int) -> list[AnyFact]:
        facts: tuple[AnyFact, ...] = (*report.turns, *report.requests)
        dated = (structs.replace(fact, at=fact.at or now) for fact in facts)
        return [tagged(fact, self.budgets, self.labels) for fact in dated]


class Settlement(Struct, gc=False):
    """What one report used, priced with this run's table."""

    thread: str
    shares: list[Share]
    primary: tuple[str | None, str]
    turns: int
    gap: str
    basis: Basis
    notes: tuple[str, ...]
    main: Counts | None = None
    thread_total: list[Share] | None = None
    sequels: Sequence[Counts] = ()  # of the next reports, which are the same but for their counts


def duplicate(tally: Tally, basis: Basis) -> Settlement:
    primary = (tally.model, tally.speed or STANDARD)
    return Settlement(tally.thread, [], primary, 0, EXACT, basis, ("duplicate",))


class Taken:
    """The keys that this input has counted. Only their hashes are kept, to bound its memory."""

    def __init__(self) -> None:
        self.committed: set[int] = set()
        self.pending: set[int] = set()
        # Each thread's last tally in this input, for the ledger that may take a failed one's place.
        self.baselines: dict[str, Tally] = {}
        self.pending_baselines: dict[str, Tally] = {}

    def __contains__(self, key: object) -> bool:
        return hash(key) in self.pending or hash(key) in self.committed

    def add(self, key: str) -> bool:
        """False if it was there already."""
        mark = hash(key)
        if mark in self.pending or mark in self.committed:
            return False
        self.pending.add(mark)
        return True

    def end_attempt(self, succeeded: bool) -> None:
        if succeeded:
            self.committed |= self.pending
            if len(self.baselines) > 2 * MOST_THREADS:
                self.baselines = dict([*self.baselines.items()][-MOST_THREADS:])
            for thread in self.pending_baselines.keys() & self.baselines.keys():
                del self.baselines[thread]  # so that the idle ones are the first to go
            self.baselines |= self.pending_baselines
        self.pending, self.pending_baselines = set(), {}
