"""The stored form of a forest: its names, and its packed arrays as little-endian bytes.

Compiled code checks no index, so whatever it will use as one is checked here.
"""

from typing import Any

import numpy as np
from msgspec import ValidationError
from numpy.typing import NDArray

from headrace import stored
from headrace.learners.fast_forest import layout
from headrace.learners.fast_forest.arrays import PackedForest, pack
from headrace.learners.fast_forest.layout import CODE, CODES, NUMBER, OUTCOME, FlatForest

_TYPES = {name: np.dtype(type) for name, type in stored.trees.FAST_FOREST_ARRAYS.items()}
_KEYS = {name: name for name in PackedForest._fields} | {"linear": "lines"}

State = stored.models.FastForest
"""Estimators that 0.2 pickled look for it under this name."""


def to_bytes(packed: PackedForest) -> dict[str, bytes]:
    return {key: _as(getattr(packed, name), _TYPES[key]).tobytes() for name, key in _KEYS.items()}


def from_bytes(state: stored.models.FastForest, empty: FlatForest) -> PackedForest:
    """Read arrays, and check that they fit an empty forest, made for the state's names."""
    try:
        flat = [np.frombuffer(state.arrays[key], _TYPES[key]) for key in _KEYS.values()]
        types = [array.dtype for array in pack(empty)]
        packed = _shaped(PackedForest._make(map(_as, flat, types)), empty)
    except (KeyError, ValueError) as error:
        raise ValidationError(f"not the state of this fast-forest: {error}") from None
    checks = {
        "columns": _columns_are_valid(packed, state),
        "trees": _trees_are_valid(packed, empty),
        "targets": _targets_are_valid(packed, state),
        "lines": _within(packed.terms, len(empty.linear)) and _within(packed.codes, CODES),
    }
    for part, is_valid in checks.items():
        if not is_valid:
            raise ValidationError(f"not the state of this fast-forest: its {part} are unsound")
    return packed


def _as(array: NDArray[Any], type: np.dtype[Any]) -> NDArray[Any]:
    """Convert records by their fields' names, where NumPy would go by their order."""
    if array.dtype == type or not type.names:
        return np.asarray(array, type)
    converted = np.empty(array.shape, type)
    for name in {*type.names, *(array.dtype.names or ())}:
        converted[name] = array[name]
    return converted


def _shaped(flat: PackedForest, empty: FlatForest) -> PackedForest:
    inputs, outputs = empty.settings["inputs"][0], empty.settings["outputs"][0]
    (learned,) = flat.head["learned"]
    if not 0 <= learned < 2**53:
        raise ValueError(f"it cannot have learned {learned} events")
    events = min(learned, len(empty.window))
    return flat._replace(
        inputs=flat.inputs.reshape(inputs),
        members=flat.members.reshape(empty.members.shape),
        trees=flat.trees.reshape(empty.trees.shape),
        estimates=flat.estimates.reshape(len(flat.nodes), 2, outputs),
        window=flat.window.reshape(events, 1 + inputs),
        links=flat.links.reshape(np.count_nonzero(flat.trees["size"]), events),
        values=flat.values.reshape(len(flat.codes)),
        linear=flat.linear.reshape(len(flat.terms), 2, 1 + outputs),
    )


def _columns_are_valid(packed: PackedForest, state: stored.models.FastForest) -> bool:
    kinds = packed.inputs["kind"]
    codes = sorted(code for _, known in state.categories for code in known.values())
    return (
        np.count_nonzero(kinds == NUMBER) == len(set(state.numbers)) == len(state.numbers)
        and np.count_nonzero(kinds == CODE) == len(dict(state.categories)) == len(state.categories)
        and np.array_equal(np.flatnonzero(kinds == CODE) + 1, np.flatnonzero(kinds == OUTCOME))
        and codes == list(range(min(len(codes), layout.NAMED_CODES)))
    )


def _trees_are_valid(packed: PackedForest, empty: FlatForest) -> bool:
    sizes, voters = packed.trees["size"], packed.members["voter"]
    if not (
        _within(sizes, empty.nodes.shape[1] + 1)
        and sizes.sum() == len(packed.nodes)
        and np.array_equal(voters // 2, np.arange(len(voters)))
        and np.all((sizes[voters] > 0) == (len(packed.window) > 0))
    ):
        return False
    for nodes in np.split(packed.nodes, sizes.cumsum()[:-1]):
        (branches,) = nodes["left"].nonzero()
        lefts = nodes["left"][branches]
        if not (
            np.array_equal(np.sort(lefts), np.arange(1, len(nodes), 2))
            and (len(nodes) % 2 or not len(nodes))
            and np.all(lefts > branches)
            and _within(nodes["input"][branches], len(packed.inputs))
        ):
            return False
    return bool(np.isfinite(packed.estimates).all())


def _targets_are_valid(packed: PackedForest, state: stored.models.FastForest) -> bool:
    targets = packed.window[:, 0]
    if state.classes is None:
        return bool(np.isfinite(targets).all())
    return len(set(state.classes)) == len(state.classes) and _within(targets, len(state.classes))


def _within(indices: NDArray[Any], limit: int) -> bool:
    return bool(np.all((indices >= 0) & (indices < limit)))
