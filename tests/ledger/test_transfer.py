import json
import random
import re

import pytest

from tests.codex_lines import codex_run, thread_id
from tests.driving import shimpipe
from tests.ledger.ledgers import add_records, as_billed, billed, entries, increments, runs

CASES = ["codex/resume", "codex/subagent", "claude/fork", "claude/subagent", "gemini/routed"]
CASES += ["opencode/subagent", "copilot/resume"]


@pytest.fixture
def export(new_file):
    """Five lines: the header, a tariff, two entries and the end."""
    source = new_file()
    source.feed(codex_run(1000, 50) + codex_run(2500, 80), fresh=True)
    return source.export()


def test_an_export_hands_baselines_pools_and_labels_to_the_next_job(new_ledger, new_file):
    first, second = new_file(), new_ledger()
    first.filter(codex_run(1000), "--fresh", "--budget", "team", "--label", "job=one")
    ran = shimpipe("ledger", "import", "--state", second.state, stdin=first.export())
    assert ran.stdout == b"imported 1 entry, 1 of them new or changed\n"
    assert increments(second.feed(codex_run(2500))) == [1500]
    assert second.pool("team") == (1000, 1)
    assert second.report("--label", "job=one")["total"]["tokens"]["input_tokens"] == 1000


def test_an_export_comes_out_of_another_ledger_byte_for_byte(ledger, new_file, home):
    source = new_file()
    add_records(home, *CASES)
    source.report()
    assert ledger.merge(source.export()).code == 0
    assert ledger.export() == source.export()


def test_imports_in_any_order_and_any_number_of_times_give_the_bill(new_ledger, new_file, home):
    """Each run was on a runner of its own, without records; each thread's records on another."""
    exports = []
    for case in CASES:
        for number, run in enumerate(runs(case)):
            runner = new_file()
            runner.feed(run["stream"], fresh=not number, model=None)
            exports.append(runner.export())
    add_records(home, *CASES)
    archive = new_file()
    rows = archive.report("--by", "thread")["rows"]
    exports += [archive.export("--thread", row["thread"]) for row in rows]

    reports = []
    for seed in range(3):
        chance, ledger = random.Random(seed), new_ledger()
        pile = exports + chance.choices(exports, k=5)
        chance.shuffle(pile)
        while pile:
            some = chance.randint(1, 8)
            assert ledger.merge(*pile[:some]).code == 0
            del pile[:some]
        assert as_billed(ledger.total()) == billed(*CASES), f"seed {seed}"
        reports.append(ledger.report("--no-records", "--by", "day,thread,model"))
    assert reports[0] == reports[1] == reports[2]
    assert b", 0 of them new or changed" in ledger.merge(*exports).stdout


