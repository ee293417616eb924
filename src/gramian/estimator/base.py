"""The shell around every solver."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import wraps
from inspect import isfunction
from typing import Any, TypeVar, cast

from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from gramian.core import progress
from gramian.core.blas import serial_blas
from gramian.core.certificate import Certificate
from gramian.estimator.batches import row_wise

ROW_WISE = (
    *("predict", "predict_proba", "predict_log_proba", "decision_function"),
    *("transform", "score_samples"),
)
Fit = TypeVar("Fit", bound=Callable[..., Any])


class CertificateWarning(ConvergenceWarning):
    """A fit ended with a certificate that is not `ok`."""


class Estimator(BaseEstimator, ABC):
    """A scikit-learn estimator whose fit comes with evidence."""

    certificate_: Certificate
    _larger_than_memory = "Give it a sample of the rows."  # the way out, where it cannot take parts

    def __init_subclass__(cls, **kwargs: Any) -> None:
        for name in ROW_WISE:
            if isfunction(method := vars(cls).get(name)):
                setattr(cls, name, row_wise(method))
        super().__init_subclass__(**kwargs)

    @abstractmethod
    def verify(self, X: Any, y: Any = None, sample_weight: Any = None) -> Certificate:
        """A certificate computed afresh, in float64, from the public attributes and the data."""

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "certificate_")

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():  # much quicker than the call that words the error
            check_is_fitted(self)


def certified_fit(fit: Fit) -> Fit:
    """Wrap a method that sets `certificate_`: show progress, and warn if the fit is not `ok`.

    A fit that raises or is interrupted leaves the estimator as it was.
    """

    @wraps(fit)
    def wrapper(self: Estimator, *args: Any, **kwargs: Any) -> Any:
        name, before = type(self).__name__, vars(self).copy()
        try:
            with serial_blas(), progress.showing(name):
                result = fit(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise
        if not self.certificate_.ok:
            warnings.warn(f"{name} is {self.certificate_}", CertificateWarning, stacklevel=2)
        return result

    return cast(Fit, wrapper)
