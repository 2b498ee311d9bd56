"""The judge of the recordings must itself be able to say no."""

import json
from decimal import Decimal

import pytest

from tests.golden.bills import COUNTS, EXACT, FLAGGED, WRONG, Metered, judge

STREAM = b'{"type":"result"}\n'
TOKENS = dict(zip(COUNTS, (100, 60, 10, 20), strict=True))


def metered(marks=(), usd=0.5, complete=True, stream=STREAM, **changes):
    tokens = TOKENS | changes
    note = {
        "increment_known": True,
        "complete": complete,
        "tokens": tokens,
        "cost": usd and {"total_usd": usd, "at_most_usd": usd},
        "by_model": [{"tokens": tokens}],
    }
    run = {"command": "claude -p", "bill": [TOKENS | {"usd": Decimal("0.5")}]}
    output = b'{"type":"result","shimpipe":%b}\n' % json.dumps(note).encode()
    return Metered(run | dict.fromkeys(marks, True), stream, output)


def test_the_bills_own_figures_are_exact():
    assert judge(metered()).grade == EXACT


@pytest.mark.parametrize(
    "change",
    [
        *({name: TOKENS[name] - 1} for name in COUNTS),
        {"usd": 0.500000001},
        {"usd": None},
        {"complete": False},
        {"stream": b'{"type": "result"}\n'},
    ],
    ids=str,
)
@pytest.mark.parametrize("blind", [False, True])
def test_the_smallest_difference_is_wrong(change, blind):
    assert judge(metered(**change), blind).grade == WRONG


def test_only_a_blind_run_that_hides_usage_may_be_a_lower_bound():
    lower = metered(["hidden"], complete=False, output_tokens=19)
    assert (judge(lower, blind=True).grade, judge(lower).grade) == (FLAGGED, WRONG)


@pytest.mark.parametrize("change", [{"output_tokens": 21}, {"usd": 0.6}], ids=str)
def test_a_lower_bound_above_the_bill_is_wrong(change):
    assert judge(metered(["hidden"], complete=False, **change), blind=True).grade == WRONG
