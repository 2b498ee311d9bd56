"""Sums that are kept up to date with the facts, so that a pool or a report reads few rows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from operator import sub

from msgspec import Struct, json

from shimpipe.accounting.book import Change
from shimpipe.counts import REPORTED, Counts, summed
from shimpipe.facts import DAY, INCOMPLETE, SECOND, AnyFact, Labels, Share, fingerprint

# Every time zone's days begin on a quarter of an hour.
SLOT = 900 * SECOND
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

    @property
    def may_await_a_parent(self) -> bool:
        """A fork's total can be settled only with the records of the thread that it came from."""
        return self.gap == INCOMPLETE and self.model is None

    def share(self, turns: int, counts: Counts) -> Share:
        return Share(self.model, self.speed, self.tariff, counts, turns, self.vouched, self.gap)


def additions(changes: Iterable[Change]) -> Iterator[tuple[object, ...]]:
    """Rows for ADD: what the new facts bring, less what the old ones had brought."""
    added: dict[tuple[object, ...], list[Share]] = defaultdict(list)
    removed: dict[tuple[object, ...], list[Share]] = defaultdict(list)
    for old, new in changes:
        if old is not None:
            _group(old, removed)
        if new is not None:
            _group(new, added)
    rows: dict[tuple[object, ...], list[Counts]] = {}
    for group in added.keys() | removed.keys():
        sums = _sums(added.get(group, ()))
        if group in removed:
            sums = tuple(map(sub, sums, _sums(removed[group])))
        if any(sums):
            thread, slot, *profile = group
            rows.setdefault((thread, slot, *profile), []).append(sums)
            for budget in profile[6]:  # type: ignore[attr-defined]
                day = slot * SLOT // DAY  # type: ignore[operator]
                rows.setdefault((POOL + budget, day, *profile[:5]), []).append(sums)
    for (scope, slot, *profile), parts in rows.items():
        body = json.encode(profile)
        yield (
            scope,
            slot,
            fingerprint(body),
            body,
            *(parts[0] if len(parts) == 1 else summed(parts)),
        )


def _group(fact: AnyFact, groups: dict[tuple[object, ...], list[Share]]) -> None:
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


def _sums(shares: "list[Share] | tuple[()]") -> Counts:
    counts = summed([share.counts for share in shares])
    reported = counts[REPORTED] if shares and shares[0].vouched else 0
    return (len(shares), sum([share.turns for share in shares]), *counts[:REPORTED], reported)
