"""What a fact's types cannot say, and a damaged file can get wrong."""

from collections.abc import Iterator

from shimpipe.counts import WIDTH, Counts, Totals
from shimpipe.facts import AnyFact, Request, Tally


def is_well_formed(fact: AnyFact) -> bool:
    if type(fact) is Request:  # by far the most common
        return len(fact.shares) == 1 and len(fact.counts) == WIDTH == len(fact.shares[0].counts)
    return {*map(len, all_counts(fact))} <= {WIDTH}


def all_counts(fact: AnyFact) -> Iterator[Counts]:
    for share in fact.shares:
        yield share.counts
    if isinstance(fact, Request):
        yield fact.counts
        return
    if isinstance(fact, Tally):
        sums: tuple[Totals | None, ...] = (fact.total, fact.figure, fact.base, fact.floor)
    else:
        sums = (fact.before, fact.after, fact.lined)
    for totals in filter(None, sums):
        yield from totals.values()
    for sample in (fact.samples or {}).values():
        yield sample.counts
