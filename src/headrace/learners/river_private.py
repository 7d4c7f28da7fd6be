"""Every private part of River that the models use. Check this file when River's version moves."""

from importlib.metadata import version
from typing import Any, TypeVar, cast

from river import base
from river._river_rust.drift import AdaptiveWindowing as Detector
from river._river_rust.stats import RsGaussian as Gaussian
from river._river_rust.tree import NativeHoeffdingTreeClassifier as NativeTree
from river._river_rust.tree import NativeMondrianTreeClassifier as NativeMondrianClassifier
from river._river_rust.tree import NativeMondrianTreeRegressor as NativeMondrianRegressor
from river.forest import ARFClassifier
from river.forest.adaptive_random_forest import BaseTreeRegressor
from river.tree.nodes.branch import NumericBinaryBranch as Branch

from headrace import stored
from headrace.errors import FormatError

__all__ = [
    "Branch",
    "Detector",
    "Gaussian",
    "GrowingRegressor",
    "NativeMondrianClassifier",
    "NativeMondrianRegressor",
    "NativeTree",
]

RIVER = version("river")
_READABLE = ("0.27.",)
"""The series of River whose native bytes this one reads. docs/storage.md says how to add one."""

N = TypeVar("N")


def hoeffding_bound(span: float, delta: float, count: int) -> float:
    """Bound the error of a mean of `count` values within `span`, with confidence 1 - `delta`."""
    return float(BaseTreeRegressor._hoeffding_bound(span, delta, count))


def native_tree(forest: ARFClassifier, inputs: int, classes: int, seed: int) -> NativeTree:
    """Make the compiled tree that `forest` would, without its wrapper of dictionaries."""
    wrapper = forest._new_base_model()
    wrapper._native_random.seed(seed)
    wrapper._init_native(dict.fromkeys(range(inputs)), 0)
    tree: NativeTree = wrapper._native_model
    for _ in range(2, classes):
        tree.add_class()
    return tree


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


class GrowingRegressor(BaseTreeRegressor):
    """The tree of `ARFRegressor`, opened so that a subclass can supply the leaves.

    River asks a leaf for `best_split_suggestions` and applies its Hoeffding test. On a split
    it takes the suggestion's `children_stats` as the new leaves.
    """

    @property
    def root(self) -> Any:
        return self._root

    @root.setter
    def root(self, node: Any) -> None:
        self._root = node

    def try_to_split(self, leaf: Any, parent: Any, side: int) -> None:
        self._attempt_to_split(leaf, parent, side)

    def _new_leaf(self, initial_stats: Any = None, parent: Any = None) -> Any:
        return initial_stats

    def _enforce_size_limit(self) -> None:
        """Skip River's walk over every leaf: the forest sets the limit."""
