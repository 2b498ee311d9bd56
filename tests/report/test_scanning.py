import csv
import os
import shutil
import sys

import pytest

from shimpipe.report import progress
from tests.budgets.acme import turn
from tests.budgets.pseudo_terminal import Terminal
from tests.codex_lines import lines
from tests.driving import GOLDEN, shimpipe
from tests.report.transcripts import install, request, transcript

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

FILLER = lines({"type": "summary", "summary": "x" * 4000})


@pytest.fixture
def total(report, monkeypatch):
    """Tokens and dollars at the pinned prices, to hold against a bill."""
    monkeypatch.delenv("SHIMPIPE_PRICES")

    def figures(*options):
        found = report(*options)["total"]
        tokens = found["tokens"]["input_tokens"] + found["tokens"]["output_tokens"]
        return tokens, found["cost"]["total_usd"]

    return figures


def added(*bills):
    return tuple(map(sum, zip(*bills, strict=True)))


def rollout(home):
    (path,) = home.glob(".codex/sessions/*/*/*/*.jsonl")
    return path


def compress(path):
    packed = path.with_name(path.name + ".zst")
    packed.write_bytes(zstd.compress(path.read_bytes()))
    return packed


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def test_the_records_of_five_clis_add_up_to_their_bills_on_every_scan(home, total):
    clis = ("codex", "claude", "gemini", "opencode", "copilot")
    bill = added(*(install(f"{cli}/resume", home) for cli in clis))
    assert [total(), total(), total("--no-records"), total("--no-state")] == [bill] * 4


