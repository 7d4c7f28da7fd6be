"""One input in, outputs out. The same inputs in the same order give the same bits."""

from typing import Any

from msgspec import DecodeError, json

from headrace.errors import EventError
from headrace.learners.model import Features
from headrace.stream.core import changes, corrections, labels, publishing
from headrace.stream.core.answering import answer, explain, predict
from headrace.stream.core.decoding import decode_fields
from headrace.stream.core.join import Pending
from headrace.stream.core.records import Alert, BrokenRow, Input, Outcome, Output
from headrace.stream.core.state import State
from headrace.stream.core.values import to_id
from headrace.stream.schema import Schema
from headrace.stream.settings import Settings

__all__ = ["explain", "predict", "step"]


def step(state: State, input: Input) -> Outcome:
    """Take one input. It is checked whole before any model sees it."""
    if input.value is None:
        state.counts.tombstones += 1
        return Outcome("skipped", [])
    try:
        return _STEPS[input.op](state, input, input.value)
    except EventError as error:
        return _reject(state, input.value.decode(errors="backslashreplace"), input.origin, error)


def _on_event(state: State, input: Input, value: bytes) -> Outcome:
    _count_event(state, input)
    fields = decode_fields(value)
    label = labels.checked(state, fields.pop(state.settings.target, None))
    id, unique = _identify(state, input, fields)
    x, guesses = state.columns.encode(fields)
    if unique and state.join.has_unique(id):
        return _on_repeat(state, id, x, label, input.origin)

    outputs: list[Output] = []
    if guesses:
        state.columns.adopt(guesses)
        changes.seat_models(state)
    if label is not None:
        labels.panel_for(state, label, outputs)
    prediction = answer(state, x, id)
    outputs.append(publishing.prediction(state, prediction))

    key = input.ref or id
    event = Pending(x, prediction, state.target.task, unique)
    if label is None:
        labels.wait(state, key, event, outputs)
    else:
        labels.learn(state, event, label, outputs, remember_as=id if unique else None)
    if (unique or label is None) and (early := state.join.early.get(key)):
        state.join.early.discard(key)
        overdue = json.encode({"id": key, "label": early.label})
        joined = step(state, Input("label", overdue, early.origin))
        return Outcome(joined.status, outputs + joined.outputs, prediction, joined.reason)
    return Outcome("pending" if label is None else "learned", outputs, prediction)


def _on_repeat(state: State, id: str, x: Features, label: Any, origin: str) -> Outcome:
    """An event whose id is known is not predicted again, but its label may be news."""
    if label is not None:
        return labels.join(state, id, label, origin, remember=True, resent=x)
    state.counts.duplicates += 1
    waiting = state.join.pending.get(id)
    return Outcome("duplicate", [], waiting.prediction if waiting else answer(state, x, id))


def _on_label(state: State, input: Input, value: bytes) -> Outcome:
    fields = decode_fields(value)
    if fields.get("forget") is True:
        return _on_forget(state, input, value)
    id = _named_id(state, fields)
    label = labels.checked(state, fields.get("label", fields.get(state.settings.target)))
    if id is None or label is None:
        raise EventError('a label must be like {"id": ..., "label": ...}, with neither one empty')
    return labels.join(state, id, label, input.origin, remember=input.ref is None)


def _on_forget(state: State, input: Input, value: bytes) -> Outcome:
    if (id := _named_id(state, decode_fields(value))) is None:
        raise EventError('a request to forget must be like {"id": ...}')
    return corrections.forget(state, id)


def _on_broken(state: State, input: Input, value: bytes) -> Outcome:
    _count_event(state, input)
    row = _decode(value, BrokenRow)
    return _reject(state, row.input, input.origin, row.reason)


def _on_configure(state: State, input: Input, value: bytes) -> Outcome:
    changes.configure(state, _decode(value, Settings))
    return Outcome("noted", [])


def _on_alert(state: State, input: Input, value: bytes) -> Outcome:
    alert = _decode(value, Alert)
    state.counts.lost += alert.details.get("lost", 0)
    return Outcome("noted", [publishing.alert(state, alert)])


def _count_event(state: State, input: Input) -> None:
    state.counts.events += 1
    if input.schema:
        schema = _decode(input.schema, Schema)
        state.columns.offer(schema.columns)
        if schema.task and not state.target.task and schema.target == state.settings.target:
            state.target.settle(schema.task)
            changes.set_task(state, schema.task)
        changes.seat_models(state)


def _identify(state: State, input: Input, fields: dict[str, Any]) -> tuple[str, bool]:
    """Name an event, and say whether the user has promised that the name is unique."""
    promised = input.id or (fields.get(state.settings.id) if state.settings.id else None)
    if id := to_id(promised):
        return id, True
    if not input.replayed and (id := to_id(fields.get("id"))):
        return id, False
    number = state.counts.events
    return f"{state.shard}:{number}" if state.shard else str(number), False


def _named_id(state: State, fields: dict[str, Any]) -> str | None:
    return to_id(fields.get("id", fields.get(state.settings.id or "id")))


def _reject(state: State, input: str, origin: str, reason: object) -> Outcome:
    output = publishing.rejection(state, input, origin, str(reason))
    return Outcome("rejected", [output], reason=str(reason))


def _decode(value: bytes, struct: type[Any]) -> Any:
    try:
        return json.decode(value, type=struct)
    except (DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise EventError(f"the record's headrace headers do not fit it: {error}") from None


_STEPS = {
    "event": _on_event,
    "label": _on_label,
    "forget": _on_forget,
    "broken": _on_broken,
    "configure": _on_configure,
    "alert": _on_alert,
}
