"""The first problems of the audit. `python -m tests.audit` runs thousands."""

import pytest

from tests.audit.trial import JUDGES, RIGHT, WRONG, outcome

SEEDS = range(12)


@pytest.mark.parametrize("name", JUDGES)
def test_no_wrong_answer_is_certified(name):
    found = [outcome(name, seed) for seed in SEEDS]
    assert WRONG not in found
    assert found.count(RIGHT) > len(SEEDS) / 2
