"""Processing an event: check it, predict it, then learn it or keep it for its label."""

from contextlib import suppress
from typing import Any

from msgspec import json

from headrace.errors import EventError
from headrace.features.decoding import decode_fields
from headrace.features.fields import MisfitError
from headrace.features.schema import Schema
from headrace.features.values import is_blank
from headrace.learners.model import Features
from headrace.stream.processor import column_changes, ids, publishing, reconfigure, warm_up
from headrace.stream.processor.by_id import on_label
from headrace.stream.processor.column_inference import Update
from headrace.stream.processor.join import labels
from headrace.stream.processor.join.corrections import LabelUpdate
from headrace.stream.processor.join.stores import Pending
from headrace.stream.processor.predictor import answer
from headrace.stream.processor.records import AGAIN, BrokenRow, Input, Outcome, Output
from headrace.stream.processor.rejections import decode, or_rejected, reject
from headrace.stream.processor.state import State


def on_event(state: State, input: Input, value: bytes) -> Outcome:
    _count_event(state, input)
    fields = decode_fields(value)
    changed = state.monitors.columns.observe([value], state.columns.kinds)
    outcome = or_rejected(_take_event, state, input, fields)
    for _, alert in changed:
        outcome.outputs.append(publishing.alert(state, alert))
    return outcome


def _take_event(state: State, input: Input, fields: dict[str, Any], infer: bool = True) -> Outcome:
    target = state.settings.target
    label = state.target.checked(fields.pop(target, None)) if target else None
    id, unique = ids.own_id(state, input, fields)
    id_or_number = id or ids.numbered(state, state.counts.events, 1)[0]
    sampled_as = id_or_number.removeprefix(ids.RESERVED)
    try:
        x, update = state.columns.encode(fields, infer=infer)
    except MisfitError as misfit:
        if misfit.column in state.columns.open.values:  # More like it will overturn the guess.
            state.columns.open.add(misfit.column, fields[misfit.column], sampled_as)
        raise
    from_mailbox = unique and input.replayed and state.columns.are_mail()
    incoming = LabelUpdate(label, fields.get(AGAIN) is True, x, from_mailbox)
    if id and unique and _is_repeat(state, id, incoming):
        return _on_repeat(state, id, x, incoming, input.origin)
    if id and id.startswith(ids.RESERVED) and not state.join.tombstone(id):
        raise EventError(f"an id that starts with {ids.RESERVED!r} must be one that headrace gave")

    outputs: list[Output] = []
    if update and column_changes.adopt(state, update, sampled_as, outputs):
        _start_over(state)
        x, update = state.columns.encode(fields, infer=False)
        state.columns.adopt(update or Update())
    # A caller that is told the id of what it has taught may want to take it back.
    remembered = unique or (ids.is_answered(input) and (label is not None or target is None))
    if id is None:
        if label is None and state.join.has_unique(id_or_number):
            ids.reserve(state)  # An earlier release took that id without reserving.
        id, unique = ids.numbered(state, state.counts.events, 1, remembered)[0], remembered
    else:
        ids.claim(state, id)
    if label is not None:
        labels.model_set_for(state, label, outputs)
    prediction = answer(state, x, id, journalled=True)
    outputs += publishing.predictions(state, [prediction])

    column_changes.review(state, x)

    key = ids.RESERVED + input.ref if input.ref else id
    event = Pending(x, prediction, state.target.task, unique)
    waits = label is None and target is not None
    if waits:
        labels.wait(state, key, event, outputs)
    else:
        labels.learn(state, event, label, outputs, id if remembered else None, from_mailbox)
    if (unique or waits) and (early := state.join.early.get(key)):
        state.join.early.discard(key)
        overdue = json.encode({"id": key, "label": early.label})
        joined = or_rejected(on_label, state, Input("label", overdue, early.origin), overdue)
        outputs += joined.outputs
        if joined.status != "rejected":  # Then it is the label that is rejected, not the event.
            return Outcome(joined.status, outputs, prediction)
    return Outcome("pending" if waits else "learned", outputs, prediction)


def _start_over(state: State) -> None:
    """Learn the first inputs again with the columns as they are now known. Publish nothing."""
    fresh = reconfigure.new_state(state.stream, state.shard, state.settings)
    columns = fresh.columns = state.columns
    columns.reset_spellings()
    first_inputs, fresh.first_inputs = state.first_inputs or [], None
    reconfigure.update_models(fresh)
    for each in first_inputs:
        input, fresh.counts.events = Input(each.op, each.value, each.origin, each.id), each.events
        with suppress(EventError):
            if each.op == "event":
                fields = decode_fields(each.value).items()
                fitting = {k: v for k, v in fields if is_blank(v) or columns.fits(k, v)}
                _take_event(fresh, input, fitting, infer=False)
            else:
                on_label(fresh, input, each.value)
    state.take_learning_from(fresh)
    if warm_up.is_last_start(first_inputs, state.counts.events):
        state.first_inputs = None


def _is_repeat(state: State, id: str, incoming: LabelUpdate) -> bool:
    join = state.join
    if join.has_unique(id) or (id.startswith(ids.RESERVED) and id in join and id not in join.early):
        return True
    return bool(join.tombstone(id)) and not incoming.deliberate


def _on_repeat(state: State, id: str, x: Features, incoming: LabelUpdate, origin: str) -> Outcome:
    """An event whose id is known is not predicted again, but its label may be news."""
    if incoming.label is not None:
        return labels.join(state, id, incoming, origin, remember=True)
    state.counts.duplicates += 1
    waiting = state.join.pending.get(id)
    return Outcome("duplicate", [], waiting.prediction if waiting else answer(state, x, id))


def on_broken(state: State, input: Input, value: bytes) -> Outcome:
    row = decode(value, BrokenRow)
    if row.is_event:
        _count_event(state, input)
    return reject(state, input, row.input, row.reason)


def _count_event(state: State, input: Input) -> None:
    state.counts.events += 1
    if input.schema:
        column_changes.offer(state, decode(input.schema, Schema))
