"""Taking a label back: for another one, or for none."""

from typing import Any

from msgspec.structs import replace

from headrace.errors import EventError
from headrace.learners.model import Features
from headrace.stream.core import unlearning
from headrace.stream.core.join import Learned
from headrace.stream.core.panel import Panel
from headrace.stream.core.records import Outcome, Status
from headrace.stream.core.state import State

_TOO_OLD = "the features of {!r} are no longer held, so it cannot be {}"


def relabel(
    state: State, panel: Panel, id: str, earlier: Learned, label: Any, resent: Features | None
) -> Status:
    if state.target.peek(earlier.label) == state.target.peek(label):
        state.counts.duplicates += 1
        return "duplicate"
    if (x := earlier.features or resent) is None:
        raise EventError(_TOO_OLD.format(id, "corrected by id; send it whole with its label"))
    wrong, right = state.target.read(earlier.label), state.read_label(label)
    if state.judge and earlier.ruling:
        state.judge.unlearn(earlier.ruling, wrong)
        state.judge.learn(earlier.ruling, right)
    state.counts.corrected += 1
    state.examples.relabel(id, right)
    unlearning.replace_label(state, panel, x, wrong, right, earlier.models)
    if not state.target.settled:
        state.target.withdraw(x, earlier.label)
        state.target.observe(x, label)
    example = replace(earlier, features=x, label=label, models=list(panel.members))
    state.join.remember(id, example, state.settings.max_remembered)
    return "corrected"


def forget(state: State, id: str) -> Outcome:
    """Drop what is held under an id, and take its example from the models that can give it up."""
    earlier, reason = state.join.recall(id), None
    state.examples.discard(id)  # The sample can outlast the memory of ids.
    if id not in state.join:
        raise EventError(f"there is nothing to forget under the id {id!r}")
    if earlier and state.panel:
        if earlier.features is None:
            raise EventError(_TOO_OLD.format(id, "forgotten"))
        y = state.target.read(earlier.label)
        if unable := unlearning.unlearn(state.panel, earlier.features, y, earlier.models):
            able = "naive Bayes with no steps in front" if state.panel.steps else "naive Bayes"
            reason = f"{', '.join(unable)} cannot forget an example; only {able} can"
        if state.judge and earlier.ruling:
            state.judge.unlearn(earlier.ruling, y)
        if not state.target.settled:
            state.target.withdraw(earlier.features, earlier.label)
    state.join.discard(id)
    state.doubts.pop(id, None)
    state.counts.forgotten += 1
    return Outcome("forgotten", [], reason=reason)
