"""What all estimators share: the scikit-learn contract, input checks and the failed-fit warning."""

from gramian.estimator.base import CertificateWarning, Estimator, certified_fit
from gramian.estimator.inputs import (
    check_choice,
    check_features,
    check_labels,
    check_number,
    check_targets,
    check_weights,
)

__all__ = [
    "CertificateWarning",
    "Estimator",
    "certified_fit",
    "check_choice",
    "check_features",
    "check_labels",
    "check_number",
    "check_targets",
    "check_weights",
]
