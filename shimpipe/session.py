"""Wires a meter to its ledger, records and prices. The commands and the library share this."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from shimpipe.accounting.accountant import Accountant
from shimpipe.accounting.settlement import Settings
from shimpipe.accounting.valuation import Valuer
from shimpipe.errors import LedgerError
from shimpipe.facts import now
from shimpipe.ledger.location import is_postgres, outbox_path, resolve
from shimpipe.ledger.sqlite import MEMORY
from shimpipe.ledger.store import Ledger, open_and_deliver, open_ledger
from shimpipe.meter import Meter
from shimpipe.records.follower import Follower
from shimpipe.router import Router
from shimpipe.scanner import Scanner
from shimpipe.usage import Usage

if TYPE_CHECKING:
    from shimpipe.budget import Budget
    from shimpipe.gate import Gate


class Session:
    """A ledger that fails is left alone: its place is taken by an outbox, or by memory."""

    def __init__(
        self,
        settings: Settings,
        valuer: Valuer,
        *,
        state: str | None,
        use_records: bool,
        warn: Callable[[str], None],
        budget: "Budget | None" = None,
        provider: str | None = None,
        stamp_all: bool = False,
    ) -> None:
        started = now()
        self._warn, self._valuer = warn, valuer
        self._place, self._is_stand_in = MEMORY, False
        try:
            self._place = MEMORY if state == MEMORY else resolve(state)
            self._ledger = open_and_deliver(self._place, valuer, warn=warn)
        except LedgerError as error:
            self._ledger = self._stand_in(error)
        self.follower = Follower() if use_records else None
        self._accountant = Accountant(
            settings, valuer, self._ledger, self._replace, self.follower, now, started
        )
        usage = Usage(valuer.tariffs.__getitem__)
        gate = self._gate(budget, usage) if budget else None
        self.meter = Meter(Scanner(Router(provider), stamp_all), self._accountant, usage, gate)

    def close(self) -> None:
        self._ledger.close()

    def _replace(self, error: LedgerError) -> Ledger:
        if self._ledger.db.name == MEMORY:
            raise error
        self._ledger.close()
        self._ledger = self._stand_in(error)
        return self._ledger

    def _stand_in(self, error: LedgerError) -> Ledger:
        first, self._is_stand_in = not self._is_stand_in, True
        if first and is_postgres(self._place):
            try:
                outbox = open_ledger(outbox_path(self._place))
            except LedgerError as second:
                error = LedgerError(f"{error}; {second}")
            else:
                self._warn(f"{error}. This run's usage waits in {outbox.db.name} for a later run.")
                return outbox
        self._warn(f"{error}. Metering in memory: this run's usage will not be saved.")
        return open_ledger(MEMORY)

    def _gate(self, budget: "Budget", usage: Usage) -> "Gate":
        from shimpipe.gate import Gate
        from shimpipe.ledger.pool import Pool

        pool = Pool(self._ledger, self._valuer, budget)

        def read_pool() -> Usage | None:
            return None if self._is_stand_in else pool.usage(now())

        return Gate(budget, usage, partial(self._accountant.guarded, read_pool))
