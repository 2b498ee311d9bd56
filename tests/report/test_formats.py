import csv
import io
import re
import subprocess
from decimal import Decimal

import pytest
from rich.cells import cell_len

from tests.budgets.acme import turn
from tests.budgets.pseudo_terminal import Terminal
from tests.driving import COMMAND
from tests.report.transcripts import request, transcript

THREAD = "861714cd-1739-4c15-86e5-1c3ddca55030"
ESCAPES = "\x1b[2J\x1b]0;title\x07\x9b1m\r\n::error::x\u202e[bold red]y[/]"


@pytest.fixture
def every_class(meter, home):
    """1,000 uncached, 20,000 read, 300 + 40 written, 500 + 60 output: $0.0894."""
    usage = {
        "cache_read_input_tokens": 20_000,
        "cache_creation_input_tokens": 340,
        "cache_creation": {"ephemeral_5m_input_tokens": 300, "ephemeral_1h_input_tokens": 40},
        "output_tokens": 560,
        "output_tokens_details": {"thinking_tokens": 60},
    }
    transcript(home, request(**usage))


def cells(table, first):
    (line,) = [line for line in table.splitlines() if line.startswith(first)]
    return line.split()


def test_json_has_the_annotations_field_names(meter, report):
    (annotation,) = meter(turn(cached=400, reasoning=30)).annotations
    found = report()
    for figures in (found["total"], *found["rows"]):
        assert (figures["tokens"], figures["cost"]) == (annotation["tokens"], annotation["cost"])
    assert found["total"]["cost"]["total_usd"] == Decimal("0.0164")


def test_csv_has_exact_figures_and_only_rows(every_class, call):
    ran = call("report", "--tz", "UTC", "--format", "csv")
    (row,) = csv.DictReader(io.StringIO(ran.stdout.decode()))
    expected = {
        "day": "2026-06-10",
        "input_tokens": "21340",
        "uncached_input_tokens": "1000",
        "cache_write_1h_input_tokens": "40",
        "reasoning_output_tokens": "60",
        "total_usd": "0.0894",
        "complete": "true",
    }
    assert {name: row[name] for name in expected} == expected
    assert "acme-1" in ran.stderr


@pytest.mark.parametrize("start", ["=", "+", "-", "@", " =", "\t=", "\r=", "\n=", "::"])
def test_text_in_csv_cannot_become_a_formula(meter, text, start):
    value = f'{start}SUM(1,2)",=3'
    meter(turn(), "--label", f"key={value}")
    header, row = csv.reader(io.StringIO(text("--by", "label:key", "--format", "csv")))
    assert len(row) == len(header)
    assert row[0][0] in "'\\"
    assert row[0].endswith('SUM(1,2)",=3')


def test_markdown_is_a_table_with_a_total(every_class, text):
    assert text("--format", "markdown").splitlines() == [
        "| Day | Uncached | Cache read | Cache write | 1h write | Output | Reasoning "
        "| Estimated API value |",
        "| --- | --: | --: | --: | --: | --: | --: | --: |",
        "| 2026-06-10 | 1,000 | 20,000 | 300 | 40 | 500 | 60 | $0.0894 |",
        "| Total | 1,000 | 20,000 | 300 | 40 | 500 | 60 | $0.0894 |",
        "",
        "- Price table: acme-1",
    ]


def test_names_cannot_inject_markdown(home, text):
    name = "a|b <img src=x> [c](//example.com) `d` *e* @me\n# big"
    transcript(home, request(model=name, project=name))
    printed = text("--by", "model,project,label:<b>|", "--format", "markdown")
    unescaped = re.sub(r"\\.", "", printed)
    assert not re.search(r"[<>\[\]`*@#]", unescaped)
    assert [line.count("|") for line in unescaped.splitlines() if "|" in line] == [11] * 4


