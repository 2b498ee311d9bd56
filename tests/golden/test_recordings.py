import pytest

from tests.driving import GOLDEN
from tests.golden import cases
from tests.golden.additions import take_apart
from tests.golden.bills import WRONG, billed, judge_all, reported, whole_bill

each_case = pytest.mark.parametrize("name", cases.names())
each_way = pytest.mark.parametrize("blind", [False, True], ids=["records", "blind"])


def test_every_cli_has_recordings_and_each_has_its_dot_folders():
    names = cases.names()
    clis = {name.partition("/")[0] for name in names}
    assert clis >= {"claude", "codex", "copilot", "gemini", "opencode"}
    assert [name for name in names if not any((GOLDEN / name).glob("home/.*/*"))] == []


@each_case
def test_the_annotations_are_the_accepted_ones(name):
    accepted = (GOLDEN / name / cases.EXPECTED).read_text("utf-8").splitlines()
    assert cases.annotation_lines(name) == accepted, "if meant, run: python -m tests.golden"


@each_case
@each_way
def test_everything_else_comes_out_byte_for_byte(name, blind):
    metered = cases.replay(name, blind).metered
    assert [take_apart(one.output)[0] for one in metered] == [one.stream for one in metered]


@each_case
def test_with_records_every_run_equals_its_bill(name):
    verdicts = judge_all(cases.replay(name, False).metered, blind=False)
    assert [one.detail for one in verdicts if one.grade == WRONG] == []


@each_case
def test_without_records_every_run_equals_its_bill_or_says_that_it_may_not(name):
    verdicts = judge_all(cases.replay(name, True).metered, blind=True)
    assert [one.detail for one in verdicts if one.grade == WRONG] == []


@each_case
def test_a_report_of_the_records_alone_equals_the_bill_less_geminis_routing(name):
    bill = whole_bill(cases.runs_of(name))
    recorded = [row for row in bill if not (row["side_request"] and "gemini" in row["model"])]
    assert reported(cases.replay(name, False).report_before) == billed(recorded)


@each_case
@each_way
def test_a_report_after_piping_equals_the_bill(name, blind):
    bill = whole_bill(cases.runs_of(name))
    assert reported(cases.replay(name, blind).report_after) == billed(bill)
