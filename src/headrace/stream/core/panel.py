"""The models that share a stream: they vote on each event, are scored, and learn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any, cast

from headrace import stored
from headrace.learners import registry, variants
from headrace.learners.admission import Admission, AdmissionState
from headrace.learners.model import (
    Adapted,
    Counting,
    Features,
    Guess,
    HoldsText,
    Label,
    Model,
    Task,
    likeliest,
    predict_then_learn,
)
from headrace.learners.prepared import Prepared, apply_then_learn
from headrace.learners.river_adapter import trust
from headrace.learners.steps import Steps
from headrace.stream.core.class_scores import ClassScores
from headrace.stream.core.findings import Findings
from headrace.stream.core.number_scores import NumberScores
from headrace.stream.core.records import Prediction, Vote
from headrace.stream.core.target import folded
from headrace.stream.schema import class_name
from headrace.stream.settings import Settings

Scores = ClassScores | NumberScores | Findings
SCORES: dict[Task, Any] = {
    "classification": ClassScores,
    "regression": NumberScores,
    "unsupervised": Findings,
}
HEADLINE: dict[Task, str] = {
    "classification": "accuracy",
    "regression": "mae",
    "unsupervised": "mean_score",
}
ABSTENTION = Vote(None)


@dataclass(slots=True)
class Member:
    model: Model
    scores: Scores
    parameters: dict[str, Any]
    """Defaults included, so that a later release with other defaults reads the model rightly."""
    seed: int


class Panel:
    def __init__(self, task: Task, settings: Settings) -> None:
        self.task = task
        self.admission = Admission(AdmissionState())
        self.steps = Steps(**settings.steps()) if settings.steps() else None
        self.members: dict[str, Member] = {}
        self.contenders: list[str] = []
        """The members that are not baselines."""
        self.answer: Scores = SCORES[task](settings.window)
        """The scores of whichever model led when each prediction was made."""
        self._window = settings.window
        self._adapted: dict[str, Adapted] = {}
        self._last_prepared: tuple[Features, Features] | None = None

    @property
    def adapted(self) -> Mapping[str, Adapted]:
        """The members that are River estimators."""
        return self._adapted

    def seat(
        self, lineup: Mapping[str, Mapping[str, Any]], seed: int, columns: Sequence[str] = ()
    ) -> None:
        """Run these models and the baselines. Those already here keep what they know."""
        earlier = self._adapted
        self.members = {
            name: self.members.get(name) or self._new_member(name, lineup.get(name, {}), seed)
            for name in (*lineup, *registry.baselines(self.task))
        }
        self._find_adapted()
        for name in self._adapted.keys() - earlier.keys():
            self._adapted[name].order_columns(columns)
        if self.contenders != (names := list(lineup)):
            self.contenders = names
            self._share_scores()

    def name_positive(self, positive: str | None) -> None:
        for model in self._adapted.values():
            model.positive = folded(class_name(positive)) if positive else None

    def drop_events(self) -> None:
        for model in self._adapted.values():
            model.drop_events()

    def prepared(self, x: Features) -> Features:
        """Give an event as the models would learn it."""
        return self._after_steps(self.admission.apply(x))

    def _after_steps(self, x: Features) -> Features:
        """Models reuse their prediction in learning only if they are given the very same event."""
        if not self.steps:
            return x
        if not (self._last_prepared and self._last_prepared[0] is x):
            self._last_prepared = x, self.steps.apply(x)
        return self._last_prepared[1]

    def on_raw_events(self, name: str) -> Model | Prepared:
        model = self.members[name].model
        return Prepared(self.steps, model) if self.steps else model

    def leader(self) -> str:
        if len(self.contenders) == 1:
            return self.contenders[0]
        names = self.contenders
        if self._adapted and (aside := self.set_aside()):
            names = [name for name in names if name not in aside] or names
        merits = [self.members[name].scores.merit() for name in names]
        return names[merits.index(max(merits))]

    def set_aside(self) -> dict[str, str]:
        """Give the reason for each model that has been set aside."""
        return {name: model.fault for name, model in self._adapted.items() if model.fault}

    def predict(self, x: Features, id: str | None = None, journalled: bool = False) -> Prediction:
        """Only a prediction that recovery will repeat may change a model."""
        x, live = self._after_steps(x), self._adapted if journalled else {}
        votes = {
            name: to_vote(live[name].answer(x) if name in live else member.model.predict(x))
            for name, member in self.members.items()
        }
        leader = self.leader()
        return Prediction(id, votes[leader].value, leader, votes)

    def score(self, prediction: Prediction, y: Label | None) -> None:
        """Score the votes as they were given. A model that has joined since had no say."""
        votes = prediction.models or dict.fromkeys(self.members, ABSTENTION)
        last_label = votes.get("last-label", ABSTENTION).value
        if self._shares_scores and prediction.model not in (None, self.contenders[0]):
            self.answer = self._scores(self.answer.dump())
        for name, vote in votes.items():
            if member := self.members.get(name):
                member.scores.update(y, vote, last_label)
        if not self._shares_scores:
            self.answer.update(y, votes.get(prediction.model or "", ABSTENTION), last_label)

    def learn(self, x: Features, y: Label | None) -> None:
        self._learn(x, *self.admission.learn(x), y)

    def _learn(self, whole: Features, x: Features, retired: Sequence[str], y: Label | None) -> None:
        if names := frozenset(retired):
            for member in self.members.values():
                member.model.retire(names)
            if self.steps:
                self.steps.retire(names)
                self._last_prepared = None
        prepared = self._after_steps(x)
        # As in a River loop, an estimator learns every field, unless steps stand in front.
        unfiltered = () if self.steps else self._adapted
        for name, member in self.members.items():
            member.model.learn(whole if name in unfiltered else prepared, y)
            if isinstance(member.scores, Findings):
                member.scores.clusters = getattr(member.model, "clusters", None)
        if self.steps:
            self.steps.learn(x, y)
            self._last_prepared = None

    def predict_then_learn(
        self, xs: list[Features], ys: list[Any], ids: list[str]
    ) -> list[Prediction]:
        """Predict, score and learn each example. Models are independent, so they go in turn."""
        votes: dict[str, list[Vote]] = {name: [] for name in self.members}
        start = 0
        for at, (admitted, retired) in enumerate(map(self.admission.learn, xs)):
            if retired or admitted is not xs[at]:  # It is not learned as it is answered.
                self._vote_then_learn(xs[start:at], ys[start:at], votes)
                for name, vote in self.predict(xs[at]).models.items():
                    votes[name].append(vote)
                self._learn(xs[at], admitted, retired, ys[at])
                start = at + 1
        self._vote_then_learn(xs[start:], ys[start:], votes)
        last_labels = [vote.value for vote in votes["last-label"]]
        leaders = self._score_members(ys, votes, last_labels)
        answers = [votes[leader][at] for at, leader in enumerate(leaders)]
        if not self._shares_scores:
            self.answer.update_all(ys, answers, last_labels)
        polls = map(dict, map(zip, repeat(votes), zip(*votes.values(), strict=True)))
        return list(map(Prediction, ids, [vote.value for vote in answers], leaders, polls))

    def _vote_then_learn(
        self, xs: list[Features], ys: list[Any], votes: dict[str, list[Vote]]
    ) -> None:
        if self.steps:
            xs, self._last_prepared = list(apply_then_learn(self.steps, xs, ys)), None
        for name, member in self.members.items():
            votes[name] += map(to_vote, predict_then_learn(member.model, xs, ys))

    def forget_text(self, x: Features) -> None:
        """Drop a raw example's words and category values from the models that cannot unlearn."""
        for name, member in self.members.items():
            unlearns = isinstance(self.on_raw_events(name), Counting)
            if isinstance(member.model, HoldsText) and not unlearns:
                member.model.forget_text(x)

    def resize(self, window: int) -> None:
        self._window = window
        self.answer = self._scores(self.answer.dump())
        for member in self.members.values():
            member.scores = self._scores(member.scores.dump())
        self._share_scores()

    def dump(self) -> stored.state.Panel:
        members = {
            name: stored.state.Member(
                each.model.dump(), each.scores.dump(), each.parameters, each.seed
            )
            for name, each in self.members.items()
        }
        steps = self.steps.dump() if self.steps else None
        admission = stored.convert(self.admission.state, stored.steps.Admission)
        return stored.state.Panel(self.task, members, self.answer.dump(), steps, admission)

    @classmethod
    def load(cls, state: stored.state.Panel, settings: Settings) -> "Panel":
        panel = cls(cast(Task, state.task), settings)
        panel.admission = Admission(stored.convert(state.admission, AdmissionState))
        if panel.steps:
            panel.steps.load(cast(stored.steps.Steps, state.steps))
        panel.answer = panel._scores(state.answer)
        for name, kept in state.members.items():
            member = panel.members[name] = panel._new_member(name, kept.parameters, kept.seed)
            member.model.load(kept.model)
            member.scores = panel._scores(kept.scores)
        panel.contenders = [name for name in panel.members if name not in registry.BASELINES]
        panel._find_adapted()
        panel.name_positive(settings.positive)
        panel._share_scores()
        return panel

    def _find_adapted(self) -> None:
        self._adapted = {
            name: cast(Adapted, member.model)
            for name, member in self.members.items()
            if trust.is_estimator(name)
        }

    @property
    def _shares_scores(self) -> bool:
        return self.answer is self.members[self.contenders[0]].scores

    def _share_scores(self) -> None:
        """A lone model's scores are the answer's too. Keep one set for as long as they agree."""
        own, first = self.answer.dump(), self.members[self.contenders[0]].scores
        alike = len(self.contenders) == 1 and first.dump() == own
        self.answer = first if alike else self._scores(own)

    def _score_members(
        self, ys: list[Any], votes: dict[str, list[Vote]], last_labels: list[Any]
    ) -> list[str]:
        """Name the leader before each example. A lone contender needs no score to tell."""
        racing = self.contenders if len(self.contenders) > 1 else []
        for name in votes.keys() - racing:
            self.members[name].scores.update_all(ys, votes[name], last_labels)
        if not racing:
            return self.contenders * len(ys)
        leaders = []
        for at, y in enumerate(ys):
            leaders.append(self.leader())
            for name in racing:
                self.members[name].scores.update(y, votes[name][at], last_labels[at])
        return leaders

    def _new_member(self, name: str, parameters: Mapping[str, Any], seed: int) -> Member:
        name = variants.model_of(name)
        complete = registry.with_defaults(name, self.task, parameters)
        model = registry.create(name, self.task, complete, seed)
        return Member(model, SCORES[self.task](self._window), complete, seed)

    def _scores(self, state: Any) -> Scores:
        scores: Scores = SCORES[self.task](self._window)
        scores.load(state)
        return scores


def to_vote(guess: Guess) -> Vote:
    return Vote(likeliest(guess), guess) if isinstance(guess, dict) else Vote(guess)
