"""One generated problem, fitted and judged.

A module in `judges` has `JUDGES`, which maps an estimator's name to a function of a random
generator. That makes a problem, fits it, and returns the model and a call that gives its error by a
reference that shares no code with gramian, as a multiple of the most that counts as right.
It returns None if the fit raised an error that the problem calls for.
"""

import pkgutil
import warnings
import zlib
from importlib import import_module

import numpy as np

from gramian import CertificateWarning
from tests.audit import judges

JUDGES = {
    name: judge
    for module in pkgutil.iter_modules(judges.__path__)
    for name, judge in import_module(f"{judges.__name__}.{module.name}").JUDGES.items()
}
OUTCOMES = RIGHT, WRONG, WARNED, REFUSED = "ok and right", "ok and wrong", "not ok", "refused"
# Where a model keeps its answer: the first of these that it has.
ANSWERS = (
    *("coef_", "dual_coef_", "components_", "eigenvectors_", "means_", "cluster_centers_"),
    *("probabilities_", "alpha_", "answer"),
)


def _spoil(model, share):
    """Move the answer by `share` of itself, in place, and leave its certificate as it was."""
    answer = next(a for name in ANSWERS if isinstance(a := getattr(model, name, None), np.ndarray))
    answer.flags.writeable = True
    are_shares = answer.ndim == 2 and np.allclose(answer.sum(1), 1)
    answer *= 1 - share * np.resize([1, 0.2, 0.6], answer.shape)
    if are_shares:
        answer /= answer.sum(1, keepdims=True)


def outcome(name, seed, spoil=0.0):
    rng = np.random.default_rng([zlib.crc32(name.encode()), seed])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CertificateWarning)
        if (trial := JUDGES[name](rng)) is None:
            return REFUSED
    model, error = trial
    if not model.certificate_.ok:
        return WARNED
    try:
        if spoil:
            _spoil(model, spoil)
        return RIGHT if error() <= 1 else WRONG
    except ValueError:
        if spoil:  # gramian saw it first
            return REFUSED
        raise
