"""The models that share a stream: they vote on each event, are scored, and learn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from headrace.learners import registry
from headrace.learners.model import Counting, Features, Guess, Label, Model, Task, likeliest
from headrace.stream.core.class_scores import ClassScores
from headrace.stream.core.number_scores import NumberScores
from headrace.stream.core.records import Prediction, Vote

Scores = ClassScores | NumberScores
SCORES: dict[Task, Any] = {"classification": ClassScores, "regression": NumberScores}
HEADLINE: dict[Task, str] = {"classification": "accuracy", "regression": "mae"}
ABSTENTION = Vote(None)
_MAX_REPEATS = 10


@dataclass(slots=True)
class Member:
    model: Model
    scores: Scores
    parameters: dict[str, Any]
    """Defaults included, so that a later release with other defaults reads the model rightly."""
    seed: int


class StoredMember(Struct):
    model: Any
    scores: dict[str, Any]
    parameters: dict[str, Any]
    seed: int


class StoredPanel(Struct):
    task: Task
    members: dict[str, StoredMember]
    answer: dict[str, Any]


class Panel:
    def __init__(self, task: Task, window: int) -> None:
        self.task = task
        self.members: dict[str, Member] = {}
        self.contenders: list[str] = []
        """The members that are not baselines."""
        self.answer: Scores = SCORES[task](window)
        """The scores of whichever model led when each prediction was made."""
        self._window = window

    def seat(self, names: Sequence[str], parameters: Mapping[str, Any], seed: int) -> None:
        """Run these models and the baselines. Those already here keep what they know."""
        self.members = {
            name: self.members.get(name) or self._new_member(name, parameters.get(name, {}), seed)
            for name in (*names, *registry.baselines(self.task))
        }
        self.contenders = list(dict.fromkeys(names))

    def leader(self) -> str:
        if len(self.contenders) == 1:
            return self.contenders[0]
        merits = [self.members[name].scores.merit() for name in self.contenders]
        return self.contenders[merits.index(max(merits))]

    def predict(self, x: Features, id: str | None = None) -> Prediction:
        votes = {name: to_vote(member.model.predict(x)) for name, member in self.members.items()}
        leader = self.leader()
        return Prediction(id, votes[leader].value, leader, votes)

    def score(self, prediction: Prediction, y: Label) -> None:
        """Score the votes as they were given. A model that has joined since had no say."""
        votes = prediction.models or dict.fromkeys(self.members, ABSTENTION)
        last_label = votes["last-label"].value
        for name, vote in votes.items():
            if member := self.members.get(name):
                member.scores.update(y, vote, last_label)
        self.answer.update(y, votes.get(prediction.model or "", ABSTENTION), last_label)

    def learn(self, x: Features, y: Label) -> None:
        for member in self.members.values():
            member.model.learn(x, y)

    def correct(self, x: Features, wrong: Label, right: Label, learned_by: Sequence[str]) -> None:
        """Models that can take the wrong label back do. The others learn the right one on top."""
        unable = self.forget(x, wrong, learned_by)
        for name in self.contenders:
            model = self.members[name].model
            model.learn(x, right)
            # Once may only cancel the wrong label, and leave the model undecided.
            for _ in range(_MAX_REPEATS if name in unable and isinstance(right, str) else 0):
                if to_vote(model.predict(x)).value == right:
                    break
                model.learn(x, right)

    def forget(self, x: Features, y: Label, learned_by: Sequence[str]) -> list[str]:
        """Take an example back, and name the models that cannot give it up."""
        unable = []
        for name in filter(learned_by.__contains__, self.contenders):
            if isinstance(model := self.members[name].model, Counting):
                model.unlearn(x, y)
            else:
                unable.append(name)
        return unable

    def resize(self, window: int) -> None:
        self._window = window
        self.answer = self._scores(self.answer.dump())
        for member in self.members.values():
            member.scores = self._scores(member.scores.dump())

    def dump(self) -> StoredPanel:
        members = {
            name: StoredMember(each.model.dump(), each.scores.dump(), each.parameters, each.seed)
            for name, each in self.members.items()
        }
        return StoredPanel(self.task, members, self.answer.dump())

    @classmethod
    def load(cls, stored: StoredPanel, window: int) -> "Panel":
        panel = cls(stored.task, window)
        panel.answer = panel._scores(stored.answer)
        for name, kept in stored.members.items():
            member = panel.members[name] = panel._new_member(name, kept.parameters, kept.seed)
            member.model.load(kept.model)
            member.scores.load(kept.scores)
        panel.contenders = [name for name in panel.members if name not in registry.BASELINES]
        return panel

    def _new_member(self, name: str, parameters: Mapping[str, Any], seed: int) -> Member:
        complete = registry.with_defaults(name, self.task, parameters)
        model = registry.create(name, self.task, complete, seed)
        return Member(model, SCORES[self.task](self._window), complete, seed)

    def _scores(self, state: dict[str, Any]) -> Scores:
        scores: Scores = SCORES[self.task](self._window)
        scores.load(state)
        return scores


def to_vote(guess: Guess) -> Vote:
    return Vote(likeliest(guess), guess) if isinstance(guess, dict) else Vote(guess)
