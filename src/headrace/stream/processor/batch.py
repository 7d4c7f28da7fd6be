"""Processing a run of ordinary labelled events as one batch.

Each model still predicts and then learns one event at a time, in order. Only the bookkeeping is
shared, and the outcome is bit for bit that of `step`.
"""

from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple

from headrace.errors import EventError
from headrace.features.decoding import decode_fields
from headrace.learners.model import Features
from headrace.stream.processor import ids, publishing
from headrace.stream.processor.columns import REVIEW_EVERY
from headrace.stream.processor.join.stores import Learned
from headrace.stream.processor.model_set import ModelSet
from headrace.stream.processor.monitors import leakage
from headrace.stream.processor.records import Alert, Input, Outcome
from headrace.stream.processor.state import State


class _Run(NamedTuple):
    values: list[bytes]
    xs: list[Features]
    ys: list[Any]
    own_ids: dict[int, str]
    """By place in the run. The other events are numbered."""
    unique: dict[str, int]
    replayed: set[str]


def learn_run(state: State, inputs: Iterable[Input]) -> list[Outcome]:
    """Learn inputs for as long as they are ordinary, which may be none of them.

    An ordinary input is a sound event with a label. It brings no new column or class, repeats no
    id, and is not one that metrics or a review of the columns follow.
    """
    model_set, target, counts = state.model_set, state.settings.target, state.counts
    if (
        not (model_set and target and state.target.settled)
        or state.threshold_policy
        or state.first_inputs is not None
    ):
        return []
    if model_set.adapted:  # Any event may set one aside, which changes who leads.
        return []
    room = publishing.until_milestone(counts.learned + 1, state.settings.metrics_every)
    room = min(room, -(counts.predicted + 1) % REVIEW_EVERY)
    room = min(
        [room, *(at - counts.learned - 1 for at in leakage.CHECKED_AT if at > counts.learned)]
    )
    run = _gather(state, target, islice(inputs, room))
    if not run.xs:
        return []

    event_ids = ids.numbered(state, counts.events + 1, len(run.xs))
    for at, id in run.own_ids.items():
        event_ids[at] = id
    predictions = model_set.predict_then_learn(run.xs, run.ys, event_ids)
    published = publishing.predictions(state, predictions)
    outcomes = [
        Outcome("learned", [output], prediction)
        for output, prediction in zip(published, predictions, strict=True)
    ]
    state.examples.offer(counts.learned, run.xs, run.ys, {at: id for id, at in run.unique.items()})
    _remember(state, model_set, target, run)
    state.columns.note(run.xs)

    monitors, kinds = state.monitors, state.columns.kinds
    alerts = monitors.scores.observe(model_set.task, run.xs, predictions, run.ys)
    alerts += monitors.columns.observe(run.values, kinds)
    alerts += monitors.rejections.accept(len(run.xs))
    _count_and_alert(state, outcomes, alerts)
    return outcomes


def _gather(state: State, target: str, inputs: Iterable[Input]) -> _Run:
    """Check events, changing nothing, up to the first that is not ordinary."""
    run, read = _Run([], [], [], {}, {}, set()), state.columns.flat_reader(target).read
    has_id_column = state.settings.id is not None
    try:
        for input in inputs:
            if input.op != "event" or input.value is None or input.schema or input.ref:
                break
            numbers, fields, label = read(input.value)
            if (y := state.target.known(label)) is None:
                break
            x, update = Features(numbers, {}, {}), None
            if fields:
                x, update = state.columns.encode(fields, numbers)
            if "id" in numbers:
                fields = decode_fields(input.value)  # As an id, it must keep every digit.
            may_have_id = input.id or has_id_column or "id" in fields or input.origin == "http"
            if update or (may_have_id and not _take_id(state, run, input, fields)):
                break
            run.values.append(input.value)
            run.xs.append(x)
            run.ys.append(y)
    except EventError:
        pass  # The single step will reject it.
    return run


def _take_id(state: State, run: _Run, input: Input, fields: dict[str, Any]) -> bool:
    """Note an event's own id, unless something is known under it already."""
    id, unique = ids.own_id(state, input, fields)
    if id is None and ids.is_answered(input):
        number = state.counts.events + len(run.xs) + 1
        id, unique = ids.numbered(state, number, 1, reserved=True)[0], True
    elif id is None:
        return True
    elif id.startswith(ids.RESERVED) or ids.meets_number(state, id):
        return False
    if unique:
        if id in run.unique or id in state.join or state.join.tombstone(id) is not None:
            return False
        run.unique[id] = len(run.xs)
        if input.replayed:
            run.replayed.add(id)
    elif ids.is_answered(input):
        return False
    run.own_ids[len(run.xs)] = id
    return True


def _remember(state: State, model_set: ModelSet, target: str, run: _Run) -> None:
    from_mailbox = run.replayed if state.columns.are_mail() else ()
    for id, at in run.unique.items():
        label = state.target.checked(decode_fields(run.values[at])[target])
        example = Learned(run.xs[at], label, list(model_set.entries), unique=True, decision=None)
        example.mailbox = label if id in from_mailbox else None
        state.join.remember(id, example, state.settings.max_remembered)


def _count_and_alert(
    state: State, outcomes: list[Outcome], alerts: list[tuple[int, Alert]]
) -> None:
    """An alert is stamped with the counts as they stood after its event."""
    counts = state.counts
    events, learned = counts.events, counts.learned
    for at, alert in sorted(alerts, key=lambda pair: pair[0]):
        counts.events, counts.learned = events + at + 1, learned + at + 1
        outcomes[at].outputs.append(publishing.alert(state, alert))
    counts.events, counts.learned = events + len(outcomes), learned + len(outcomes)
