import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from gramian import probability as pr
from gramian.probability import families


def log_density(distribution, x):
    return (distribution.logpmf if hasattr(distribution.dist, "pmf") else distribution.logpdf)(x)


@pytest.mark.parametrize(
    ("family", "parameters", "peer"),
    [
        (families.Bernoulli(), [0.3], stats.bernoulli(0.3)),
        (families.Binomial(7), [0.3], stats.binom(7, 0.3)),
        (families.Categorical(3), [[0.25, 0.5, 0.25]], stats.binom(2, 0.5)),
        (families.Poisson(), [2.5], stats.poisson(2.5)),
        (families.Exponential(), [4], stats.expon(scale=0.25)),
        (families.Normal(), [1, 2], stats.norm(1, 2)),
        (families.Gamma(), [3, 2], stats.gamma(3, scale=0.5)),
        (families.Beta(), [2, 5], stats.beta(2, 5)),
    ],
)
def test_families_in_natural_form(rng, family, parameters, peer):
    eta, x = family.natural(*parameters), peer.rvs(20_000, random_state=rng)
    T, expected = family.statistics(x), log_density(peer, x)
    assert_allclose(family.log_base(x) + T @ eta - family.log_normalizer(eta), expected, atol=1e-12)
    assert_allclose(family.logpdf(x, eta), expected, atol=1e-12)
    assert_allclose(log_density(family.distribution(eta), x[:9]), expected[:9])
    assert np.all(np.abs(family.mean_statistics(eta) - T.mean(0)) < 4 * stats.sem(T))
    assert_allclose(family.fisher_information(eta), np.cov(T.T), rtol=0.08)


def test_seven_heads_in_ten():
    posterior = pr.BetaBinomial(2, 2).update([1] * 7 + [0] * 3)
    assert posterior == pr.BetaBinomial(9, 5)
    assert_allclose([posterior.mode, posterior.predictive.pmf(1)], [2 / 3, 9 / 14])
    assert pr.BetaBinomial(1, 1).update(1).mode == 1
    with pytest.raises(ValueError, match="no single peak"):
        _ = pr.BetaBinomial(1, 1).mode


@pytest.mark.parametrize(
    ("prior", "data", "likelihood", "at"),
    [
        (pr.BetaBinomial(2, 3, trials=5), [0, 5, 2], lambda p: stats.binom(5, p), [0.3]),
        (
            pr.DirichletCategorical([1, 2, 3]),
            [2, 0, 2],
            lambda p: stats.binom(2, 0.5),
            [[0.25, 0.5, 0.25]],
        ),
        (pr.GammaPoisson(2, 3), [0, 4, 1], stats.poisson, [0.7]),
        (pr.GammaExponential(2, 3), [0.5, 4, 1], lambda r: stats.expon(scale=1 / r), [0.7]),
        (pr.NormalNormal(1, 2, 3), [0.5, -4, 1], lambda m: stats.norm(m, 3), [0.7]),
        (
            pr.NormalInverseGamma(1, 2, 3, 4),
            [0.5, -4, 1],
            lambda m, v: stats.norm(m, v**0.5),
            [1, 2],
        ),
    ],
)
def test_bayes_rule_and_the_chain_rule(prior, data, likelihood, at):
    posterior, evidence = prior.update(data), prior.log_evidence(data)
    joint = prior.distribution.logpdf(*at) + log_density(likelihood(*at), data).sum()
    assert_allclose(posterior.distribution.logpdf(*at) + evidence, joint)
    one_by_one = [log_density(prior.update(data[:i]).predictive, x) for i, x in enumerate(data)]
    assert_allclose(evidence, sum(one_by_one))
    mode = np.array(posterior.mode)
    shift = 1e-4 * (np.array([1, -1, 0]) if mode.size == 3 else 1)
    heights = [
        posterior.distribution.logpdf(*(point if len(at) == 2 else [point]))
        for point in (mode, mode + shift, mode - shift)
    ]
    assert np.argmax(heights) == 0


def test_normal_evidence_ignores_an_offset():
    data = np.array([0.5, -4, 1.5])
    for belief in (lambda m: pr.NormalNormal(m, 2, 3), lambda m: pr.NormalInverseGamma(m, 2, 3, 4)):
        assert_allclose(belief(1e10).log_evidence(data + 1e10), belief(0).log_evidence(data), 1e-6)


@pytest.mark.parametrize(
    ("generic", "closed", "data"),
    [
        (pr.PseudoCounts(families.Bernoulli(), [2], 5), pr.BetaBinomial(2, 3), [1, 1, 0]),
        (pr.PseudoCounts(families.Poisson(), [2], 3), pr.GammaPoisson(2, 3), [0, 4, 1]),
        (pr.PseudoCounts(families.Exponential(), [3], 1), pr.GammaExponential(2, 3), [0.5, 4]),
        (
            pr.PseudoCounts(families.Categorical(3), [2, 3], 6),
            pr.DirichletCategorical([1, 2, 3]),
            [2],
        ),
    ],
)
def test_quadrature_matches_closed_forms(generic, closed, data):
    assert_allclose(generic.log_evidence(data), closed.log_evidence(data), rtol=1e-9)


def test_evidence_for_the_gamma_family():
    def normalizer(x):
        """With the rate integrated out by hand."""
        n, logs, total = len(x), sum(map(mpmath.log, x)), mpmath.mpf(sum(x))
        return mpmath.quad(
            lambda a: (
                mpmath.exp(a * logs)
                * mpmath.gamma(n * a + 1)
                / (mpmath.gamma(a) ** n * total ** (n * a + 1))
            ),
            [0, 2, 10, 50, 500],
        )

    imagined, data = [1, 3], [0.5, 2, 4]
    expected = float(mpmath.log(normalizer(imagined + data) / normalizer(imagined) / 4))
    assert_allclose(pr.PseudoCounts.as_if(families.Gamma(), imagined).log_evidence(data), expected)


def test_the_beta_familys_mode_and_predictive(rng):
    data = rng.beta(3, 5, 30)
    belief = pr.PseudoCounts.as_if(families.Beta(), data)
    assert_allclose(belief.mode, stats.beta.fit(data, floc=0, fscale=1)[:2], rtol=1e-6)
    mass = integrate.fixed_quad(lambda x: np.exp(belief.predictive_logpdf(x)), 0, 1, n=12)[0]
    assert_allclose(mass, 1, rtol=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pr.BetaBinomial(0, 1), "a must be positive"),
        (lambda: pr.BetaBinomial(1, 1).update(7), "number of trials; got 7"),
        (lambda: pr.GammaPoisson(1, 1).update([1.5]), "whole numbers"),
        (lambda: pr.NormalNormal(0, 1, 1).update([np.nan]), "NaN"),
        (lambda: families.Gamma().natural(-1, 1), "natural parameters"),
        (lambda: pr.PseudoCounts.as_if(families.Gamma(), [2, 2]).log_evidence(1), "improper"),
        (lambda: pr.PseudoCounts.as_if(families.Bernoulli(), [1]).log_evidence(1), "improper"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
