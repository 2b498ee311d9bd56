"""Takes one input's reports through the records and the ledger, a batch at a time."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Protocol, TypeVar

from msgspec import structs

from shimpipe.accounting.book import Book, Store
from shimpipe.accounting.booking import Booker
from shimpipe.accounting.matching import records_are_behind
from shimpipe.accounting.settlement import Settings, Settlement, Taken
from shimpipe.accounting.settling import Settler
from shimpipe.accounting.valuation import Valuer
from shimpipe.errors import LedgerError
from shimpipe.facts import Report, Share, Tally, split_thread

if TYPE_CHECKING:
    from shimpipe.accounting.record_input import RecordInput

T = TypeVar("T")


class Records(Protocol):
    def with_files(self, threads: set[str], patient: bool) -> set[str]:
        """Those that have records here. Unless `patient`, a failed search is not soon repeated."""

    def catch_up(
        self,
        booker: Booker,
        thread: str,
        subagents: tuple[str, ...],
        behind: Callable[[], bool] | None,
    ) -> bool:
        """Enter what is new, waiting a little while `behind`. True if there was any."""

    def name_thread(self, provider: str, anchor: str, since: int, patient: bool) -> str | None: ...

    def lacks(self, thread: str, subagents: tuple[str, ...]) -> bool:
        """True if a file of the thread is unreadable, or one of these has none."""


class Accountant:
    def __init__(
        self,
        settings: Settings,
        valuer: Valuer,
        store: Store,
        replacement: Callable[[LedgerError], Store],
        records: Records | None,
        clock: Callable[[], int],
        started: int,
    ) -> None:
        self.settings, self.valuer, self._records = settings, valuer, records
        self._booker = Booker(Book(store), valuer)
        self._replacement, self._clock = replacement, clock
        self._taken = Taken()
        lacks = records.lacks if records else lambda thread, subagents: False
        self._streams = Settler(settings, self._taken, started, lacks)
        self._watched: tuple[list[Report], list[Share]] = ([], [])

    def settle(self, reports: list[Report]) -> list[Settlement | None]:
        """Everything is committed when this returns. None where there is nothing to say.

        A settlement stands for its sequels too.
        """
        self._watched = ([], [])
        return self.guarded(partial(self._settle, reports))

    def watch(self, reports: list[Report]) -> list[Share]:
        """What the turns under way have used so far. Their pool sees it at once."""
        return self.guarded(partial(self._watch, reports))

    def guarded(self, work: Callable[[], T]) -> T:
        """If the ledger fails, do the work again in its replacement, with the known baselines."""
        while True:
            try:
                result = work()
            except LedgerError as error:
                self._taken.end_attempt(succeeded=False)
                self._watched = ([], [])
                self._booker = Booker(Book(self._replacement(error)), self.valuer)
                self.guarded(partial(self._carry, [*self._taken.baselines.values()]))
            else:
                self._taken.end_attempt(succeeded=True)
                return result

    @cached_property
    def _record_input(self) -> "RecordInput":
        from shimpipe.accounting.record_input import RecordInput

        return RecordInput(self.settings, self._taken)

    def _carry(self, baselines: list[Tally]) -> None:
        with self._booker.book.transaction():
            self._booker.enter(
                [structs.replace(one, shares=()) for one in baselines], self._clock()
            )

    def _settle(self, reports: list[Report]) -> list[Settlement | None]:
        self._follow(reports, wait=True)
        booker = self._booker
        with booker.book.transaction():
            now = self._clock()
            keys = [report.tally.key for report in reports]
            stating = [report for report in reports if report.requests or report.turns]
            keys += [one.key for report in stating for one in (*report.requests, *report.turns)]
            booker.book.prefetch(keys, {report.tally.thread for report in reports})
            settle_one = partial(self._settle_one, now=now)
            if len(reports) == 1:
                settlements = [settle_one(reports[0])]
            else:
                from shimpipe.accounting.sequels import settle_all

                settlements = settle_all(booker, self._taken, reports, settle_one)
            booker.reconcile_due()
        return settlements

    def _settle_one(self, report: Report, now: int) -> Settlement | None:
        settler = self._record_input if report.from_records else self._streams
        return settler.settle(self._booker, report, now)

    def _watch(self, reports: list[Report]) -> list[Share]:
        if self._follow(reports, wait=False) or reports != self._watched[0]:
            with self._booker.book.transaction():
                so_far = partial(self._streams.so_far, self._booker, now=self._clock())
                shares = [share for report in reports for share in so_far(report)]
            self._watched = (reports, shares)
        return self._watched[1]

    def _follow(self, reports: list[Report], wait: bool) -> bool:
        if (records := self._records) is None:
            return False
        for report in reports:
            if report.anchor and (clues := report.tally.clues):
                provider, _ = split_thread(report.tally.thread)
                named = records.name_thread(provider, report.anchor, clues.began, wait)
                report.tally.thread = named or report.tally.thread
        lasts = {report.tally.thread: report for report in reports if not report.from_records}
        rivals = {thread for report in lasts.values() for thread in report.rivals}
        grew = False
        for thread in records.with_files({*lasts, *rivals}, patient=wait):
            last = lasts.get(thread)
            behind = partial(self._behind, last.tally) if last and wait else None
            grew |= records.catch_up(self._booker, thread, last.subagents if last else (), behind)
        return grew

    def _behind(self, tally: Tally) -> bool:
        with self._booker.book.transaction():
            return records_are_behind(self._booker.book, tally)
