"""Sums that are kept up to date with the facts, so that a pool or a report reads few rows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import neg
from typing import TYPE_CHECKING

from msgspec import Struct, json

from shimpipe.counts import REPORTED, Counts, summed
from shimpipe.facts import DAY, SLOT, AnyFact, Labels, Share, fingerprint

if TYPE_CHECKING:
    from shimpipe.accounting.series import Series

POOL = "budget:"
COLUMNS = [
    "entries",
    "turns",
    "input",
    "cache_read",
    "cache_write",
    "cache_write_1h",
    "output",
    "reasoning",
    "web_searches",
    "reported_picodollars",
]
ADD = (
    f"INSERT INTO shimpipe_totals VALUES (?, ?, ?, ?{', ?' * len(COLUMNS)}) "
    "ON CONFLICT (scope, slot, profile_id) DO UPDATE SET "
    + ", ".join(f"{name} = shimpipe_totals.{name} + excluded.{name}" for name in COLUMNS)
)
DROP_EMPTY = (
    "DELETE FROM shimpipe_totals WHERE scope = ? AND slot = ? AND profile_id = ? AND entries = 0"
)


class Profile(Struct, frozen=True, array_like=True):
    """All that the entries of one row have in common, but for their thread and time."""

    model: str | None
    speed: str
    tariff: int
    vouched: bool
    gap: str
    project: str | None = None
    budgets: tuple[str, ...] = ()
    labels: Labels = ()

    def share(self, turns: int, counts: Counts) -> Share:
        return Share(self.model, self.speed, self.tariff, counts, turns, self.vouched, self.gap)


def additions(
    olds: list[AnyFact], news: list[AnyFact], series: Sequence["Series"]
) -> Iterator[tuple[object, ...]]:
    """Rows for ADD: what the new facts bring, less what the old ones had brought."""
    parts: dict[tuple[object, ...], list[Counts]] = defaultdict(list)
    for group, shares in _grouped(news).items():
        parts[group].append(_sums(shares, len(shares)))
    for group, shares in _grouped(olds).items():
        parts[group].append(tuple(map(neg, _sums(shares, len(shares)))))
    for one in series:
        [(group, shares)] = _grouped([one.summed()]).items()
        parts[group].append(_sums(shares, len(one.keys)))
    rows: dict[tuple[object, ...], list[Counts]] = {}
    for group, each in parts.items():
        if any(sums := summed(each)):
            thread, slot, *profile = group
            rows.setdefault((thread, slot, *profile), []).append(sums)
            for budget in profile[6]:  # type: ignore[attr-defined]
                day = slot * SLOT // DAY  # type: ignore[operator]
                rows.setdefault((POOL + budget, day, *profile[:5]), []).append(sums)
    for (scope, slot, *profile), each in rows.items():
        body = json.encode(profile)
        yield (scope, slot, fingerprint(body), body, *summed(each))


def _grouped(facts: list[AnyFact]) -> dict[tuple[object, ...], list[Share]]:
    groups = defaultdict(list)
    for fact in facts:
        for share in fact.shares:
            key = (
                fact.thread,
                fact.at // SLOT,
                share.model,
                share.speed,
                share.tariff,
                share.vouched,
                share.gap,
                fact.project,
                fact.budgets,
                fact.labels,
            )
            groups[key].append(share)
    return groups  # type: ignore[return-value]


def _sums(shares: list[Share], entries: int) -> Counts:
    counts = summed([share.counts for share in shares])
    reported = counts[REPORTED] if shares[0].vouched else 0
    return (entries, sum([share.turns for share in shares]), *counts[:REPORTED], reported)
