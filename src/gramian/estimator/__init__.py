"""What all estimators share: the scikit-learn contract, input checks and the failed-fit warning."""

from gramian.estimator.base import CertificateWarning, Estimator, certified_fit
from gramian.estimator.batches import Batches, row_wise
from gramian.estimator.inputs import (
    check_choice,
    check_features,
    check_number,
    check_targets,
    check_weights,
)
from gramian.estimator.rows import check_labelled_rows, check_rows
from gramian.estimator.scores import Classifier, Regressor

__all__ = [
    "Batches",
    "CertificateWarning",
    "Classifier",
    "Estimator",
    "Regressor",
    "certified_fit",
    "check_choice",
    "check_features",
    "check_labelled_rows",
    "check_number",
    "check_rows",
    "check_targets",
    "check_weights",
    "row_wise",
]
