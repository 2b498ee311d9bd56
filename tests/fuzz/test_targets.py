"""Keeps the fuzzer in step with the product between its runs. It needs no atheris."""

from random import Random

import pytest

from tests.fuzz.mutation import mutated
from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("target", TARGETS)
def test_a_fuzz_target_holds_for_a_few_damaged_inputs(target):
    check, make_seeds = TARGETS[target]
    seeds, random = list(make_seeds()), Random(0)
    assert seeds
    for seed in random.choices(seeds, k=10):
        check(mutated(seed, random, seeds))
