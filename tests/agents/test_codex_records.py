import sys
from decimal import Decimal

import pytest

from tests.agents.clock import uuid7
from tests.agents.metering import metered, reported, reported_usd, with_records
from tests.agents.rollouts import (
    CHILD,
    PARENT,
    SIBLING,
    context,
    message,
    meta,
    record,
    rollout,
    row,
    save,
    spawned_by,
    turn,
)
from tests.codex_lines import codex_run, usage

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

each_age = pytest.mark.parametrize("named", [False, True], ids=["oldest", "with turn ids"])


def every_way(home, content, total, **more):
    """The rollout as input, behind the stream that ends at `total`, and in the report."""
    save(home, content)
    streamed = with_records(codex_run(total, thread=PARENT, **more))
    assert streamed.only.basis == "records"
    return metered(content), streamed


@each_age
@pytest.mark.parametrize(
    ("pairs", "expected"),
    [
        pytest.param([(1000, 1000), (200, 200), (500, 300)], 1500, id="a restart"),
        pytest.param([(1000, 1000), (1100, 100), (1090, 90), (1200, 100)], 1200, id="a stale row"),
        pytest.param([(1100, 1100), (1100, 1100), (1440, 340)], 1440, id="a repeat"),
        pytest.param([(1020000, 20000), (1050000, 30000)], 50000, id="inherited"),
    ],
)
def test_running_totals_add_up_to_the_requests_that_were_made(home, named, pairs, expected):
    rows = [row(*pair) for pair in pairs]
    content = rollout(meta(), *turn(*rows, name=uuid7(1) if named else None))
    fed, streamed = every_way(home, content, pairs[-1][0])
    assert fed.total == streamed.total == reported() == (expected, 0)


def test_a_total_that_is_repeated_at_the_start_of_the_next_turn_counts_once(home):
    first = turn(row(100, 100), name=uuid7(1))
    content = rollout(meta(), *first, *turn(row(100, 100), row(150, 50), name=uuid7(5)))
    fed, streamed = every_way(home, content, 150)
    assert (fed.total, streamed.total, reported()) == ((150, 0), (50, 0), (150, 0))


def test_a_record_and_a_total_of_the_same_request_are_not_added(home):
    body = (record("a", 100), row(100, 100), record("b", 100), row(200, 100))
    fed, streamed = every_way(home, rollout(meta(), *turn(*body, name=uuid7(1))), 200)
    assert fed.total == streamed.total == reported() == (200, 0)


def test_compaction_on_the_server_counts_once_though_the_total_leaves_it_out(home):
    compaction = record("b", 900)
    copy = {"type": "compacted", "payload": {"latest_token_usage_record": compaction["payload"]}}
    body = (record("a", 100), row(100, 100), compaction, copy, record("c", 50), row(150, 50))
    fed, streamed = every_way(home, rollout(meta(), *turn(*body, name=uuid7(1))), 150)
    assert fed.total == streamed.total == reported() == (1050, 0)


def family(named, keeps_times, **link):
    """A parent that ends at 100, and a child that copies its lines and ends at 150."""
    own = [meta(), *turn(row(40, 40), row(100, 60), name=uuid7(1) if named else None)]
    copy = rollout(*own, since=0 if keeps_times else 100)
    later = rollout(*turn(row(150, 50), name=uuid7(110) if named else None), since=110)
    return rollout(*own), rollout(meta(CHILD, **link), since=100) + copy + later


@each_age
@pytest.mark.parametrize("keeps_times", [False, True], ids=["new times", "old times"])
@pytest.mark.parametrize(
    "link",
    [{"forked_from_id": PARENT}, {"parent_thread_id": PARENT}, {"source": spawned_by(PARENT)}],
    ids=lambda link: next(iter(link)),
)
class TestAChildThatCopiesItsParent:
    def test_adds_only_its_own_requests_to_the_report(self, home, named, keeps_times, link):
        parent, child = family(named, keeps_times, **link)
        save(home, parent)
        save(home, child, CHILD)
        assert reported() == (150, 0)

    def test_adds_only_its_own_requests_as_input(self, named, keeps_times, link):
        assert metered(*family(named, keeps_times, **link)).total == (150, 0)


@each_age
@pytest.mark.parametrize("keeps_times", [False, True], ids=["new times", "old times"])
def test_the_stream_of_a_fork_counts_only_what_the_fork_used(home, named, keeps_times):
    parent, child = family(named, keeps_times, forked_from_id=PARENT)
    save(home, parent)
    save(home, child, CHILD)
    result = with_records(codex_run(100, thread=PARENT), codex_run(150, thread=CHILD))
    assert result.each == [(100, 0), (50, 0)]
    assert [one.thread_id for one in result.annotations] == [PARENT, CHILD]


