"""The local ledger in which entries wait while their server is away."""

from collections.abc import Callable, Generator
from contextlib import closing

from shimpipe.accounting.valuation import Valuer
from shimpipe.errors import LedgerError
from shimpipe.facts import AnyFact
from shimpipe.ledger.sqlite import Sqlite
from shimpipe.ledger.store import Ledger
from shimpipe.ledger.transfer import merge


def deliver(path: str, server: Ledger, valuer: Valuer, warn: Callable[[str], None]) -> None:
    """Merging is idempotent, so a delivery that is cut off or repeated does no harm."""
    with closing(_handed_over(path, valuer, warn)) as batches:
        for facts in batches:
            merge(server, valuer, facts)


def _handed_over(
    path: str, valuer: Valuer, warn: Callable[[str], None]
) -> Generator[list[AnyFact], None, None]:
    """Empties the outbox once its last batch has been taken. Its faults are not the server's."""
    try:
        file = Sqlite(path)
        with closing(Ledger(file)) as outbox:
            revision, any_waited = outbox.revision(), False
            for facts in outbox.facts.batches():
                numbers = {share.tariff for fact in facts for share in fact.shares} - {0}
                valuer.tariffs.update({number: outbox.tariff(number) for number in numbers})
                any_waited = True
                yield facts
            # A run that still has it open needs the baselines in it.
            if any_waited and file.lock_out_others() and outbox.revision() == revision:
                with outbox.transaction():
                    for table in ("facts", "keys", "totals", "files"):
                        file.rows(f"DELETE FROM shimpipe_{table}")
    except LedgerError as error:
        warn(f"{error}. What waits there has not been delivered.")
