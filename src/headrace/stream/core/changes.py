"""Changing the settings, the task or the models of a stream that may have learned already."""

from headrace.errors import ConfigError
from headrace.learners import registry
from headrace.learners.model import Task
from headrace.stream.core.panel import Panel
from headrace.stream.core.score_watch import ScoreWatch
from headrace.stream.core.state import State
from headrace.stream.core.target import WARM_UP, Target, folded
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
        conflicts += _parameter_conflicts(state.panel, state.settings, settings)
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
    wanted = settings.models or running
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
    state.columns.configure(settings)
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
    panel = state.panel = Panel(task, state.settings.window)
    seat_models(state)
    state.history.curve.clear()
    state.watches.scores = ScoreWatch()
    for x, number in state.target.sample:
        y = state.target.read(number)
        panel.score(panel.predict(x), y)
        panel.learn(x, y)
    return panel


def seat_models(state: State) -> None:
    """Run the models that were asked for, or else those that suit the columns."""
    if panel := state.panel:
        suited = registry.default_models(panel.task, set(state.columns.kinds.values()))
        kept = panel.contenders if state.counts.learned >= WARM_UP else []
        names = state.settings.models or (*kept, *suited)
        panel.seat(names, state.settings.parameters, state.settings.seed)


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


def _parameter_conflicts(panel: Panel, old: Settings, new: Settings) -> list[str]:
    conflicts = []
    for name in panel.contenders:
        if name in (new.models or panel.contenders):
            given, had = new.parameters.get(name, {}), panel.members[name].parameters
            wanted = registry.with_defaults(name, panel.task, given)
            conflicts += [
                f"{name}'s {key} from {had[key]!r} to {wanted[key]!r}"
                for key in old.parameters.get(name, {}) | given
                if wanted[key] != had[key]
            ]
    return conflicts