def test_a_rescan_reads_only_new_bytes(home, requests):
    path = transcript(home, FILLER, request(name="msg_old"), FILLER)
    assert requests() == 1
    # Read again, the old bytes would now hold a request that the ledger lacks.
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(b"msg_old", b"msg_odd"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert requests() == 1
    append(path, request())
    assert requests() == 2


def test_a_line_that_is_half_written_counts_when_it_is_whole(home, report, requests):
    second = request()
    path = transcript(home, request(), second[:-30])
    assert (requests(), report()["total"]["complete"]) == (1, True)
    append(path, second[-30:])
    assert requests() == 2


def test_a_line_that_stays_half_written_becomes_unknown(home, report, requests, monkeypatch):
    transcript(home, request(), request()[:-30])
    assert report()["total"]["complete"]
    monkeypatch.setattr("shimpipe.records.source.ABANDONED_NS", -(10**18))
    assert [report()["total"]["unknown_increments"] for _ in range(2)] == [1, 1]
    assert requests() == 1


def test_a_utf_16_record_is_listed_and_no_row_of_csv_claims_to_be_complete(home, report, call):
    transcript(home, request())
    path = transcript(home, request())
    path.write_text(path.read_text(), "utf-16")
    (problem,) = report()["unreadable_files"]
    assert (problem["path"], "UTF-16" in problem["reason"]) == (str(path), True)
    table = csv.DictReader(call("report", "--format", "csv").stdout.decode().splitlines())
    assert [row["complete"] for row in table] == ["false"]


@pytest.mark.parametrize("size", [1, 2, 3], ids=["shorter", "same size", "longer"])
@pytest.mark.parametrize("in_place", [True, False])
def test_a_replaced_file_is_read_from_its_start(home, requests, size, in_place):
    path = transcript(home, request(), request())
    os.utime(path, (1e9, 1e9))
    assert requests() == 2
    draft = path if in_place else path.with_suffix(".draft")
    draft.write_bytes(b"".join(request() for _ in range(size)))
    draft.replace(path)
    assert requests() == 2 + size


def test_a_rollout_counts_once_as_it_is_archived_compressed_and_deleted(home, total):
    bill = install("codex/resume", home)
    totals, path = [total()], rollout(home)
    (archive := home / ".codex/archived_sessions").mkdir()
    path = path.rename(archive / path.name)
    totals += [total(), total("--no-state")]
    packed = compress(path)
    totals += [total(), total("--no-state")]
    path.unlink()
    totals += [total(), total("--no-state")]
    packed.unlink()
    assert [*totals, total()] == [bill] * 8


def test_what_a_rollout_gained_before_it_was_compressed_is_read(home, total):
    bill, path = install("codex/resume", home), rollout(home)
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    assert (0, 0) < total() < bill
    path.write_bytes(whole)
    compress(path)
    path.unlink()
    assert total() == bill


def test_history_survives_the_clis_deleting_their_records(home, total):
    bill = added(install("claude/subagent", home), install("opencode/subagent", home))
    total()
    shutil.rmtree(home / ".claude")
    shutil.rmtree(home / ".local/share")
    assert total() == bill


@pytest.mark.parametrize(
    ("variable", "cli"), [("CODEX_HOME", "codex"), ("CLAUDE_CONFIG_DIR", "claude")]
)
def test_several_homes_are_read_and_a_copy_counts_once(tmp_path, monkeypatch, total, variable, cli):
    cases = {"work": "fresh", "own": "resume", "backup": "resume"}
    bills = [install(f"{cli}/{case}", tmp_path / name) for name, case in cases.items()]
    monkeypatch.setenv(variable, ",".join(str(tmp_path / name / f".{cli}") for name in cases))
    assert total() == added(*bills[:2])


def test_both_of_claudes_default_homes_are_read(home, requests):
    transcript(home, request())
    transcript(home, request(), folder=".config/claude")
    assert requests() == 2


@pytest.mark.parametrize("piped_first", [True, False])
def test_a_run_that_was_piped_elsewhere_and_recorded_counts_once(home, meter, total, piped_first):
    def pipe():
        meter(
            (GOLDEN / "codex/subagent/1.jsonl").read_bytes(), "--fresh", "--no-records", model=None
        )

    if piped_first:
        pipe()
    bill = install("codex/subagent", home)
    assert total() == bill
    pipe()
    assert total() == bill


@pytest.mark.parametrize("piped", [False, True])
def test_a_fork_is_settled_when_its_parent_is_read_later(home, meter, report, piped):
    case = "claude/slow-subagent+fork@2.1.280"
    tokens, _ = install(case, home)
    for stream in sorted((GOLDEN / case).glob("?.jsonl")) if piped else ():
        meter(stream.read_bytes(), "--no-records", model=None)
    parents = [*home.glob(".claude/projects/*/4d293e26*")]
    for path in parents:
        path.rename(home / path.name)
    assert not report()["total"]["complete"]
    for path in parents:
        (home / path.name).rename(path)
    report("--since", "2090-01-01")
    total = report()["total"]
    assert total["tokens"]["input_tokens"] + total["tokens"]["output_tokens"] == tokens
    assert total["complete"]


def test_each_source_can_be_left_out(home, meter, requests):
    meter(turn(1000, 1000))
    transcript(home, request())
    assert [requests("--no-records"), requests("--no-state"), requests()] == [10, 1, 11]


def test_without_state_nothing_is_written(home, requests):
    transcript(home, request())
    before = sorted(home.rglob("*"))
    assert (requests("--no-state"), sorted(home.rglob("*"))) == (1, before)


def test_with_no_records_anywhere_it_says_where_it_looked(home, call, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(home / "elsewhere"))
    ran = call("report")
    assert (ran.code, ran.stdout) == (0, b"")
    places = ("elsewhere/sessions", ".claude/projects", ".gemini/tmp", ".local/share/opencode")
    for place in (*places, ".copilot/session-state", ".local/state/shimpipe/ledger.db"):
        assert str(home / place) in ran.stderr
    assert call("report", "--format", "json").json["rows"] == []


def test_filters_that_match_nothing_say_so(home, call):
    transcript(home, request())
    assert call("report", "--model", "other").stderr == (
        "shimpipe: no usage matches these dates and filters\n"
    )


def test_a_broken_default_ledger_leaves_a_report_of_the_records_that_says_so(home, call, report):
    transcript(home, request())
    (ledger := home / ".local/state/shimpipe/ledger.db").parent.mkdir(parents=True)
    ledger.write_text("not a database" * 99)
    total = report()["total"]
    assert (total["tokens"]["output_tokens"], total["complete"]) == (100, False)
    named = call("report", "--state", ledger)
    assert (named.code, named.stdout) == (1, b"")


def test_a_long_scan_shows_progress_on_a_terminal_and_nowhere_else(home, stage):
    transcript(home, request(), FILLER * (progress.LONG_SCAN_BYTES // len(FILLER) + 1))
    assert shimpipe("report", "--no-state").stderr == ""
    with Terminal("shimpipe report --format csv > report.csv") as terminal:
        assert terminal.wait() == 0
        assert "MB of records" in terminal.raw
        assert terminal.raw.rindex("\x1b[?25h") > terminal.raw.rindex("\x1b[?25l")  # the cursor
    assert (stage.folder / "report.csv").read_text().startswith("day,")
    with Terminal("shimpipe report") as terminal:
        assert (terminal.wait(), "MB of records" in terminal.raw) == (0, False)
