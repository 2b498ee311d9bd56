"""Two statements of one fact become one. The order in which they came makes no difference."""

from msgspec import json, structs

from shimpipe.counts import INPUT, OUTPUT
from shimpipe.facts import OPEN, AnyFact, Fact, RecordedTurn, Request, Tally, tagged


def merged(ours: AnyFact, theirs: AnyFact) -> AnyFact:
    """A changed model or speed leaves the result without shares, to be priced again."""
    if _standing(ours) != _standing(theirs):
        weaker, better = sorted((ours, theirs), key=_standing)
    else:
        weaker, better = sorted((ours, theirs), key=json.encode)
    fact = tagged(better, weaker.budgets, weaker.labels)
    if fact.project is None and weaker.project is not None:
        fact = structs.replace(fact, project=weaker.project)
    if isinstance(fact, Request) and isinstance(weaker, Request) and fact.rank == weaker.rank:
        at, opens = min(fact.at, weaker.at), fact.opens_turn or weaker.opens_turn
        shares = tuple(structs.replace(share, turns=int(opens)) for share in fact.shares)
        fact = structs.replace(fact, at=at, opens_turn=opens, shares=shares)
    if isinstance(fact, Request | Tally) and isinstance(weaker, Request | Tally):
        model, speed = fact.model or weaker.model, fact.speed or weaker.speed
        if (model, speed) != (fact.model, fact.speed):
            fact = structs.replace(fact, model=model, speed=speed, shares=())
    return fact


def _standing(fact: Fact) -> tuple[int, ...]:
    """More evidence wins; then the statement that was priced first, so that cost never moves."""
    first = (any(share.tariff for share in fact.shares), -fact.seen)
    if isinstance(fact, Request):
        return (fact.counts[INPUT] + fact.counts[OUTPUT], fact.rank, fact.vouched, *first)
    if isinstance(fact, RecordedTurn):
        ended = (fact.status != OPEN, fact.after is not None)
        return (not fact.streamed, fact.last, fact.end, *ended, -fact.seen)
    assert isinstance(fact, Tally)
    from_zero = fact.figure is not None and fact.base is None
    return (fact.figure is not None, from_zero, *first)
