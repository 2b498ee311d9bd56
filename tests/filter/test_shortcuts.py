"""Sequels and frames give what settling and annotating each turn in full gives."""

import json
from decimal import Decimal
from fractions import Fraction
from itertools import count
from random import Random

import pytest

from shimpipe import Meter, Rates, normalized_usage, session
from shimpipe.accounting import sequels
from shimpipe.accounting.settlement import Settings
from shimpipe.accounting.valuation import valuer_for
from shimpipe.budget import Budget
from shimpipe.facts import SLOT
from shimpipe.frames import CostSpeller, Frames
from shimpipe.pricing.cost import Tariff
from shimpipe.pricing.table import pinned_table
from tests.codex_lines import lines, thread_id, usage
from tests.ledger.ledgers import Ledger

MIDNIGHT = 1_798_934_400 * 10**6
MODELS = ("gpt-6.2-sol", "gpt-5.4", "gpt-5", "unheard-of", None)
FIELDS = Rates.__struct_fields__
ODDITIES = ("fall", "repeat", "failure", "thread", "long", "no write", "clamp", "agent", "killed")


def turns(pick, number):
    """Mostly one turn after the other, with now and then something that ends a series."""
    total, events = [0] * 5, [{"type": "thread.started", "thread_id": thread_id(0)}]
    ends, rarity = [], pick.choice([3, 15, 400])
    for _ in range(number):
        oddity = pick.choice(ODDITIES) if not pick.randrange(rarity) else None
        read, write, reasoning = (pick.randint(1, 9000) for _ in range(3))
        step = [read + write + pick.randrange(9), reasoning + 5, read, write, reasoning]
        step[0] += 300_000 * (oddity == "long")
        step[3] *= {"no write": 0, "clamp": 99}.get(oddity, 1)
        total = step if oddity == "fall" else [*map(sum, zip(total, step, strict=True))]
        if oddity == "thread":
            events.append({"type": "thread.started", "thread_id": thread_id(pick.randrange(3))})
        events += [{"type": "turn.started"}] * (1 + (oddity == "killed"))
        if oddity == "agent":
            events.append({"type": "item.completed", "item": {"type": "collab_tool_call"}})
        ends.append({"type": "turn.completed", "usage": usage(*total)})
        odd_ends = {"failure": {"type": "turn.failed"}, "repeat": pick.choice(ends)}
        events.append(odd_ends.get(oddity, ends[-1]))
    return lines(*events).splitlines(keepends=True)


def outcome(seed, state, monkeypatch):
    """Of two overlapping inputs in one ledger, as the filter would meter them."""
    pick, results = Random(seed), []
    stream = turns(pick, pick.choice([12, 60, 600]))
    clock = count(MIDNIGHT - pick.choice([SLOT // 2, 10]))
    monkeypatch.setattr(session, "now", clock.__next__)
    start, end = sorted(pick.sample(range(1, len(stream)), 2))
    for part in ([stream[0], *stream[start:end]], stream):
        labels, pools = (("run", str(len(results))),), pick.choice([(), ("team",)])
        run = session.Session(
            Settings(pick.choice(MODELS), None, pick.choice([None, True]), pools, labels),
            valuer_for(pinned_table()),
            state=state,
            use_records=False,
            warn=pytest.fail,
            budget=pick.choice([None, None, Budget({"tokens": Decimal(90_000)})]),
            stamp_all=not pick.randrange(4),
        )
        output = b"".join([*run.meter.feed(b"".join(part)), *run.meter.finish()])
        run.close()
        events = [json.loads(line, parse_float=Decimal) for line in output.splitlines()]
        results += [events, run.meter.summary()]
    ledger = Ledger(state)
    return results, ledger.export(), ledger.contents()["shimpipe_totals"]


@pytest.mark.parametrize("seed", range(60))
def test_the_output_and_the_ledger_are_those_without_shortcuts(seed, tmp_path, monkeypatch):
    with_shortcuts = outcome(seed, str(tmp_path / "with"), monkeypatch)
    monkeypatch.setattr(sequels, "_is_bare", lambda report, thread: False)
    monkeypatch.setattr(Frames, "learn", lambda *_: None)
    assert with_shortcuts == outcome(seed, str(tmp_path / "without"), monkeypatch)


def test_a_long_run_of_turns_takes_few_pages_and_adds_up(tmp_path):
    ledger = Ledger(str(tmp_path / "ledger"))
    ends = [{"type": "turn.completed", "usage": usage(1000 * n, 10 * n)} for n in range(1, 1001)]
    stream = lines({"type": "thread.started", "thread_id": thread_id(1)}, *ends)
    ran = ledger.filter(stream, "--fresh")
    assert {one["cost"]["total_usd"] for one in ran.annotations} == {Decimal("0.0021")}
    assert ledger.used() == (1_000_000, 1000)
    assert 3 <= len(ledger.sql("SELECT key FROM shimpipe_facts WHERE steps IS NOT NULL")) <= 6
    with Meter(fresh=True, model="gpt-6.2-sol") as meter:
        assert meter.feed(stream).output == ran.stdout


@pytest.mark.parametrize("seed", range(40))
def test_a_spelled_cost_is_exact_to_the_last_digit(seed):
    pick = Random(seed)

    def rates(places):
        return Rates(
            *(Decimal(pick.randrange(10 ** (places // 2 + 3))).scaleb(-places) for _ in range(7))
        )

    each = [rates(places) for places in [pick.choice([0, 3, 12])] * 3]
    speller = CostSpeller(Tariff("table", *each))
    for _ in range(50):
        counts = [pick.randrange(10 ** pick.randint(0, 10)) for _ in range(7)]
        tokens, searches = normalized_usage(*counts[:6]), counts[6] % 1000
        used = [*(Fraction(n, 10**6) for n in tokens.classes()), Fraction(searches, 1000)]
        charges = [
            [n * Fraction(getattr(one, name)) for n, name in zip(used, FIELDS, strict=True)]
            for one in each
        ]
        saved = used[1] * Fraction(each[0].input_mtok) - charges[0][1]
        spelled = json.loads(speller.spell(tokens, searches), parse_float=Fraction)
        assert [*spelled.values()] == [*charges[0], *map(sum, charges), saved]
