"""The first problems of the audit. `python -m tests.audit` runs thousands."""

import pytest

from tests.audit.trial import JUDGES, RIGHT, WRONG, outcome

SEEDS = range(12)


@pytest.mark.parametrize("name", JUDGES)
def test_no_wrong_answer_is_certified(name):
    found = [outcome(name, seed) for seed in SEEDS]
    assert WRONG not in found
    assert found.count(RIGHT) > len(SEEDS) / 2


# A summary is refused outright once the coefficients are spoilt, so that judge is never asked.
@pytest.mark.parametrize("name", [name for name in JUDGES if name != "LinearRegression.summary"])
def test_each_judge_notices_a_spoilt_answer(name):
    assert any(outcome(name, seed, spoil=0.01) == WRONG for seed in SEEDS)


@pytest.mark.parametrize(
    ("name", "seed"),
    [
        pytest.param("minimize_among_others", 300048, id="two flat directions among many"),
        pytest.param("PCA", 400057, id="a faint remainder beside large columns"),
    ],
)
def test_rare_problems(name, seed):
    assert outcome(name, seed) == RIGHT
