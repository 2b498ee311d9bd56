"""Entries that a later table, or records read later, can improve."""

from msgspec import structs

from shimpipe.accounting.book import FOREVER, Book
from shimpipe.accounting.booking import Booker
from shimpipe.accounting.reconciling import reconcile
from shimpipe.accounting.valuation import Valuer
from shimpipe.facts import RecordedTurn, Request
from shimpipe.ledger.database import Row
from shimpipe.ledger.store import Ledger


def improve(ledger: Ledger, valuer: Valuer, rows: list[Row]) -> bool:
    """Prices what was unpriced and now has a price."""
    profiles = {body: ledger.profile(body) for body in {row[2] for row in rows}}
    lacking = {body: one for body, one in profiles.items() if not one.tariff and not one.vouched}
    threads = set()
    for thread, at, body, _, _, used, *_ in (row for row in rows if row[2] in lacking):
        profile = lacking[body]
        if used and valuer.card(profile.model, profile.speed, None, at):
            threads.add(thread)
    booker = Booker(Book(ledger), valuer)
    for thread in sorted(threads):
        with booker.book.transaction():
            for request in booker.book.between(thread, Request):
                if not (request.shares[0].tariff or request.vouched):
                    booker.book.put(
                        structs.replace(request, shares=(valuer.request_share(request),))
                    )
            reconcile(booker, thread)
    return bool(threads)


def settle_forks(ledger: Ledger, valuer: Valuer) -> None:
    """A fork's total can be settled only with its parent's records, which may have come since."""
    booker = Booker(Book(ledger), valuer)
    for thread in ledger.incomplete_threads():
        if any(turn.origin for turn in ledger.facts.between(thread, RecordedTurn, 0, FOREVER)):
            with booker.book.transaction():
                reconcile(booker, thread)
