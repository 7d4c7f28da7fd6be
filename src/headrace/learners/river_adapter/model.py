"""A River estimator under the `Model` protocol.

Its state is a checkpoint, and the calls made since. Checkpoints fall at fixed counts of calls, so
whether it can be saved never depends on when a snapshot is taken, and `dump` cannot fail.
"""

import re
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from river import base

from headrace import stored
from headrace.errors import ConfigError, FormatError
from headrace.learners import river_private
from headrace.learners.model import Features, RawPrediction, Task
from headrace.learners.river_adapter import pickling, repeatability
from headrace.learners.river_adapter.building import build, last_step, steps
from headrace.learners.river_adapter.translation import (
    EstimatorError,
    Labels,
    learn_row,
    predict_row,
    to_row,
)
from headrace.learners.river_adapter.trust import how_to_allow

MAX_STATE_BYTES = 256_000_000
_CALLS_A_CHECKPOINT = 2_000
_MAX_CALL_BYTES = 8_000_000
_BYTES_A_FIELD = 50
_LAST_REPEATABILITY_CHECK = 256
_LONGEST_REASON = 300


class RiverModel:
    def __init__(self, name: str, task: Task, parameters: Mapping[str, Any], seed: int) -> None:
        self.fault: str | None = None
        """Why it has been set aside. It then abstains, and holds no state."""
        self.alerted = False
        self.positive: str | None = None
        self._estimator = build(name, task, parameters, seed)
        self._steps = [type(step).__name__ for step in steps(self._estimator)]
        self.scores_anomalies = task == "unsupervised" and not isinstance(
            last_step(self._estimator), base.Clusterer
        )
        self._column_order: dict[str, int] = {}
        self._labels: Labels = {}
        self._learned = 0
        self._saved, self._river = b"", river_private.RIVER
        self._calls: list[stored.models.RiverCall] = []
        self._call_bytes = 0
        self._copy: Any = None
        with self._isolating_errors():
            self._checkpoint()
            pickling.dumps(self._estimator, _require_seed)

    def order_columns(self, names: Sequence[str]) -> None:
        self._column_order = {name: place for place, name in enumerate(names)}

    def predict(self, x: Features) -> RawPrediction:
        """River's `predict_one` may change a model, so a reader gets a copy's answer."""
        if self.fault or not self._learned:
            return None
        with suppress(Exception):
            if self._copy is None:
                self._copy = self._new_copy()
            return self._apply(self._copy, stored.models.RiverCall(_stored(x), False, None))
        self._copy = None
        return None

    def answer(self, x: Features) -> RawPrediction:
        """Predict for a journalled event, on the estimator itself, as a River loop does."""
        if self.fault or not self._learned:
            return None
        with self._isolating_errors(x):
            return self._call(x, None, learns=False)
        return None

    def learn(self, x: Features, y: Any) -> None:
        if self.fault:
            return
        with self._isolating_errors(x):
            self._call(x, y, learns=True)
            self._learned += 1
            if self._learned <= _LAST_REPEATABILITY_CHECK and self._learned.bit_count() == 1:
                self._checkpoint()
                self._check_repeatable(x, y)

    def retire(self, names: Set[str]) -> None:
        """River has no way to drop a column."""

    def drop_events(self) -> None:
        """The calls hold whole events. What the estimator made of them stays."""
        if self._calls:
            with self._isolating_errors():
                self._checkpoint()

    def set_aside(self, reason: str) -> None:
        # An address in a message would differ from one process to the next.
        self.fault = re.sub(r"0x[0-9a-f]{6,}", "0x", " ".join(reason.split()))[:_LONGEST_REASON]
        self._estimator = self._copy = None
        self._saved, self._calls, self._call_bytes = b"", [], 0

    def describe(self) -> dict[str, Any]:
        return {"estimator": " | ".join(self._steps), "river": self._river, "set_aside": self.fault}

    def dump(self) -> stored.models.River:
        return stored.models.River(
            stored.statistics.Native(self._river, self._saved),
            list(self._calls),
            list(self._column_order),
            dict(self._labels),
            self._learned,
            self.fault,
            self.alerted,
        )

    def load(self, state: stored.models.River) -> None:
        self._river, self._saved = state.checkpoint.river, state.checkpoint.data
        self._calls = list(state.calls)
        self._call_bytes = sum(_size(call.features) for call in self._calls)
        self.order_columns(state.columns)
        self._labels, self._learned = dict(state.labels), state.learned
        self.fault, self.alerted = state.fault, state.alerted
        self._estimator = self._copy = None
        if self.fault:
            return
        river_private.require_readable(self._river)
        try:
            self._estimator = self._replayed(pickling.loads(self._saved))
        except Exception as error:
            if isinstance(error, pickling.RefusedError) and error.module:
                raise ConfigError(f"in a stored model, {_explained(error)}") from None
            raise FormatError(f"a stored River model cannot be loaded: {error!r}") from None

    @contextmanager
    def _isolating_errors(self, x: Features | None = None) -> Iterator[None]:
        try:
            yield
        except EstimatorError as error:
            self.set_aside(str(error))
        except (MemoryError, KeyboardInterrupt):
            raise  # These come from the machine, so recovery would not meet them again.
        except BaseException as error:  # A panic in River's Rust is no `Exception`.
            self.set_aside(f"raised {type(error).__name__}: {_without_values(str(error), x)}")

    def _call(self, x: Features, y: Any, learns: bool) -> RawPrediction:
        self._copy = None
        call = stored.models.RiverCall(_stored(x), learns, y)
        prediction = self._apply(self._estimator, call)
        self._calls.append(call)
        self._call_bytes += _size(call.features)
        if len(self._calls) >= _CALLS_A_CHECKPOINT or self._call_bytes >= _MAX_CALL_BYTES:
            self._checkpoint()
        return prediction

    def _apply(self, estimator: Any, call: stored.models.RiverCall) -> RawPrediction:
        x = call.features
        row = to_row(estimator, Features(x.numbers, x.categories, x.texts), self._column_order)
        repeatability.draw_centres(estimator, last_step(estimator), row)
        if not call.learns:
            return predict_row(estimator, row, self._labels)
        learn_row(estimator, row, call.label, self._labels, self.positive)
        return None

    def _replayed(self, estimator: Any) -> Any:
        for call in self._calls:
            self._apply(estimator, call)
        return estimator

    def _new_copy(self) -> Any:
        try:
            return pickling.reload(pickling.dumps(self._estimator))
        except Exception:  # It is not set aside for that before its next checkpoint.
            return self._replayed(pickling.reload(self._saved))

    def _checkpoint(self) -> None:
        """Continue with the loaded copy, so that a recovered model has had the same history."""
        try:
            saved = pickling.dumps(self._estimator, partial(repeatability.sort_sets, replaced={}))
            if len(saved) > MAX_STATE_BYTES:
                raise EstimatorError(f"has grown past {MAX_STATE_BYTES / 1e6:g} MB")
            self._estimator = pickling.reload(saved)
        except (EstimatorError, MemoryError):
            raise
        except Exception as error:
            raise EstimatorError(f"cannot be saved: {_explained(error)}") from None
        self._saved, self._river = saved, river_private.RIVER
        self._calls, self._call_bytes = [], 0

    def _check_repeatable(self, x: Features, y: Any) -> None:
        """Two copies that learn one example must agree, unless they draw on something outside."""
        predictions = []
        for _ in range(2):
            copy = pickling.reload(self._saved)
            self._apply(copy, stored.models.RiverCall(_stored(x), True, y))
            predictions.append(self._apply(copy, stored.models.RiverCall(_stored(x), False, None)))
        if predictions[0] != predictions[1]:
            raise EstimatorError("is not repeatable: two copies of it gave different answers")


def _without_values(message: str, x: Features | None) -> str:
    """A reason is shown for good, so it must not quote an event that may be forgotten."""
    for name, value in (x.texts | x.categories).items() if x else ():
        message = message.replace(repr(value), f"<{name}>")
    return message


def _require_seed(part: Any) -> None:
    if key := repeatability.missing_seed(part):
        raise EstimatorError(f"is not repeatable: its {type(part).__name__} has no {key}")


def _stored(x: Features) -> stored.statistics.Features:
    return stored.statistics.Features(dict(x.numbers), dict(x.categories), dict(x.texts))


def _size(x: stored.statistics.Features) -> int:
    strings = (*x.numbers, *x.categories, *x.texts, *x.categories.values(), *x.texts.values())
    return sum(map(len, strings)) + _BYTES_A_FIELD * len(strings)


def _explained(error: Exception) -> str:
    if isinstance(error, pickling.RefusedError):
        return f"{error}; {how_to_allow(error.module)}" if error.module else str(error)
    # The rest of a RecursionError's message says where the stack happened to end.
    return "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
