"""Wires a meter to its ledger, records and prices. The commands and the library share this."""

import time
from collections.abc import Callable
from functools import partial

from shimpipe.accounting.accountant import Accountant
from shimpipe.accounting.settlement import Settings
from shimpipe.accounting.valuation import STANDARD, PricingFunction, Valuer
from shimpipe.budget import Budget
from shimpipe.errors import LedgerError
from shimpipe.facts import DAY
from shimpipe.gate import Gate
from shimpipe.ledger.location import existing_outbox, is_postgres, outbox_path, resolve
from shimpipe.ledger.sqlite import MEMORY
from shimpipe.ledger.store import Ledger, open_ledger
from shimpipe.meter import Meter
from shimpipe.pricing.cost import Tariff
from shimpipe.pricing.table import PriceTable, price_for
from shimpipe.records.follower import Follower
from shimpipe.router import Router
from shimpipe.scanner import Scanner
from shimpipe.terminal import say
from shimpipe.usage import Usage


def now() -> int:
    return time.time_ns() // 1000


def valuer_for(table: PriceTable, pricing: PricingFunction | None = None) -> Valuer:
    return Valuer(pricing or partial(price_for, table=table), table.version)


def open_and_deliver(
    place: str, valuer: Valuer, patient: bool = False, warn: Callable[[str], None] = say
) -> Ledger:
    """A server first gets what has been waiting for it."""
    ledger = open_ledger(place, patient)
    if is_postgres(place) and (path := existing_outbox(place)):
        from shimpipe.ledger.outbox import deliver

        try:
            deliver(path, ledger, valuer, warn)
        except LedgerError:
            ledger.close()
            raise
    return ledger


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
        budget: Budget | None = None,
        provider: str | None = None,
        stamp_all: bool = False,
    ) -> None:
        started = now()
        self._warn, self._valuer = warn, valuer
        self._place, self._is_stand_in = MEMORY, False
        self._pool: tuple[object, Usage] | None = None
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
        gate = Gate(budget, usage, partial(self._read_pool, budget)) if budget else None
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

    def _read_pool(self, budget: Budget) -> Usage | None:
        return self._accountant.guarded(
            lambda: None if self._is_stand_in else self._pool_now(budget)
        )

    def _pool_now(self, budget: Budget) -> Usage:
        days = budget.days(now())
        version = (self._ledger.revision(), days)
        if self._pool is None:
            self._pool = (
                version,
                repriced_pool_usage(self._ledger, self._valuer, budget.name or "", days),
            )
        elif self._pool[0] != version:
            self._pool = (version, pool_usage(self._ledger, budget.name or "", days))
        return self._pool[1]


def pool_usage(ledger: Ledger, name: str, days: range) -> Usage:
    tariffs: dict[int, Tariff] = {}
    usage = Usage(tariffs.__getitem__)
    for share, entries in ledger.pool(name, days):
        if share.tariff:
            tariffs[share.tariff] = ledger.tariff(share.tariff)
        usage.add(share, entries)
    return usage


def repriced_pool_usage(ledger: Ledger, valuer: Valuer, name: str, days: range) -> Usage:
    """First prices the models that were unpriced, if this table knows them."""
    usage = pool_usage(ledger, name, days)
    if any(valuer.card(model, STANDARD, None, now()) for model in usage.unpriced()):
        from shimpipe.ledger.upkeep import improve

        improve(ledger, valuer, ledger.thread_sums(days.start * DAY, days.stop * DAY))
        return pool_usage(ledger, name, days)
    return usage
