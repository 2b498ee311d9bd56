"""Many facts in one, where they differ only in key, time and counts.

A series is priced, summed and stored as a whole, and is its facts again when it is read.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, islice
from operator import is_

from msgspec import Struct, structs

from shimpipe.counts import INPUT, Counts, consistent, plus, summed
from shimpipe.facts import SLOT, AnyFact, Request, Share, Tally

SHORTEST, LONGEST = 4, 250
OWN_FIELDS = ("key", "at", "counts", "opens_turn")


class Steps(Struct, array_like=True, gc=False):
    times: Sequence[int]  # all in one slot
    counts: Sequence[Counts]
    opens_turn: Sequence[bool]


class Series(Struct, gc=False):
    like: Request | Tally  # with one share; a tally's total is the baseline of the first step
    keys: Sequence[str]
    steps: Steps

    def facts(self) -> Iterator[AnyFact]:
        fact, [share], steps = self.like, self.like.shares, structs.astuple(self.steps)
        for key, at, counts, opens_turn in zip(self.keys, *steps, strict=True):
            fact = structs.replace(fact)
            fact.key, fact.at = key, at
            fact.shares = (structs.replace(share, counts=counts, turns=int(opens_turn)),)
            if isinstance(fact, Request):
                fact.counts, fact.opens_turn = counts, opens_turn
            else:
                base = fact.base = fact.total or {}
                fact.figure, fact.total = {"": counts}, {"": plus(base[""], counts)}
            yield fact

    def summed(self) -> AnyFact:
        """One fact that adds to the totals what they all do."""
        counts, turns = summed(self.steps.counts), sum(self.steps.opens_turn)
        share = structs.replace(self.like.shares[0], counts=counts, turns=turns)
        return structs.replace(self.like, at=self.steps.times[0], shares=(share,))


def runs_of(facts: list[AnyFact]) -> Iterator[list[AnyFact]]:
    """The facts in their order, cut wherever a series would have to end."""
    for _, group in groupby(facts, lambda fact: (fact.at // SLOT, fact.thread, type(fact))):
        while run := [*islice(group, LONGEST)]:
            yield run


def series_of(run: list[AnyFact], now: int, share_of: Callable[[Request], Share]) -> Series | None:
    """Of a run of unpriced requests, if they are alike."""
    first = run[0]
    if len(run) < SHORTEST or type(first) is not Request or first.shares or first.unreadable:
        return None
    columns = dict(
        zip(Request.__struct_fields__, zip(*map(structs.astuple, run), strict=True), strict=True)
    )
    keys, times, counts, opens_turn = map(columns.pop, OWN_FIELDS)
    if any(column.count(column[0]) < len(run) for column in columns.values()):
        return None
    if not all(map(is_, map(consistent, counts), counts)):
        return None
    # Only the size of its prompt can give a request another tariff than its neighbours.
    prompts = [each[INPUT] for each in counts]
    ends = (counts[prompts.index(pick(prompts))] for pick in (min, max))
    least, most = (share_of(structs.replace(first, counts=end)) for end in ends)
    if least.tariff != most.tariff:
        return None
    like = structs.replace(first, seen=first.seen or now, shares=(least,))
    return Series(like, keys, Steps(times, counts, opens_turn))
