"""Inputs that name an event by its id: a label for it, or a request to forget it."""

from headrace.errors import EventError
from headrace.features.decoding import decode_fields
from headrace.stream.processor import ids
from headrace.stream.processor.join import corrections, labels
from headrace.stream.processor.records import Input, Outcome
from headrace.stream.processor.state import State


def on_label(state: State, input: Input, value: bytes) -> Outcome:
    fields = decode_fields(value)
    if fields.get("forget") is True:
        return on_forget(state, input, value)
    id = ids.named_id(state, fields)
    label = state.target.checked(fields.get("label", fields.get(state.settings.target or "label")))
    if id is None or label is None:
        raise EventError('a label must be like {"id": ..., "label": ...}, with neither one empty')
    # Releases before the reserved form kept a replay's events under the bare `ref`.
    waiting = state.join.pending.get(id) if input.ref else None
    if input.ref and (ids.RESERVED + id in state.join or not waiting or waiting.unique):
        id = ids.RESERVED + id
    # A replay's delayed label is a part of its row, and comes again whenever the row does.
    incoming = corrections.LabelUpdate(label, deliberate=not input.replayed)
    return labels.join(state, id, incoming, input.origin, remember=input.ref is None)


def on_forget(state: State, input: Input, value: bytes) -> Outcome:
    if (id := ids.named_id(state, decode_fields(value))) is None:
        raise EventError('a request to forget must be like {"id": ...}')
    return corrections.forget(state, id)
