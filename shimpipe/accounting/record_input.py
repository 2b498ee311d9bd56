"""Settles the lines of a record file that is fed as input."""

from msgspec import structs

from shimpipe.accounting.book import Book
from shimpipe.accounting.booking import Booker
from shimpipe.accounting.coverage import Coverage, cover_process, take
from shimpipe.accounting.settlement import Settings, Settlement, Taken, duplicate
from shimpipe.accounting.settling import describe
from shimpipe.counts import INPUT, Counts, Totals, minus
from shimpipe.facts import EXACT, UNKNOWN, RecordedTurn, Report, Request

GROWING_REQUESTS = 256


class RecordInput:
    def __init__(self, settings: Settings, taken: Taken) -> None:
        self._settings, self._taken = settings, taken
        self._recent: dict[str, Counts] = {}
        self._unlined: dict[str, list[tuple[RecordedTurn, Totals]]] = {}

    def settle(self, booker: Booker, report: Report, now: int) -> Settlement | None:
        """None for a line that only moved a turn on."""
        book, tally = booker.book, self._settings.tally_of(report, now)
        for thread, since in booker.enter(self._settings.facts_of(report, now), now).items():
            booker.reconcile_later(thread, since)
        stored = [one for stated in report.requests if (one := book.get(stated.key, Request))]
        booker.claim(tally, Coverage({}, {}, EXACT, stored, {one.key: "" for one in stored}))
        grown = [more for one in report.requests if (more := self._growth(one))]
        requests = [one for one in grown if one.main or not self._was_in_a_total(book, one)]
        coverage = Coverage({}, {}, EXACT)
        closing = next((turn for turn in reversed(report.turns) if turn.lined is not None), None)
        if closing is not None and self._taken.add(closing.key):
            coverage = cover_process(book, closing, only=self._taken)
            tally.samples, tally.at = closing.samples, closing.last
            self._unlined.setdefault(closing.thread, []).append((closing, dict(coverage.rest)))
        elif any(request.unreadable for request in report.requests):
            coverage.gap, tally.notes, requests = UNKNOWN, ("unreadable",), []
        elif not requests:
            return duplicate(tally, "records") if report.requests else None
        coverage.requests, coverage.rows = requests, {one.key: "" for one in requests}
        rest = booker.rest_shares(coverage, tally)
        settlement = describe(booker, tally, report, coverage, rest, self._taken)
        settlement.basis = "records"
        return settlement

    def _was_in_a_total(self, book: Book, request: Request) -> bool:
        """A subagent's file may come after the saved total that has counted its requests."""
        for turn, rest in self._unlined.get(request.thread, ()):
            if turn.process_at <= request.at < book.timeline(turn.thread).end_of(turn):
                coverage = Coverage({}, rest, EXACT)
                take(coverage, [request], (), if_fits=True)
                if coverage.requests:
                    self._taken.add(request.key)
                    return True
        return False

    def _growth(self, request: Request) -> Request | None:
        """A line may state a request again with larger counts: the part that is new."""
        before = self._recent.pop(request.key, None) if request.key in self._taken else None
        self._recent[request.key] = max(request.counts, before or (), key=sum)
        if len(self._recent) > GROWING_REQUESTS:
            del self._recent[next(iter(self._recent))]
        if request.key not in self._taken:
            return request
        if before is None or sum(request.counts) <= sum(before):
            return None
        more = tuple(max(count, 0) for count in minus(request.counts, before))
        return structs.replace(request, counts=more, opens_turn=False, prompt=request.counts[INPUT])
