import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from gramian.probability import Table

TEST = [[0.99, 0.01], [0.01, 0.99]]


def fair(**outcomes):
    return Table.from_weights(1, **outcomes)


def test_a_diagnostic_test_twice():
    patient = Table([0.001, 0.999], ill=[True, False])
    joint = patient.extend("first", "+-", TEST, "ill").extend("second", "+-", TEST, "ill")
    assert_allclose(joint.probability(first="+"), 0.01098)
    assert_allclose(joint.given(first="+").probability(ill=True), 11 / 122)
    assert_allclose(joint.given(first="+", second="+").probability(ill=True), 0.9075)
    assert joint.independent("first", "second", given="ill")
    assert not joint.independent("first", "second")


def test_uncorrelated_yet_dependent():
    joint = fair(x=[-1, 0, 1]).derive("y", lambda x: x**2)
    assert_allclose(joint.covariance(), np.diag([2 / 3, 2 / 9]), atol=1e-16)
    assert not joint.independent("x", "y")


def test_a_common_effect_makes_its_causes_dependent():
    joint = fair(a=[0, 1], b=[0, 1]).derive("c", lambda a, b: a ^ b)
    assert joint.independent("a", "b")
    assert not joint.independent("a", "b", given="c")
    assert not joint.independent(["a", "b"], "c")


def test_dependence_among_rare_outcomes_is_seen():
    assert not Table.from_weights([[1, 1e-20], [1e-20, 1e-20]], a="xy", b="xy").independent(
        "a", "b"
    )


def test_events_and_moments_of_dice():
    dice = fair(a=range(1, 7)) * fair(b=range(1, 7))
    assert_allclose(dice.probability(lambda a, b: a == 6 or b == 6), 11 / 36)
    assert_allclose(dice.given(lambda b, a: a - b == 4).marginal("a").probabilities[4:], 0.5)
    assert_allclose(dice.expectation(lambda a, b: a * b), 12.25)
    total = dice.derive("total", lambda a, b: a + b)
    assert_allclose(total.covariance("total"), 35 / 6)
    assert_allclose(total.correlation("a", "total")[0, 1], 0.5**0.5)


def test_ten_fair_flips():
    flips = fair(f0=[0, 1])
    for i in range(1, 10):
        flips *= fair(**{f"f{i}": [0, 1]})
    heads = sum(np.indices(flips.probabilities.shape))
    assert flips.probabilities[heads == 5].sum() == 0.24609375
    assert_allclose(stats.binom(10, 0.5).pmf(5), 0.24609375)


def test_axes_follow_names(rng):
    p, c = rng.dirichlet(np.ones(24)).reshape(2, 3, 4), rng.dirichlet(np.ones(5), (4, 2))
    table = Table(p, a=range(2), b=range(3), c=range(4)).extend("d", range(5), c, ["c", "a"])
    assert_allclose(table.marginal("d", "b").probabilities, np.einsum("abc,cad->db", p, c))
    assert table.independent("d", "b", given=["a", "c"])


def test_samples_give_back_the_table(rng):
    table = Table([[0.1, 0.2], [0.3, 0.4]], sky=["clear", "rain"], late=[False, True])
    found = Table.from_samples(**table.sample(40_000, rng))
    assert found.outcomes == table.outcomes
    assert_allclose(found.probabilities, table.probabilities, atol=0.01)
    assert repr(table).splitlines()[:2] == ["sky    late   probability", "clear  False  0.1"]


def test_a_joint_density_on_a_grid():
    grid = np.linspace(-9, 9, 73)
    joint = Table.from_density(lambda x, y: np.exp(-(x * x - x * y + y * y) / 1.5), x=grid, y=grid)
    assert_allclose(joint.covariance(), [[1, 0.5], [0.5, 1]])
    assert_allclose(joint.given(y=1).expectation("x"), 0.5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Table([0.5, 0.6], a="xy"), "sum to 1, not to 1.1"),
        (lambda: Table([1.5, -0.5], a="xy"), "negative"),
        (lambda: Table([0.5, 0.5], a="xyz"), r"shape \(3,\)"),
        (lambda: Table([0.5, 0.5], a="xx"), "all different"),
        (lambda: Table([1, 0], a="xy").given(a="y"), "probability 0"),
        (lambda: fair(a="xy").given(a="z"), "not an outcome"),
        (lambda: fair(a="xy").probability(lambda b: b), "No variable is named 'b'"),
        (lambda: fair(a="12").expectation("a"), "not numbers"),
        (lambda: fair(a="xy").extend("b", "xy", [[0.9, 0.2], [0.1, 0.8]], "a"), "last axis"),
        (lambda: fair(a=range(1000), b=range(1000), c=range(1000)), "limit"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("dtype", [np.int8, np.int64])
def test_whole_numbers_with_gaps_are_counted(dtype):
    table = Table.from_samples(a=np.repeat([127, -128, 5], [100, 200, 100]).astype(dtype))
    assert table.outcomes == {"a": (-128, 5, 127)}
    assert_allclose(table.probabilities, [0.5, 0.25, 0.25])
