"""The stream's answer to an event, with its verdict and its reasons."""

from typing import Any

from headrace.learners.model import Features
from headrace.stream.core.reasons import why
from headrace.stream.core.records import Prediction
from headrace.stream.core.state import State


def predict(state: State, fields: dict[str, Any], explain: int = 0) -> Prediction:
    """Answer without changing anything, with up to `explain` reasons."""
    return answer(state, state.columns.encode(fields)[0], None, explain)


def explain(state: State, id: str, limit: int) -> Prediction | None:
    """Answer for a pending or remembered event, as the models now stand."""
    entry = state.join.pending.get(id) or state.join.learned.get(id)
    return answer(state, entry.features, id, limit) if entry and entry.features else None


def answer(
    state: State, x: Features, id: str | None, explain: int = 0, journalled: bool = False
) -> Prediction:
    panel = state.panel
    prediction = panel.predict(x, id, journalled) if panel else Prediction(id, None, None, {})
    if state.judge:
        prediction.verdict = state.judge.verdict(prediction)
    if explain > 0:
        leader = [panel.on_raw_events(prediction.model)] if panel and prediction.model else []
        prediction.why = why(leader, state, x, prediction.value, explain)
    return prediction
