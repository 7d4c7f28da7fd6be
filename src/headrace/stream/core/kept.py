"""A stream's models put to use without learning, with its shards joined into one."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from headrace.errors import ConfigError
from headrace.learners import registry
from headrace.learners.model import Counting, Guess, Model
from headrace.stream.core import labels
from headrace.stream.core.panel import SCORES, Member, to_vote
from headrace.stream.core.reasons import why
from headrace.stream.core.records import Prediction
from headrace.stream.core.report import leader, panels_of, pooled_scores
from headrace.stream.core.state import State
from headrace.stream.core.verdicts import Judge
from headrace.stream.schema import Schema

_UNUSED_WINDOW = 1


class KeptModels:
    """Counts are merged into what one learner would have had. Other models are averaged."""

    def __init__(self, states: Sequence[State]) -> None:
        panels = panels_of(states)
        if not any(state.counts.learned for state in states):
            raise ConfigError(f"stream {states[0].stream!r} has learned nothing yet")
        self._state = max(states, key=lambda state: state.counts.learned)
        self._task = panels[0].task
        scores = self._scores = pooled_scores(panels)
        self._leader = leader(scores) or ""
        self._models = {
            name: self._joined(
                name, [each.members[name] for each in panels if name in each.members]
            )
            for name in scores
        }
        self._judge = None
        if judge := self._state.judge:
            judges = [state.judge for state in states if state.judge]
            self._judge = Judge.pooled(judges, self._leader, judge.positive)
        self._holdout = {name: SCORES[self._task](_UNUSED_WINDOW) for name in [*scores, "answer"]}

    @property
    def schema(self) -> Schema:
        state = self._state
        return Schema(
            target=state.settings.target,
            task=self._task,
            id=state.settings.id,
            columns=state.columns.kinds,
        )

    def predict(
        self, fields: dict[str, Any], id: str | None = None, explain: int = 0
    ) -> Prediction:
        """Answer for one row, and score the answer if the row has a label."""
        x, _ = self._state.columns.encode(fields)
        label = labels.checked(self._state, fields.get(self._state.settings.target))
        votes = {
            name: to_vote(average([model.predict(x) for model in models]))
            for name, models in self._models.items()
        }
        if label is not None:
            y = self._state.target.peek(label)
            for name, vote in (votes | {"answer": votes[self._leader]}).items():
                self._holdout[name].update(y, vote, votes["last-label"].value)
        prediction = Prediction(id, votes[self._leader].value, self._leader, votes)
        if self._judge:
            prediction.verdict = self._judge.verdict(prediction)
        if explain > 0:
            ranked = [(models[0], self._scores[name]) for name, models in self._models.items()]
            prediction.why = why(ranked, x, prediction.value, explain)
        return prediction

    def holdout_scores(self) -> dict[str, dict[str, Any]]:
        """Score each model, and the answer, on the labelled rows given to `predict`."""
        return {name: scores.total() for name, scores in self._holdout.items()}

    def describe(self) -> dict[str, dict[str, Any]]:
        return {
            name: first.describe()
            if not rest
            else {"shards": [m.describe() for m in (first, *rest)]}
            for name, (first, *rest) in self._models.items()
        }

    def _joined(self, name: str, members: list[Member]) -> list[Model]:
        models = [member.model for member in members]
        if len(models) == 1 or not isinstance(models[0], Counting):
            return models
        merged: Any = registry.create(name, self._task, members[0].parameters, members[0].seed)
        for model in models:
            merged.merge(model)
        return [merged]


def average(guesses: list[Guess]) -> Guess:
    given: list[Any] = [guess for guess in guesses if guess is not None]
    if len(given) < 2:
        return given[0] if given else None
    if not isinstance(given[0], dict):
        return fmean(given)
    classes = dict.fromkeys(name for proba in given for name in proba)
    return {name: fmean(proba.get(name, 0.0) for proba in given) for name in classes}
