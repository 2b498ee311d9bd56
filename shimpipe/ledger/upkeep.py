"""Entries that a later table, or records read later, can improve."""

from msgspec import structs

from shimpipe.accounting.book import Book
from shimpipe.accounting.booking import Booker
from shimpipe.accounting.reconciling import reconcile
from shimpipe.accounting.valuation import Valuer
from shimpipe.facts import Request
from shimpipe.ledger.database import Row
from shimpipe.ledger.store import Ledger


def improve(ledger: Ledger, valuer: Valuer, rows: list[Row], records_changed: bool = False) -> bool:
    """Prices what was unpriced and now has a price. Settles forks whose parents have turned up."""
    profiles = {body: ledger.profile(body) for body in {row[2] for row in rows}}
    lacking = {body: one for body, one in profiles.items() if not one.tariff and not one.vouched}
    threads = set()
    for thread, at, body, _, _, used, *_ in (row for row in rows if row[2] in lacking):
        profile = lacking[body]
        if (used and valuer.card(profile.model, profile.speed, None, at)) or (
            records_changed and profile.may_await_a_parent
        ):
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
