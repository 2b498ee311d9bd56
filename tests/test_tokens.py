import random
from decimal import Decimal

import pytest

from shimpipe import ModelUsage, TokenUsage, TokenWeights, merge_model_usage, normalized_usage

TURN = TokenUsage(1000, 600, 300, 100, 50, 20, 1)


@pytest.mark.parametrize(
    "counts",
    [
        {"input_tokens": 10, "cache_read_input_tokens": 6, "cache_write_input_tokens": 5},
        {"input_tokens": 10, "cache_write_input_tokens": 4, "cache_write_1h_input_tokens": 5},
        {"output_tokens": 4, "reasoning_output_tokens": 5},
        *({name: -1} for name in TokenUsage.__struct_fields__[:-1]),
    ],
)
def test_parts_must_fit_their_wholes(counts):
    with pytest.raises(ValueError):
        TokenUsage(**counts)


def test_uncached_input_is_derived():
    assert TURN.uncached_input_tokens == 100
    assert TokenUsage(2000, 1200, 600, 200, 100, 40, 2) == (TURN + TURN)
    assert TokenUsage.from_dict(TURN.to_dict() | {"uncached_input_tokens": 7}) == TURN


def test_from_dict_does_not_take_another_spelling_for_no_usage():
    with pytest.raises(ValueError, match="cached_input_tokens"):
        TokenUsage.from_dict({"input_tokens": 100, "cached_input_tokens": 60})


def test_from_dict_refuses_what_is_no_count():
    with pytest.raises(ValueError, match="input_tokens"):
        TokenUsage.from_dict({"input_tokens": "many"})


def test_weights_apply_to_six_disjoint_classes():
    weights = TokenWeights(1, Decimal("0.1"), Decimal("1.25"), 2, 5, 7)
    assert TURN.weighted_total(weights) == 100 + 60 + 250 + 200 + 150 + 140
    assert TURN.weighted_total(TokenWeights()) == 1050


def test_normalizing_keeps_the_wholes_and_clamps_the_parts():
    assert normalized_usage(10, 8, 5, 4, 3, 9) == TokenUsage(10, 8, 2, 2, 3, 3)
    pick = random.Random(1)
    for _ in range(500):
        counts = [pick.randint(-5, 20) for _ in range(7)]
        tokens = normalized_usage(*counts)
        assert sum(tokens.classes()) == max(counts[0], 0) + max(counts[4], 0)
        assert min(tokens.classes()) >= 0


def test_rows_of_one_model_and_speed_add_up_and_the_first_primary_stays():
    first = [ModelUsage("a", tokens=TURN), ModelUsage("b", primary=True, tokens=TURN)]
    second = [ModelUsage("a", primary=True, tokens=TURN), ModelUsage("a", "fast", tokens=TURN)]
    assert merge_model_usage(first, second) == [
        ModelUsage("a", tokens=TURN + TURN),
        ModelUsage("b", primary=True, tokens=TURN),
        ModelUsage("a", "fast", tokens=TURN),
    ]