@pytest.mark.parametrize("style", ["table", "csv", "markdown"])
def test_names_cannot_drive_a_terminal_or_a_ci_runner(home, meter, call, style):
    transcript(home, request(model=ESCAPES, project="::error::" + ":" * 200))
    meter(turn(), "--label", f"key={ESCAPES}")
    ran = call("report", "--by", "project,label:key,model", "--format", style)
    printed = (ran.stdout.decode() + ran.stderr).split("\n")
    assert all(line.isprintable() and not line.lstrip().startswith("::") for line in printed)
    assert "bold red" in ran.stdout.decode()


def test_json_keeps_names_as_they_are(home, rows):
    transcript(home, request(model=ESCAPES))
    assert rows("model") == [(ESCAPES, 1)]


def test_a_narrow_table_rounds_four_classes_and_a_wide_one_has_all_six(
    every_class, text, monkeypatch
):
    narrow = text()
    assert cells(narrow, "Total") == ["Total", "1.0k", "20.0k", "340", "560", "$0.0894"]
    assert re.search(r"Estimated\n.*API value\n", narrow)
    monkeypatch.setenv("COLUMNS", "160")
    assert " ".join(cells(text(), "Total")) == "Total 1,000 20,000 300 40 500 60 1 $0.0894"


@pytest.mark.parametrize("columns", [80, 100, 160])
@pytest.mark.parametrize(
    "by", ["day", "thread", "project", "day,model", "week,provider,project,model,thread"]
)
def test_the_table_fits_and_cuts_no_name(home, text, monkeypatch, columns, by):
    monkeypatch.setenv("COLUMNS", str(columns))
    large = {"input_tokens": 987_654_321, "cache_read_input_tokens": 9_876_543_210}
    transcript(home, request(**large), thread=THREAD)
    transcript(home, request(model="unpriced-" * 12, project="/家/" + "長い名前" * 30))
    table = text("--by", by, "--reprice")
    assert max(map(cell_len, table.splitlines())) <= columns
    assert ("█" in table, "…" in table) == (True, False)
    assert (THREAD in table, "2026-06-10" in table) == ("thread" in by, "day" in by)


def test_each_row_has_a_bar_in_proportion_to_its_value(home, text):
    days = {"01": 4, "02": 2, "03": 1}
    moments = [f"2026-06-{day}T12:00:00Z" for day, times in days.items() for _ in range(times)]
    transcript(home, *map(request, moments))
    table = text()
    full, half, quarter = (cells(table, f"2026-06-{day}")[-1].count("█") for day in days)
    assert (half, quarter) == (full // 2, full // 4)
    assert quarter > 0


def test_a_small_value_is_not_rounded_to_nothing(home, text):
    transcript(
        home,
        request("2026-06-01T12:00:00Z", input_tokens=1, output_tokens=0),
        request("2026-06-02T12:00:00Z", input_tokens=0, output_tokens=123_456),
    )
    table = text()
    assert cells(table, "2026-06-01")[-2:] == ["<$0.01", "▏"]
    assert cells(table, "Total")[-1] == "$12.35"


@pytest.mark.parametrize(
    ("variables", "bar", "coloured"),
    [({}, "█", True), ({"NO_COLOR": "1"}, "█", False), ({"PYTHONIOENCODING": "ascii"}, "#", True)],
)
def test_on_a_terminal_the_table_takes_its_width_and_its_abilities(
    every_class, stage, monkeypatch, variables, bar, coloured
):
    monkeypatch.delenv("COLUMNS")
    with Terminal("shimpipe report", 160, **variables) as terminal:
        assert terminal.wait() == 0
        assert bar in terminal.wait_for("2026-06-10")
        assert "Reasoning" in terminal.raw
        assert ("\x1b[36m" in terminal.raw) == coloured


@pytest.mark.parametrize("style", ["table", "json"])
def test_a_reader_that_leaves_is_no_failure(every_class, style):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "report", "--format", style], **pipes) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait(60)) == (b"", 0)
