"""What a named budget has used."""

from shimpipe.accounting.valuation import STANDARD, Valuer
from shimpipe.budget import Budget
from shimpipe.facts import DAY
from shimpipe.ledger.store import Ledger
from shimpipe.pricing.cost import Tariff
from shimpipe.usage import Usage


class Pool:
    def __init__(self, ledger: Ledger, valuer: Valuer, budget: Budget) -> None:
        self._ledger, self._valuer, self._budget = ledger, valuer, budget
        self._last: tuple[object, Usage] | None = None

    def usage(self, now: int) -> Usage:
        """The first call prices the models that were unpriced, if this table knows them."""
        days = self._budget.days(now)
        version = (self._ledger.revision(), days)
        if self._last is None or self._last[0] != version:
            usage = self._read(days)
            if self._last is None and self._reprice(usage, days, now):
                usage = self._read(days)
            self._last = (version, usage)
        return self._last[1]

    def _read(self, days: range) -> Usage:
        tariffs: dict[int, Tariff] = {}
        usage = Usage(tariffs.__getitem__)
        for share, entries in self._ledger.pool(self._budget.name or "", days):
            if share.tariff:
                tariffs[share.tariff] = self._ledger.tariff(share.tariff)
            usage.add(share, entries)
        return usage

    def _reprice(self, usage: Usage, days: range, now: int) -> bool:
        if not any(self._valuer.card(model, STANDARD, None, now) for model in usage.unpriced()):
            return False
        from shimpipe.ledger.upkeep import improve

        sums = self._ledger.thread_sums(days.start * DAY, days.stop * DAY)
        return improve(self._ledger, self._valuer, sums)
