"""A stream as a whole: its shards' counts added up, and their scores pooled."""

from collections.abc import Container, Sequence
from typing import Any

from msgspec.structs import asdict

from headrace.learners import registry
from headrace.stream.core.doubts import MAX_DOUBTS
from headrace.stream.core.panel import SCORES, Panel, Scores
from headrace.stream.core.publishing import summary
from headrace.stream.core.state import State
from headrace.stream.core.tally import verdict_scores


def report(states: Sequence[State]) -> dict[str, Any]:
    """Build the report that docs/outputs.md describes."""
    panels = panels_of(states)
    counts = [_counts(state) for state in states]
    scores, aside = pooled_scores(panels), set_aside(panels)
    whole: dict[str, Any] = {
        "stream": states[0].stream,
        "task": panels[0].task if panels else None,
        "target": states[0].settings.target,
        **{name: sum(each[name] for each in counts) for name in counts[0]},
        "columns": {name: kind for state in states for name, kind in state.columns.kinds.items()},
        "window": states[0].settings.window,
        "best": leader(scores, aside),
        "ranking": ranking(scores, aside),
        "answer": {"total": {}, "rolling": {}},
        "models": {name: summary(each) for name, each in scores.items()},
        "last_rejected": [record for state in states for record in state.history.rejected],
    }
    if panels:
        whole["answer"] = summary(SCORES[panels[0].task].pooled([each.answer for each in panels]))
    if aside:
        whole["set_aside"] = aside
    if states[0].judge:
        tallies = [state.judge.tally for state in states if state.judge]
        whole["verdicts"] = verdict_scores(tallies, states[0].settings)
    if len(states) > 1:
        whole["shards"] = [{"shard": state.shard} | report([state]) for state in states]
    return whole


def unsure(states: Sequence[State]) -> list[dict[str, Any]]:
    """List the unlabelled messages with an unsure verdict, the most worth labelling first."""
    newest_first = [pair for state in states for pair in reversed(state.doubts.items())]
    ranked = sorted(newest_first, key=lambda pair: pair[1].certainty())
    return [{"id": id} | asdict(doubt) for id, doubt in ranked[:MAX_DOUBTS]]


def panels_of(states: Sequence[State]) -> list[Panel]:
    """Shards that guessed their task may disagree while young. The most experienced decides."""
    by_experience = sorted(states, key=lambda state: -state.counts.learned)
    task = next((state.panel.task for state in by_experience if state.panel), None)
    return [state.panel for state in states if state.panel and state.panel.task == task]


def pooled_scores(panels: Sequence[Panel]) -> dict[str, Scores]:
    parts: dict[str, list[Scores]] = {}
    for panel in panels:
        for name, member in panel.members.items():
            parts.setdefault(name, []).append(member.scores)
    return {name: SCORES[panels[0].task].pooled(each) for name, each in parts.items()}


def set_aside(panels: Sequence[Panel]) -> dict[str, str]:
    return {name: reason for panel in panels for name, reason in panel.set_aside().items()}


def ranking(scores: dict[str, Scores], aside: Container[str] = ()) -> list[str]:
    """Order the models by their rolling score. Equals stay in the order of the configuration."""
    contenders = [name for name in scores if name not in registry.BASELINES]
    return sorted(contenders, key=lambda name: (name in aside, -scores[name].merit()))


def leader(scores: dict[str, Scores], aside: Container[str] = ()) -> str | None:
    return next(iter(ranking(scores, aside)), None)


def _counts(state: State) -> dict[str, int]:
    waiting = {"pending": len(state.join.pending), "early_labels": len(state.join.early)}
    return asdict(state.counts) | waiting
