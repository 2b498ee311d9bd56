import json

import pytest
from jsonschema import Draft202012Validator

from tests import schema
from tests.codex_lines import codex_run, opening
from tests.driving import GOLDEN, shimpipe

PUBLISHED = json.loads(schema.PATH.read_text())


def faults(value, kind):
    validator = Draft202012Validator({"$ref": f"#/$defs/{kind}", "$defs": PUBLISHED["$defs"]})
    return [error.message for error in validator.iter_errors(value)]


def test_the_published_schema_is_that_of_the_wire_types():
    Draft202012Validator.check_schema(PUBLISHED)
    assert schema.generated() == PUBLISHED, "run python -m tests.schema"


@pytest.mark.parametrize(
    "path", sorted(GOLDEN.glob("*/*/expected.txt")), ids=lambda p: p.parent.name
)
def test_golden_annotations_are_valid(path):
    lines = [line for line in path.read_text().splitlines() if '{"schema":' in line]
    assert lines
    for line in lines:
        assert faults(json.loads(line[line.index("{") :]), "Annotation") == []


def test_stamps_our_own_lines_and_the_summary_are_valid(tmp_path):
    options = ["--fresh", "--model=gpt-5.4", "--annotate=all", "--max-tokens=1", "--label=a=b"]
    ran = shimpipe(*options, "--summary", tmp_path / "s", stdin=codex_run(700) + opening())
    started, _, _, breach, *_, unfinished = map(json.loads, ran.stdout.splitlines())
    assert faults(started["shimpipe"], "Stamp") == []
    assert faults(breach, "BudgetEvent") == []
    assert faults(unfinished, "UsageEvent") == []
    assert faults(json.loads((tmp_path / "s").read_text()), "Summary") == []


def test_the_schema_refuses_a_missing_count_and_money_as_text():
    assert faults({"input_tokens": 1}, "TokenUsage")
    use = {"limit": "usd", "max": 1, "used": 0.5, "left": 0.5}
    assert (faults(use, "LimitUse"), len(faults(use | {"max": "1"}, "LimitUse"))) == ([], 1)
