"""Seeded properties of the meter."""

import json
import random
from decimal import Decimal
from itertools import accumulate, pairwise

import pytest

from shimpipe import Meter, normalized_usage
from tests.agents.metering import Metering, reported
from tests.codex_lines import codex_run, thread_id
from tests.driving import GOLDEN

SEEDS = range(25)
STREAMS = [path.read_bytes() for path in sorted(GOLDEN.glob("*/*/[0-9].jsonl"))]
MARKS = [b"\n", b"\r\n", b"{", b"}", b"[", b"]", b'"', b"\\", b"\xef\xbb\xbf", b"\xff", b"\n{\n"]
CLASSES = [
    "uncached_input",
    "cache_read",
    "cache_write",
    "cache_write_1h",
    "output",
    "reasoning",
    "web_search",
]


def chunks(data, pick):
    cuts = sorted(pick.choices(range(len(data) + 1), k=pick.choice([1, 10, 300])))
    return [data[start:end] for start, end in pairwise([0, *cuts, len(data)])]


def damaged(pick):
    data = bytearray(b"".join(pick.sample(STREAMS, 3)))
    for _ in range(pick.choice([0, 3, 40])):
        at = pick.randrange(len(data))
        data[at : at + pick.choice([0, 1, 50])] = pick.choice([*MARKS, pick.randbytes(9)])
    return bytes(data)


def is_subsequence(given, output):
    rest = iter(output)
    return all(byte in rest for byte in given)


def history(pick, turns):
    """One thread's running totals of input, output, reads, writes and reasoning."""
    steps = []
    for _ in range(turns):
        uncached, read, write, text, reasoning = (pick.randint(1, 20_000) for _ in range(5))
        steps.append((uncached + read + write, text + reasoning, read, write, reasoning))
    return list(accumulate(steps, lambda a, b: tuple(map(sum, zip(a, b, strict=True)))))


def run(total, number=0):
    more = dict(zip(("cached", "written", "reasoning"), total[2:], strict=True))
    return codex_run(*total[:2], thread=thread_id(number), **more)


@pytest.mark.parametrize("seed", range(80))
def test_any_bytes_in_any_chunking_come_out_unchanged_but_for_annotations(seed):
    pick = random.Random(seed)
    data = damaged(pick) if seed % 8 else pick.randbytes(5000)
    whole, cut = Metering(data, fresh=True), Metering(*chunks(data, pick), fresh=True)
    assert whole.passed_on(data)
    assert cut.output == whole.output


@pytest.mark.parametrize("seed", SEEDS)
def test_stamping_every_event_only_adds_bytes_and_changes_no_figure(seed):
    pick = random.Random(seed)
    data = damaged(pick)
    stamped = Metering(*chunks(data, pick), fresh=True, annotate_all=True)
    assert is_subsequence(data, stamped.output)
    assert stamped.each == Metering(data, fresh=True).each


@pytest.mark.parametrize("seed", SEEDS)
def test_a_second_pass_changes_nothing(seed):
    once = Metering(b"".join(random.Random(seed).sample(STREAMS, 3)), fresh=True).output
    assert Metering(once, fresh=True).output == once


@pytest.mark.parametrize("seed", SEEDS)
def test_increments_add_up_to_the_last_total(seed, tmp_path):
    pick = random.Random(seed)
    totals = history(pick, pick.randint(1, 12))
    cuts = sorted(pick.choices(range(len(totals)), k=3))
    tokens = normalized_usage()
    for start, end in pairwise([0, *cuts, len(totals)]):
        stream = b"".join(map(run, totals[start:end]))
        tokens += Metering(stream, fresh=True, state=tmp_path / "ledger").summary.tokens
    whole, output, read, write, reasoning = totals[-1]
    assert tokens == normalized_usage(whole, read, write, 0, output, reasoning, len(totals))


@pytest.mark.parametrize("seed", SEEDS)
def test_replays_and_reorderings_leave_the_sum_in_the_ledger_alone(seed, tmp_path):
    pick, state = random.Random(seed), tmp_path / "ledger"
    threads = [history(pick, pick.randint(1, 6)) for _ in range(3)]
    firsts = [run(totals[0], number) for number, totals in enumerate(threads)]
    runs = [run(total, number) for number, totals in enumerate(threads) for total in totals]
    runs += pick.choices(runs, k=5)
    pick.shuffle(runs)
    for stream in runs:
        Metering(stream, fresh=stream in firsts, state=state)
    truth = tuple(sum(totals[-1][index] for totals in threads) for index in (0, 1))
    assert reported("--state", state)[-2:] == truth


@pytest.mark.parametrize("seed", SEEDS)
def test_the_classes_add_up_to_the_total_and_the_rows_to_the_whole(seed):
    pick = random.Random(seed)
    stream = b"".join([*pick.sample(STREAMS, 4), *map(run, history(pick, 9))])
    speed = pick.choice(["standard", "fast", "flex"])
    with Meter(fresh=True, model="gpt-5.4", speed=speed) as meter:
        lines = meter.feed(stream).output.splitlines()
    events = [
        json.loads(line, parse_float=Decimal)
        for line in lines
        if b'"by_model"' in line and line[:1] == b"{"
    ]
    priced = [event["shimpipe"] for event in events if event["shimpipe"]["cost"]]
    assert len(priced) >= 9
    for one in priced:
        assert sum(one["cost"][f"{name}_usd"] for name in CLASSES) == one["cost"]["total_usd"]
        assert sum(row["primary"] for row in one["by_model"]) == 1
        for part in ("tokens", "cost"):
            assert {
                key: sum(row[part][key] for row in one["by_model"]) for key in one[part]
            } == one[part]
