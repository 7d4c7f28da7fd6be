"""Every private part of River that the models use. Check this file when River's version moves."""

from importlib.metadata import version
from typing import Any, TypeVar, cast

from river import base
from river._river_rust.drift import AdaptiveWindowing as Detector
from river._river_rust.stats import RsGaussian as Gaussian
from river._river_rust.tree import NativeHoeffdingTreeClassifier as NativeTree
from river._river_rust.tree import NativeMondrianTreeClassifier as NativeMondrianClassifier
from river._river_rust.tree import NativeMondrianTreeRegressor as NativeMondrianRegressor

from headrace import stored
from headrace.errors import FormatError

__all__ = [
    "Detector",
    "Gaussian",
    "NativeMondrianClassifier",
    "NativeMondrianRegressor",
    "NativeTree",
]

RIVER = version("river")
_READABLE = ("0.27.",)
"""The series of River whose native bytes this one reads. docs/storage.md says how to add one."""

N = TypeVar("N")


def dump_native(native: Any) -> stored.statistics.Native:
    return stored.statistics.Native(RIVER, native.__getstate__())


def is_multiclass(classifier: Any) -> bool:
    return bool(classifier._multiclass)


def require_readable(river: str) -> None:
    if not river.startswith(_READABLE):
        raise FormatError(
            f"a model was stored with River {river}, and cannot be read with River {RIVER}; "
            "install a version of headrace that can"
        )


def load_native(blank: N, state: stored.statistics.Native) -> N:
    """Fill a new tree, detector or Gaussian. River does not check whose bytes it is given."""
    require_readable(state.river)
    cast(Any, blank).__setstate__(state.data)
    return blank


class MulticlassClassifier(base.Classifier):
    """A River classifier that declares that it takes more than two classes."""

    @property
    def _multiclass(self) -> bool:
        return True