@each_age
def test_sibling_subagents_with_requests_of_the_same_size_both_count(home, named):
    spawns = [message("collab_agent_spawn_end", new_thread_id=one) for one in (CHILD, SIBLING)]
    opening, *rest = turn(*spawns, row(100, 100), name=uuid7(1))
    files = {PARENT: rollout(meta(), opening) + rollout(*rest, since=110)}
    for number, thread in enumerate((CHILD, SIBLING)):
        work = turn(row(70, 70), name=uuid7(101, number) if named else None)
        files[thread] = rollout(meta(thread, source=spawned_by(PARENT)), *work, since=100)
    for thread, content in files.items():
        save(home, content, thread)
    streamed = with_records(codex_run(100, thread=PARENT))
    assert metered(*files.values()).total == streamed.total == reported() == (240, 0)
    assert streamed.only.main_tokens.input_tokens == 100


PLAIN = ("sessions/2027/01/02", ".jsonl")
COMPRESSED = ("sessions/2027/01/02", ".jsonl.zst")
ARCHIVED = ("archived_sessions", ".jsonl")


@each_age
@pytest.mark.parametrize("places", [[COMPRESSED], [ARCHIVED], [PLAIN, COMPRESSED, ARCHIVED]])
def test_a_rollout_counts_once_wherever_it_is_kept(home, named, places):
    content = rollout(meta(), *turn(row(40, 40), row(80, 40), name=uuid7(1) if named else None))
    for folder, ending in places:
        save(home, zstd.compress(content) if "zst" in ending else content, PARENT, folder, ending)
    assert with_records(codex_run(80, thread=PARENT)).total == reported() == (80, 0)
    assert metered(*[content] * len(places)).total == (80, 0)


def test_the_plain_twin_wins_over_a_compressed_one(home):
    save(home, b"still being compressed", ending=".jsonl.zst")
    save(home, rollout(meta(), *turn(row(80, 80))))
    assert with_records(codex_run(80, thread=PARENT)).total == reported() == (80, 0)


def test_a_reverted_thread_goes_on_in_a_further_file(home):
    kept, undone = turn(row(100, 100), name=uuid7(1)), turn(row(130, 30), name=uuid7(5))
    save(home, rollout(meta(), *kept, *undone))
    further = rollout(meta(), *turn(row(150, 50), name=uuid7(51)), since=50)
    save(home, further, f"{PARENT}_{uuid7(50)}")
    assert with_records(codex_run(150, thread=PARENT)).total == (50, 0)
    assert reported() == (180, 0)


def test_the_model_is_found_at_the_end_of_a_34_kb_line(home):
    started, _, *rest = turn(row(100, 100), name=uuid7(1))
    content = rollout(meta(), started, context("gpt-5.5", instructions="x" * 34_000), *rest)
    for result in every_way(home, content, 100):
        assert [one.model for one in result.summary.by_model] == ["gpt-5.5"]
    assert reported("--model", "gpt-5.5") == (100, 0)


def test_many_small_requests_are_priced_at_the_short_context_rates(home):
    parts = [(93504, 1115, 87530 + 6 * (number == 0), 5761) for number in range(10)]
    totals = [map(sum, zip(*parts[: number + 1], strict=True)) for number in range(10)]
    rows = [row(usage(*total), usage(*part)) for total, part in zip(totals, parts, strict=True)]
    content = rollout(meta(), *turn(*rows, model="gpt-5.6-terra"))
    fed, streamed = every_way(home, content, 935040, output=11150, cached=875306, written=57610)
    assert fed.usd == streamed.usd == reported_usd() == Decimal("0.4571342")
    assert streamed.only.cost.at_most_usd == streamed.usd


def test_one_long_request_is_priced_wholly_at_the_long_context_rates(home):
    counts = usage(278476, 630, cached=7936)
    content = rollout(meta(), *turn(row(counts, counts), model="gpt-5.5"))
    fed, streamed = every_way(home, content, 278476, output=630, cached=7936)
    assert fed.usd == streamed.usd == reported_usd() == Decimal("2.741686")


@pytest.mark.parametrize(("prompt", "usd"), [(272_000, "1.36"), (272_001, "2.72001")])
def test_the_long_context_rate_begins_strictly_above_the_threshold(home, prompt, usd):
    content = rollout(meta(), *turn(row(prompt, prompt), model="gpt-5.5"))
    fed, streamed = every_way(home, content, prompt)
    assert fed.usd == streamed.usd == reported_usd() == Decimal(usd)
