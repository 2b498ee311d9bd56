"""Whatever pages the facts lie in, the ledger answers as a plain dictionary of them would."""

from contextlib import closing
from itertools import count
from random import Random

import pytest
from msgspec import structs

from shimpipe.accounting.series import Series, Steps
from shimpipe.counts import NOTHING
from shimpipe.facts import SLOT, RecordedTurn, Request, Share, Tally
from shimpipe.ledger import pages
from shimpipe.ledger.store import open_ledger

THREADS = ("codex:a", "codex:b", "claude:é")
KINDS = (Request, RecordedTurn, Tally)
SPAN = 12 * SLOT


def counts(tokens):
    return (tokens, *NOTHING[1:])


def some_time(pick):
    """Ties and the ends of hours are frequent."""
    return pick.choice([pick.randrange(SPAN), pick.randrange(12) * SLOT + pick.randrange(2)])


def some_fact(pick, key):
    share = Share("model", "standard", 0, counts(pick.randint(1, 999)))
    return pick.choice(KINDS)(key, pick.choice(THREADS), some_time(pick), shares=(share,))


def changed(pick, fact):
    if pick.random() < 0.5:
        return some_fact(pick, fact.key)
    return structs.replace(fact, project=f"/{pick.random()}", at=fact.at + pick.randrange(2))


def some_series(pick, keys):
    """With the requests that it stands for."""
    thread, start = pick.choice(THREADS), pick.randrange(12) * SLOT
    requests = [
        Request(key, thread, start + pick.randrange(SLOT), counts=used, opens_turn=bool(turns))
        for key in keys
        for used, turns in [(counts(pick.randint(1, 999)), pick.randrange(2))]
    ]
    for one in requests:
        one.shares = (Share("model", "standard", 0, one.counts, int(one.opens_turn)),)
    columns = ([getattr(one, name) for one in requests] for name in ("at", "counts", "opens_turn"))
    return Series(requests[0], keys, Steps(*columns)), requests


def check(store, held, pick):
    ordered = sorted(held.values(), key=lambda f: (f.thread, KINDS.index(type(f)), f.at, f.key))
    assert [fact for batch in store.facts.batches() for fact in batch] == ordered
    keys = pick.sample(sorted(held), min(len(held), 5))
    found = store.facts.fetch([*keys, "absent"])
    assert sorted(found, key=lambda fact: fact.key) == [held[key] for key in sorted(keys)]
    assert store.facts.existing_threads([*THREADS, "x"]) == {fact.thread for fact in ordered}
    for kind in KINDS:
        thread, most = pick.choice(THREADS), pick.choice([1, 2, 3, 8, 999])
        own = [fact for fact in ordered if fact.thread == thread and type(fact) is kind]
        start, end = sorted((some_time(pick), some_time(pick)))
        within = [fact for fact in own if start <= fact.at < end]
        assert store.facts.between(thread, kind, start, end) == within
        assert store.facts.latest(thread, kind, most) == own[-most:]
    shares, sums = [fact.shares[0] for fact in ordered], store.thread_sums(0, 2 * SPAN)
    expected = [len(shares), sum(s.turns for s in shares), sum(s.counts[0] for s in shares)]
    assert [sum(row[column] for row in sums) for column in (3, 4, 5)] == expected


@pytest.mark.parametrize("seed", range(4))
def test_any_writes_leave_the_facts_and_their_totals_right(ledger, seed, monkeypatch):
    monkeypatch.setattr(pages, "MOST_FACTS", 3)
    pick, held, keys = Random(seed), {}, (f'key "{number}"\n' for number in count())
    with closing(open_ledger(ledger.state)) as store:
        for _ in range(20):
            olds = pick.sample([*held.values()], min(len(held), pick.choice([0, 1, 15])))
            news = [changed(pick, fact) for fact in olds if pick.random() < 0.7]
            news += [some_fact(pick, next(keys)) for _ in range(pick.choice([0, 1, 60]))]
            series, requests = some_series(pick, [next(keys) for _ in range(pick.randint(1, 9))])
            with store.transaction():
                store.write(olds, news, [series])
            for fact in olds:
                del held[fact.key]
            held |= {fact.key: fact for fact in (*news, *requests)}
            check(store, held, pick)
    listed = (
        "SELECT key FROM shimpipe_keys UNION ALL SELECT key FROM shimpipe_facts WHERE keys IS NULL"
    )
    assert sorted(key for (key,) in ledger.sql(listed)) == sorted(held)