@pytest.mark.parametrize("seed", range(4))
def test_runners_that_each_saw_some_totals_add_up_to_the_last(new_ledger, new_file, seed):
    chance, ledger = random.Random(seed), new_ledger()
    totals = sorted(chance.sample(range(1, 100_000), 12))
    runners = [new_file() for _ in range(4)]
    for total in totals:
        for runner in chance.sample(runners, chance.randint(1, 2)):
            runner.feed(codex_run(total), fresh=total == totals[0])
    for runner in chance.sample(runners, 4):
        ledger.merge(runner.export())
    assert ledger.used() == (totals[-1], 12)
    assert ledger.total()["complete"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_fork_and_its_parent_may_come_in_either_order(new_file, ledger, home, order):
    add_records(home, "claude/fork")
    source = new_file()
    for row in source.report("--by", "thread")["rows"][::order]:
        ledger.merge(source.export("--thread", row["thread"]))
    assert as_billed(ledger.total()) == billed("claude/fork")
    assert ledger.total()["complete"]


def test_an_import_keeps_the_price_that_the_usage_first_had(new_file, ledger, tmp_path):
    periods = [{"standard": {"input_mtok": 7, "output_mtok": 11}}]
    rates = {"source": "our contract", "checked": "2027-01-02", "periods": periods}
    table = {"version": "ours", "date": "2027-01-02", "models": {"acme/coder": rates}}
    (tmp_path / "prices.json").write_text(json.dumps(table))
    source = new_file()
    options = ("--fresh", "--model", "acme/coder", "--prices", tmp_path / "prices.json")
    assert source.filter(codex_run(2_000_000, 1_000_000), *options).code == 0
    ledger.merge(source.export())
    assert ledger.total()["cost"]["total_usd"] == 2 * 7 + 11


def test_an_export_of_several_pages_holds_each_entry_once(ledger):
    turns = (codex_run(10 * n, thread=thread_id(t)) for t in range(3) for n in range(1, 1101))
    ledger.feed(b"".join(turns), fresh=True)
    keys = [entry["key"] for entry in entries(ledger.export())]
    assert len(keys) == len(set(keys)) == 3300


def test_an_export_takes_only_the_named_threads(ledger):
    ledger.feed(b"".join(codex_run(n, thread=thread_id(n)) for n in (1, 2, 3)), fresh=True)
    chosen = [f"--thread={name}" for name in (thread_id(1), thread_id(3), f" {thread_id(3)}")]
    threads = [entry["thread"] for entry in entries(ledger.export(*chosen))]
    assert threads == [f"codex:{thread_id(1)}", f"codex:{thread_id(3)}"]


def test_the_export_of_an_empty_ledger_imports(new_ledger):
    ran = new_ledger().merge(new_ledger().export())
    assert ran.stdout == b"imported 0 entries, 0 of them new or changed\n"


def resaved(export, **style):
    values = map(json.loads, export.splitlines())
    return "".join(json.dumps(value, **style) + "\n" for value in values).encode()


HARMLESS = {
    "a BOM": lambda text: b"\xef\xbb\xbf" + text,
    "CRLF": lambda text: text.replace(b"\n", b"\r\n"),
    "blank lines": lambda text: b"\n" + text.replace(b"\n", b"\n \t\n"),
    "no last line break": bytes.rstrip,
    "spaces and sorted keys": lambda text: resaved(text, sort_keys=True),
    "two exports, each with a BOM": lambda text: (b"\xef\xbb\xbf" + text) * 2,
    "a field from a later release": lambda text: text.replace(b'"at":', b'"later":1,"at":'),
}


@pytest.mark.parametrize("form", HARMLESS)
def test_an_export_that_was_saved_again_imports(new_file, export, form):
    ledger = new_file()
    assert ledger.merge(HARMLESS[form](export)).code == 0
    assert ledger.export() == export


def changed(number, old, new):
    def change(text):
        rows = text.splitlines(keepends=True)
        rows[number - 1] = re.sub(old, new, rows[number - 1], count=1, flags=re.DOTALL)
        return b"".join(rows)

    return change


DAMAGE = {
    "line 4: .*truncated": changed(4, rb'"seen.*', b"\n"),
    "line 4: the export is cut short": changed(5, b".+", b""),
    "line 4: 2 entries were exported, and 1 are here": changed(3, b".+", b""),
    "line 1: an export has one header": changed(1, b".+", b""),
    "line 1: format 2 needs another release": changed(1, b"1", b"2"),
    "line 1: there is no export": lambda text: b"",
    "line 1: it is UTF-16": lambda text: text.decode().encode("utf-16"),
    "line 1: .*`kind`": lambda text: codex_run(1000),
    "line 2: a rate is negative": changed(2, b'_mtok":"', b'_mtok":"-'),
    "line 3: it refers to a price": changed(2, b'_mtok":"', b'_mtok":"1'),
    "line 3: its counts contradict": changed(3, rb"\[1000,0", b"[1000,1001"),
    "line 3: its counts are malformed": changed(3, rb"\[1000,0,", b"[1000,"),
    "line 4: its time is out of range": changed(4, b'"at":', b'"at":-'),
    "line 4: Expected `int`": changed(4, rb'"at":\d+', b'"at":"noon"'),
    "line 4: its key, thread or budget": changed(4, b'"thread":"[^"]+', b'"thread":"'),
    "line 4: a tally is of one turn": changed(4, b'"at":', b'"turns":-5,"at":'),
    "line 4: .*(?i:utf-8)": changed(4, b"codex", b"\xff"),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_damaged_export_imports_nothing_and_names_the_line(ledger, export, message):
    ran = ledger.merge(export, DAMAGE[message](export))
    assert ran.code == 1
    assert re.search(rf"2\.jsonl, {message}.*; nothing was imported", ran.stderr), ran.stderr
    assert ledger.used() == (0, 0)


def test_a_missing_file_is_named(new_file, tmp_path):
    ran = new_file().call("ledger", "import", tmp_path / "absent.jsonl")
    assert ran.code == 1
    assert "absent.jsonl: No such file or directory; nothing was imported" in ran.stderr
