"""Changing the settings, the task or the models of a stream that may have learned already."""

from collections.abc import Iterable
from typing import Any

from headrace.errors import ConfigError
from headrace.learners import variants
from headrace.learners.model import Task
from headrace.stream.core.lineup import lineup
from headrace.stream.core.panel import Panel
from headrace.stream.core.pieces import column_of
from headrace.stream.core.score_watch import ScoreWatch
from headrace.stream.core.state import State
from headrace.stream.core.target import Target, folded
from headrace.stream.core.verdicts import Judge
from headrace.stream.schema import class_name
from headrace.stream.settings import Settings


def new_state(stream: str, shard: int, settings: Settings) -> State:
    state = State(stream, shard, settings)
    configure(state, settings)
    return state


def check_change(state: State, settings: Settings) -> None:
    """Refuse settings under which the models would be misread or would have to start again."""
    tasks = settings.possible_tasks()
    if not (state.panel and state.counts.learned):
        return
    conflicts = state.columns.conflicts(settings)
    if settings.target != state.settings.target:
        conflicts = [f"the target from {state.settings.target!r} to {settings.target!r}"]
    elif settings.positive and state.panel.task == "regression":
        conflicts = ["the task from regression to classification, which `positive` needs"]
    elif state.panel.task not in tasks:
        conflicts = [f"the task from {state.panel.task} to {tasks[0]}"]
    else:
        conflicts += _parameter_conflicts(state, state.panel, settings)
        conflicts += _step_conflicts(state.settings.steps(), settings.steps())
    if conflicts:
        raise ConfigError(
            f"stream {state.stream!r} has learned {state.counts.learned:,} events, so it cannot "
            f"change {'; '.join(conflicts)}. Undo that, or start afresh under a new stream name"
        )


def describe_change(state: State, settings: Settings) -> list[str]:
    """Say what an allowed change does to the models."""
    if not (state.panel and state.counts.learned):
        return []
    running = state.panel.contenders
    wanted = lineup(state, state.panel, settings)
    notes = [f"{name} joins, with nothing learned" for name in wanted if name not in running]
    notes += [f"{name} is dropped, with all it learned" for name in running if name not in wanted]
    if settings.seed != state.settings.seed:
        notes.append("the new seed applies only to models that join from now on")
    return notes


def configure(state: State, settings: Settings) -> None:
    """Apply settings that `check_change` has passed."""
    if not state.counts.learned:
        state.panel, state.target = None, Target()
    state.settings = settings
    used = state.columns.in_use()
    state.columns.configure(settings)
    if dropped := used.keys() & state.columns.ignored:
        _drop_from_pending(state, dropped)
        if state.panel:
            state.panel.drop_events()
    if len(tasks := settings.possible_tasks()) == 1:
        state.target.settle(tasks[0])
        set_task(state, tasks[0])
    if state.panel:
        state.panel.resize(settings.window)
    seat_models(state)
    _seat_judge(state)


def set_task(state: State, task: Task) -> Panel:
    """Return the panel for this task. A new one learns the warm-up's examples again."""
    if state.panel and state.panel.task == task:
        return state.panel
    state.target.task = task
    panel = state.panel = Panel(task, state.settings)
    seat_models(state)
    state.history.curve.clear()
    state.watches.scores = ScoreWatch()
    for x, number in state.target.sample:
        y = state.target.read(number)
        panel.score(panel.predict(x, journalled=True), y)
        panel.learn(x, y)
    return panel


def seat_models(state: State) -> None:
    """Run the models that were asked for, or else those that suit the columns."""
    if panel := state.panel:
        settings = state.settings
        panel.seat(lineup(state, panel, settings), settings.seed, list(settings.columns))
        panel.name_positive(settings.positive)


def _drop_from_pending(state: State, columns: set[str]) -> None:
    """Until a first label comes, a column can be ignored that waiting events already have."""
    pending, kinds = state.join.pending, state.columns.seen
    state.doubts = {}
    for id, encoded in pending.dump():
        event = pending.decode(encoded)
        for part in (event.features.numbers, event.features.categories, event.features.texts):
            for name in [name for name in part if column_of(name, kinds) in columns]:
                del part[name]
        pending.put(id, event, state.settings.max_pending)


def _seat_judge(state: State) -> None:
    """Another budget applies to the scores already held. Another class starts a new tally."""
    positive, budget = state.settings.positive, state.settings.false_positive_budget
    judge, panel = state.judge, state.panel
    if not (positive and panel):
        state.judge, state.doubts = None, {}
    elif judge and folded(judge.positive) == folded(class_name(positive)):
        judge.budget = budget
        judge.ham = {name: ham for name, ham in judge.ham.items() if name in panel.members}
    else:
        state.judge, state.doubts = Judge(str(state.target.peek(positive)), budget), {}
        state.judge.recall(panel, state.target)


def _parameter_conflicts(state: State, panel: Panel, new: Settings) -> list[str]:
    """Compare only what a user has set, as a later release may have other defaults."""
    members = lineup(state, panel, new)
    staying = _models(name for name in members if name in panel.members)
    replaced = (_models(members) & _models(panel.contenders)) - staying
    conflicts = [
        f"{model}'s parameters so that none of its variants stays" for model in sorted(replaced)
    ]
    for name, wanted in members.items():
        if member := panel.members.get(name):
            model, had = variants.model_of(name), member.parameters
            conflicts += [
                f"{name}'s {key} from {had.get(key)!r} to {wanted.get(key)!r}"
                for key in state.settings.parameters.get(model, {}) | new.parameters.get(model, {})
                if wanted.get(key) != had.get(key)
            ]
    return conflicts


def _models(names: Iterable[str]) -> set[str]:
    return set(map(variants.model_of, names))


def _step_conflicts(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    return [
        f"{key} from {old.get(key) or 'off'} to {new.get(key) or 'off'}"
        for key in old | new
        if (old.get(key) or None) != (new.get(key) or None)
    ]
