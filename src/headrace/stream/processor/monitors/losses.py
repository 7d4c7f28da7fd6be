"""Feeding each scored prediction's loss to the drift and baseline monitors."""

from collections.abc import Sequence
from operator import eq
from typing import Any

from msgspec import Struct, field

from headrace.learners import registry
from headrace.learners.model import Features, Task
from headrace.stream.processor.monitors.baseline import BaselineMonitor
from headrace.stream.processor.monitors.concept_drift import DriftMonitor
from headrace.stream.processor.records import Alert, Prediction

_ROUNDING = 1e-9
_BASELINES = {task: registry.baselines(task) for task in ("classification", "regression")}


class LossMonitor(Struct):
    shift: DriftMonitor = field(default_factory=DriftMonitor)
    races: dict[str, BaselineMonitor] = {}

    def observe(
        self, task: Task, xs: Sequence[Features], made: Sequence[Prediction], ys: Sequence[Any]
    ) -> list[tuple[int, Alert]]:
        """Give the alerts that these answers raise, each with the index of its answer."""
        if task not in _BASELINES:
            return []
        if not self.races:
            self.races = {name: BaselineMonitor() for name in _BASELINES[task]}
        if None not in (answers := [each.value for each in made]):
            return self._observe_answered(task, xs, made, ys, _losses(task, ys, answers))
        return [
            (at, alert)
            for at, answer in enumerate(answers)
            if answer is not None
            for _, alert in self.observe(task, [xs[at]], [made[at]], [ys[at]])
        ]

    def _observe_answered(
        self,
        task: Task,
        xs: Sequence[Features],
        made: Sequence[Prediction],
        ys: Sequence[Any],
        losses: list[float],
    ) -> list[tuple[int, Alert]]:
        alerts, races, start = [], self.races, 0
        while start < len(made):
            # Each monitor tests when its block is full, so cut the batch there.
            capacity = min(self.shift.capacity(), *map(BaselineMonitor.capacity, races.values()))
            ours, part = losses[start : start + capacity], slice(start, start + capacity)
            start += len(ours)
            if shifted := self.shift.observe(xs[part], ours, task):
                alerts.append((start - 1, shifted))
            for name, monitor in races.items():
                theirs = _losses(task, ys[part], [each.models[name].value for each in made[part]])
                # Falling behind a second baseline is the same episode.
                if monitor.add(ours, theirs) and sum(each.behind for each in races.values()) == 1:
                    alerts.append(
                        (start - 1, monitor.alert(made[start - 1].model or "", name, task))
                    )
        return alerts


def _losses(task: Task, ys: Sequence[Any], guesses: list[Any]) -> list[float]:
    if task == "classification":
        return [0.0 if same else 1.0 for same in map(eq, ys, guesses)]
    pairs = zip(ys, guesses, strict=True)
    return [error if (error := abs(y - guess)) > _ROUNDING * abs(y) else 0.0 for y, guess in pairs]
