"""A stream's models put to use without learning, with its shards joined into one."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from headrace.errors import ConfigError
from headrace.learners import registry, variants
from headrace.learners.explanation import Reasons
from headrace.learners.model import Counting, Features, Guess, Label, Model
from headrace.learners.prepared import Prepared
from headrace.stream.core import labels
from headrace.stream.core.panel import ABSTENTION, SCORES, Panel, to_vote
from headrace.stream.core.pieces import pieces
from headrace.stream.core.reasons import average, why
from headrace.stream.core.records import Prediction
from headrace.stream.core.report import leader, panels_of, pooled_scores, set_aside
from headrace.stream.core.state import State
from headrace.stream.core.verdicts import Judge
from headrace.stream.schema import Kind, Schema

_UNUSED_WINDOW = 1
_UNKNOWN_RATE = 0.5


class KeptModels:
    """Counts are merged into what one learner would have had. Other models are averaged."""

    def __init__(self, states: Sequence[State]) -> None:
        panels = panels_of(states)
        if not any(state.counts.learned for state in states):
            raise ConfigError(f"stream {states[0].stream!r} has learned nothing yet")
        self.state = max(states, key=lambda state: state.counts.learned)
        self.states = states
        self.task = panels[0].task
        scores = pooled_scores(panels)
        self.leader = leader(scores, set_aside(panels)) or ""
        self.models = {
            name: _joined(name, [each for each in panels if name in each.members])
            for name in scores
        }
        self._judge = None
        if judge := self.state.judge:
            judges = [state.judge for state in states if state.judge]
            self._judge = Judge.pooled(judges, self.leader, judge.positive)
        self._holdout = {name: SCORES[self.task](_UNUSED_WINDOW) for name in [*scores, "answer"]}

    @property
    def schema(self) -> Schema:
        state = self.state
        ignored: dict[str, Kind] = dict.fromkeys(state.settings.ignore, "ignored")
        return Schema(
            target=state.settings.target,
            task=self.task,
            id=state.settings.id,
            columns=ignored | state.columns.kinds,
        )

    def fill_rates(self) -> dict[str, float]:
        """Give each feature the share of the sampled examples in which it had a value."""
        kinds = self.state.columns.in_use()
        sample = [x for state in self.states for x, _ in state.examples.decoded()]
        filled = Counter(name for x in sample for name in pieces(x, kinds))
        return {name: filled[name] / len(sample) if sample else _UNKNOWN_RATE for name in kinds}

    def predict(
        self, fields: dict[str, Any], id: str | None = None, explain: int = 0
    ) -> Prediction:
        """Answer for one row, and score the answer if the row has a label."""
        x, _ = self.state.columns.encode(fields)
        target = self.state.settings.target
        label = labels.checked(self.state, fields.get(target)) if target else None
        votes = {name: to_vote(self.guess(name, x)) for name in self.models}
        if label is not None or not target:
            y, last_label = self.state.target.peek(label), votes.get("last-label", ABSTENTION).value
            for name, vote in (votes | {"answer": votes[self.leader]}).items():
                self._holdout[name].update(y, vote, last_label)
        prediction = Prediction(id, votes[self.leader].value, self.leader, votes)
        if self._judge:
            prediction.verdict = self._judge.verdict(prediction)
        if explain > 0:
            prediction.why = self.why(self.leader, x, prediction.value, explain)
        return prediction

    def guess(self, name: str, x: Features) -> Guess:
        return average([model.predict(x) for model in self.models[name]])

    def why(self, name: str, x: Features, value: Label | None, limit: int) -> Reasons:
        return why(self.models[name], self.state, x, value, limit)

    def holdout_scores(self) -> dict[str, dict[str, Any]]:
        """Score each model, and the answer, on the labelled rows given to `predict`."""
        return {name: scores.total() for name, scores in self._holdout.items()}

    def describe(self, names: Sequence[str] = ()) -> dict[str, dict[str, Any]]:
        """Say what these models, or all, have learned."""
        described = {
            name: [model.describe() for model in self.models[name]] for name in names or self.models
        }
        return {name: {"shards": each} if each[1:] else each[0] for name, each in described.items()}


def _joined(name: str, panels: list[Panel]) -> list[Model | Prepared]:
    models = [panel.on_raw_events(name) for panel in panels]
    if len(models) == 1 or not isinstance(models[0], Counting):
        return models
    first = panels[0].members[name]
    merged: Any = registry.create(
        variants.model_of(name), panels[0].task, first.parameters, first.seed
    )
    for model in models:
        merged.merge(model)
    return [merged]
