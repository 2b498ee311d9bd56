"""Enters batches of record facts in the ledger."""

from msgspec import json

from shimpipe.accounting.booking import Booker
from shimpipe.accounting.reconciling import reconcile
from shimpipe.facts import now
from shimpipe.records.source import Batch, Cursor, Source, cursor_from


def stored_cursor(booker: Booker, source: Source) -> Cursor:
    return cursor_from(booker.book.store.cursors([source.name]).get(source.name))


def commit(booker: Booker, batches: list[Batch]) -> None:
    """Facts and cursors together, so that a crash loses neither."""
    facts = [fact for batch in batches for fact in batch.facts]
    with booker.book.transaction():
        booker.book.prefetch((), {fact.thread for fact in facts})
        changed = booker.enter(facts, now())
        for thread, since in changed.items():
            reconcile(booker, thread, since)
        for batch in batches:
            if batch.cursor is not None:
                booker.book.store.put_cursor(batch.name, json.encode(batch.cursor))
