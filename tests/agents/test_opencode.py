import sqlite3
from contextlib import closing
from decimal import Decimal

import pytest

from tests.agents.clock import milliseconds
from tests.agents.metering import metered, reported, with_records
from tests.agents.recordings import Recording
from tests.codex_lines import lines

RESUME = Recording("opencode/resume")


def step(tokens, cost=0, name="prt_1", reason="stop"):
    event = {"timestamp": milliseconds(0), "sessionID": "ses_1"}
    part = {"id": name, "reason": reason, "type": "step-finish", "tokens": tokens, "cost": cost}
    return lines({"type": "step_start", **event}, {"type": "step_finish", **event, "part": part})


@pytest.mark.parametrize(("total", "output"), [(16690, 1944), (18050, 3304), (None, 3304)])
def test_the_total_tells_whether_output_holds_the_reasoning(total, output):
    tokens = {"input": 14746, "output": 1944, "reasoning": 1360, "total": total}
    counted = metered(step(tokens)).only.tokens
    assert (counted.output_tokens, counted.reasoning_output_tokens) == (output, 1360)


def test_a_cost_of_zero_is_unpriced_and_not_free():
    annotation = metered(step({"input": 100, "output": 10})).only
    assert (annotation.cost, annotation.cost_source) == (None, "unknown_model")


def test_its_own_cost_stands_in_where_nothing_names_the_model():
    result = metered(step({"input": 100, "output": 10}, cost=0.25))
    assert (result.usd, result.only.cost_source) == (Decimal("0.25"), "provider_reported")


def test_the_steps_from_one_prompt_to_its_answer_are_one_turn():
    tokens = {"input": 100, "output": 10}
    reasons = ("tool-calls", "tool-calls", "stop", "stop")
    steps = [step(tokens, name=f"prt_{n}", reason=reason) for n, reason in enumerate(reasons)]
    assert [one.tokens.turns for one in metered(*steps).annotations] == [1, 0, 0, 1]


def test_reading_the_database_leaves_its_folder_as_it_was(home):
    (path,) = RESUME.install(home)
    before = {one: one.read_bytes() for one in path.parent.iterdir()}
    assert with_records(*RESUME.streams).total == reported() == RESUME.bill()
    assert {one: one.read_bytes() for one in path.parent.iterdir()} == before


def test_a_database_is_read_while_opencode_writes_to_it(home):
    (path,) = RESUME.install(home)
    with closing(sqlite3.connect(path, isolation_level=None)) as writer:
        writer.execute("PRAGMA journal_mode = wal")
        writer.execute("UPDATE message SET data = json_set(data, '$.modelID', 'gpt-5.5')")
        writer.execute("BEGIN IMMEDIATE")
        writer.execute("DELETE FROM part")
        result = with_records(*RESUME.streams)
        assert result.total == reported() == RESUME.bill()
    assert [row.model for row in result.summary.by_model] == ["gpt-5.5"]


def test_a_step_that_is_stopped_in_its_tool_leaves_a_lower_bound_even_with_records(home):
    (path,) = RESUME.install(home)
    with closing(sqlite3.connect(path)) as writer, writer:
        last = "SELECT max(id) FROM part WHERE data LIKE '%step-finish%'"
        writer.execute(f"DELETE FROM part WHERE id = ({last})")
    *earlier, stopped = RESUME.streams
    result = with_records(*earlier, b"".join(stopped.splitlines(keepends=True)[:-1]))
    lost, (used, made) = RESUME.runs[-1]["bill"][-1], RESUME.bill()
    assert result.total == ("at least", used - lost["input_tokens"], made - lost["output_tokens"])
    assert "request_unfinished" in result.annotations[-1].notes


@pytest.mark.parametrize("data", ['"tokens":{"input":-1,"output":1}}', '"tok', '"tokens":null}'])
def test_a_step_that_cannot_be_read_makes_the_report_a_lower_bound(home, data):
    (path,) = RESUME.install(home)
    with closing(sqlite3.connect(path)) as writer, writer:
        last = "SELECT max(id) FROM part WHERE data LIKE '%step-finish%'"
        writer.execute(
            f"UPDATE part SET data = ? WHERE id = ({last})", ['{"type":"step-finish",' + data]
        )
    assert reported()[0] == "at least"
    assert with_records(*RESUME.streams).total[-2:] == RESUME.bill()
