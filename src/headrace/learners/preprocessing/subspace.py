"""Subspace iteration: the top eigenvectors of a stream's covariance, without forming it.

Products are spelled out, since BLAS rounds differently from one processor to the next.
"""

from itertools import chain
from math import sqrt

import numpy as np
from numpy.typing import NDArray

from headrace import stored

Array = NDArray[np.float64]

_OVERSAMPLING = 6  # Oversampling: extra directions, in which a new component can grow.
_MEMORY = 10_000
_MIN_EXPLAINED = 0.995  # Axes stay put while they explain this share of what the best would.
_MAX_ITERATIONS = 3
_EPSILON = 1e-6
_SHORTEST = 1e-3  # Less than this is left of a direction that lay in retired columns.


class Subspace:
    """A low-rank covariance, updated by subspace iteration a block of rows at a time.

    Models see `axes`, which change only when they explain too little. They are then multiplied
    by the covariance, so an axis never flips its sign or jumps to another's place.
    """

    def __init__(self, wanted: int) -> None:
        self._wanted = wanted
        self.axes: Array = np.zeros((0, 0))
        self._basis: Array = np.zeros((0, 0))
        self._moments: Array = np.zeros((0, 0))  # The covariance within the basis.
        self._total = 0.0
        self.count = 0

    def update(self, rows: Array) -> None:
        """Learn centred rows, which may have more columns than earlier ones."""
        self.count += len(rows)
        share = len(rows) / min(self.count, _MEMORY)
        rows = rows * sqrt(share / len(rows))
        self._widen(rows.shape[1])
        old, moments = self._basis, self._moments * (1 - share)
        self._total = self._total * (1 - share) + float((rows * rows).sum())

        def times_covariance(vectors: Array) -> Array:
            return _times_low_rank(vectors, old, moments) + _combine(dots(vectors, rows), rows)

        for _ in range(2):
            self._basis = self._iterated(self._basis, times_covariance(self._basis))
        self._moments = dots(times_covariance(self._basis), self._basis)
        for _ in range(_MAX_ITERATIONS):
            if self._axes_are_good():
                break
            self.axes = self._iterated(
                self.axes, _times_low_rank(self.axes, self._basis, self._moments)
            )

    def narrow(self, stays: NDArray[np.bool_]) -> None:
        """Keep only the marked columns, and the covariance among them."""
        old, moments, width = self._basis[:, stays], self._moments, int(stays.sum())
        self.axes = _independent(self.axes[:, stays], min(self._wanted, width))
        self._basis = _independent(old, min(self._wanted + _OVERSAMPLING, width))
        within = dots(self._basis, old)
        self._moments = dots(dots(within, moments), within)
        untracked = max(self._total - float(moments.trace()), 0.0) * width / (len(stays) or 1)
        self._total = float(self._moments.trace()) + untracked * (width > len(self._basis))

    def explained(self) -> list[float]:
        """Give each axis's share of all variance."""
        return [max(part, 0.0) / (self._total or 1.0) for part in self._variances().tolist()]

    def dump(self) -> stored.steps.Subspace:
        axes, basis, moments = map(pack, (self.axes, self._basis, self._moments))
        return stored.steps.Subspace(axes, basis, moments, self._total, self.count)

    def load(self, state: stored.steps.Subspace) -> None:
        self.axes, self._basis = unpack(state.axes), unpack(state.basis)
        self._moments = unpack(state.moments)
        self._total, self.count = state.total, state.count

    def _variances(self) -> Array:
        inside = dots(self.axes, self._basis)
        return np.asarray((dots(inside, self._moments) * inside).sum(axis=1))

    def _axes_are_good(self) -> bool:
        best = np.sort(self._moments.diagonal())[::-1][: len(self.axes)]
        return bool((self._variances().cumsum() >= _MIN_EXPLAINED * best.cumsum()).all())

    def _iterated(self, vectors: Array, images: Array) -> Array:
        # Epsilon keeps a direction that has no variance yet.
        return _orthonormal(images + _EPSILON * (self._total + _EPSILON) * vectors)

    def _widen(self, width: int) -> None:
        known = self._basis.shape[1]
        if width > known:
            self.axes = _extended(self.axes, min(self._wanted, width), width)
            self._basis = _extended(self._basis, min(self._wanted + _OVERSAMPLING, width), width)
            self._moments = np.pad(self._moments, (0, len(self._basis) - len(self._moments)))


def dots(left: Array, right: Array) -> Array:
    """Give the dot product of every row of `left` with every row of `right`."""
    return np.array([(right * row).sum(axis=1) for row in left]).reshape(len(left), len(right))


def pack(array: Array) -> stored.statistics.Array:
    return stored.statistics.Array(list(array.shape), array.astype("<f8").tobytes())


def unpack(packed: stored.statistics.Array) -> Array:
    return np.frombuffer(packed.data, "<f8").reshape(packed.shape).copy()


def _combine(amounts: Array, rows: Array) -> Array:
    return np.array([(rows * amount[:, None]).sum(axis=0) for amount in amounts])


def _times_low_rank(vectors: Array, basis: Array, moments: Array) -> Array:
    return _combine(dots(dots(vectors, basis), moments), basis)


def _orthonormal(vectors: Array) -> Array:
    for index, vector in enumerate(vectors):
        vector /= sqrt((vector * vector).sum())
        rest = vectors[index + 1 :]
        rest -= (rest * vector).sum(axis=1)[:, None] * vector
    return vectors


def _independent(vectors: Array, count: int) -> Array:
    """Gram-Schmidt: make `count` directions from these vectors, and then from unit vectors."""
    width = vectors.shape[1]
    found = np.zeros((0, width))
    for vector in chain(vectors, (np.eye(1, width, column)[0] for column in range(width))):
        if len(found) == count:
            break
        rest = vector - (found * (found * vector).sum(axis=1)[:, None]).sum(axis=0)
        if (length := sqrt((rest * rest).sum())) > _SHORTEST:
            found = np.vstack([found, rest / length])
    return found


def _extended(vectors: Array, count: int, width: int) -> Array:
    """Make room for new columns, and give each spare direction its own share of them."""
    old_count, old_width = vectors.shape
    vectors = np.pad(vectors, ((0, count - old_count), (0, width - old_width)))
    for offset in range(count - old_count):
        vectors[old_count + offset, old_width + offset :: count - old_count] = 1.0
    # A direction at exact right angles to a new column could never turn towards it.
    vectors[:, old_width:] += _EPSILON
    return _orthonormal(vectors)
