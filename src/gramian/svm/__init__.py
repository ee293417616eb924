"""Support vector machines."""

from gramian.svm.classifier import SVC

__all__ = ["SVC"]
