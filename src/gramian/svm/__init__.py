"""Support vector machines.

The estimators (`classifier`, `regressor`, `tuned`, on `base`) pose a `task`. `training` turns it
into a `machine`, through the `dual` programme and its `solver`, or through `gramian.piecewise`
where the kernel's features are written out.
"""

from gramian.svm.classifier import SVC
from gramian.svm.regressor import SVR
from gramian.svm.tuned import SVCCV

__all__ = ["SVC", "SVCCV", "SVR"]
