"""Predicting without learning. Every way in asks each shard, and combines them by one rule."""

from collections import Counter
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any, Self

from headrace.errors import ConfigError
from headrace.features.schema import Kind, Schema
from headrace.learners.explanation import Reasons
from headrace.learners.model import Features, Model, RawPrediction
from headrace.learners.preprocessing.pipeline import PipelineModel
from headrace.stream.processor.model_set import to_prediction
from headrace.stream.processor.records import UNSURE, Prediction
from headrace.stream.processor.report import model_sets_of
from headrace.stream.processor.state import State

Explainer = Callable[[State, Features, Prediction], Reasons]


class Predictor:
    """The shards of a stream, read only. It is cheap to make."""

    def __init__(self, states: Sequence[State]) -> None:
        self.states = states
        self.state = max(states, key=lambda state: state.counts.learned)
        """The shard that has learned most, whose settings and columns stand for all."""

    @classmethod
    def trained(cls, states: Sequence[State]) -> Self:
        if not any(state.counts.learned for state in states):
            raise ConfigError(f"stream {states[0].stream!r} has learned nothing yet")
        return cls(states)

    def predict(
        self, fields: dict[str, Any], id: str | None = None, explainer: Explainer | None = None
    ) -> Prediction:
        return combine(
            [answer(state, state.columns.encode(fields)[0], id, explainer) for state in self.states]
        )

    def shards_running(self, model: str) -> list[tuple[State, Model | PipelineModel]]:
        sets = [each for each in model_sets_of(self.states) if model in each.entries]
        pairs = [(state, each) for state in self.states for each in sets if each is state.model_set]
        return [(state, each.on_raw_events(model)) for state, each in pairs]

    def predict_with(self, model: str, event: Features | dict[str, Any]) -> RawPrediction:
        """Average one model over the shards. Each reads an event's fields by its own columns."""
        return average(
            [
                each.predict(
                    event if isinstance(event, Features) else state.columns.encode(event)[0]
                )
                for state, each in self.shards_running(model)
            ]
        )

    @property
    def leader(self) -> str:
        """The model that `predict` names."""
        learned = [state for state in self.states if state.counts.learned]
        return _commonest([each.leader() for each in model_sets_of(learned or self.states)])

    @property
    def schema(self) -> Schema:
        settings, model_set = self.state.settings, self.state.model_set
        ignored: dict[str, Kind] = dict.fromkeys(settings.ignore, "ignored")
        return Schema(
            target=settings.target,
            task=model_set.task if model_set else None,
            id=settings.id,
            columns=ignored | self.state.columns.kinds,
            formats=self.state.columns.formats | {settings.target or "": self.state.target.format},
        )


def answer(
    state: State,
    x: Features,
    id: str | None,
    explainer: Explainer | None = None,
    journalled: bool = False,
) -> Prediction:
    """Give one shard's prediction, with its verdict."""
    models = state.model_set
    prediction = models.predict(x, id, journalled) if models else Prediction(id, None, None, {})
    if state.threshold_policy:
        prediction.verdict = state.threshold_policy.verdict(prediction)
    if explainer:
        prediction.why = explainer(state, x, prediction)
    return prediction


def answer_by_id(state: State, id: str, explainer: Explainer | None) -> Prediction | None:
    """Predict a pending or remembered event again, as the models now stand."""
    entry = state.join.pending.get(id) or state.join.learned.get(id)
    return answer(state, entry.features, id, explainer) if entry and entry.features else None


def combine(by_shard: Sequence[Prediction]) -> Prediction:
    """Average each model. The commonest leader answers, and a verdict must be unanimous.

    The reasons are those of the first shard that gave the same answer, or else the same leader.
    """
    informed = [each for each in by_shard if each.value is not None] or by_shard[:1]
    if len(informed) == 1:
        return informed[0]
    leader = _commonest([each.model or "" for each in informed])
    models = {}
    for name in dict.fromkeys(name for each in informed for name in each.models):
        given = [each.models[name] for each in informed if name in each.models]
        models[name] = to_prediction(average([each.proba or each.value for each in given]))
    value = models[leader].value
    nearest = max(informed, key=lambda each: (each.value == value, each.model == leader))
    verdict = nearest.verdict if len({each.verdict for each in informed}) == 1 else UNSURE
    return Prediction(nearest.id, value, leader, models, verdict, nearest.why)


def average(predictions: list[RawPrediction]) -> RawPrediction:
    """Each shard numbers its own clusters, so of those the first stands."""
    given: list[Any] = [each for each in predictions if each is not None]
    # Shards that guessed their task may disagree about it while they are young.
    given = [each for each in given if type(each) is type(given[0])]
    if len(given) < 2 or isinstance(given[0], str):
        return given[0] if given else None
    if not isinstance(given[0], dict):
        return fmean(given)
    classes = dict.fromkeys(name for proba in given for name in proba)
    return {name: fmean(proba.get(name, 0.0) for proba in given) for name in classes}


def _commonest(names: list[str]) -> str:
    return Counter(names).most_common(1)[0][0]
