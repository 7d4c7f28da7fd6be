"""The label join: match a label to its event, score the prediction, and learn the example."""

from typing import Any

from msgspec.structs import replace

from headrace.stream.processor import publishing, reconfigure
from headrace.stream.processor.join import corrections
from headrace.stream.processor.join.stores import Early, Learned, Pending
from headrace.stream.processor.model_set import ModelSet
from headrace.stream.processor.monitors import leakage
from headrace.stream.processor.records import UNSURE, Alert, Outcome, Output, Prediction
from headrace.stream.processor.state import State
from headrace.stream.processor.thresholds import review_queue

Outputs = list[Output]


def join(
    state: State, id: str, incoming: corrections.LabelUpdate, origin: str, remember: bool
) -> Outcome:
    """Learn the event that waits for this label, or correct one, or wait for it."""
    outputs: Outputs = []
    label = incoming.label
    if event := state.join.pending.get(id):
        state.join.pending.discard(id)
        state.review_queue.pop(id, None)
        learn(state, event, label, outputs, id if remember else None, incoming.from_mailbox)
        return Outcome("learned", outputs, event.prediction)
    earlier = state.join.recall(id)
    if earlier and not corrections.is_redelivery(state, earlier, incoming):
        x = corrections.features_to_correct(state, id, earlier, incoming)
        corrections.relabel(state, model_set_for(state, label, outputs), id, earlier, x, incoming)
        return Outcome("corrected", outputs)
    if earlier and incoming.from_mailbox and earlier.mailbox != label:
        state.join.remember(id, replace(earlier, mailbox=label), state.settings.max_remembered)
    if earlier or state.join.tombstone(id):
        state.counts.duplicates += 1
        return Outcome("duplicate", [])
    if id in state.join.early:
        state.counts.duplicates += 1
    if gone := len(state.join.early.put(id, Early(label, origin), state.settings.max_pending)):
        _count_expiry(state, "expired_labels", gone, "labels waiting for their events", outputs)
    return Outcome("early", outputs)


def learn(
    state: State,
    event: Pending,
    label: Any,
    outputs: Outputs,
    remember_as: str | None,
    from_mailbox: bool = False,
) -> None:
    model_set = model_set_for(state, label, outputs)
    y = state.read_label(label)
    given = event.prediction if event.task == model_set.task else Prediction(None, None, None, {})
    model_set.score(given, y)
    model_set.learn(event.features, y)
    state.examples.offer(state.counts.learned, [event.features], [y], {0: remember_as})
    state.counts.learned += 1
    raised = state.monitors.scores.observe(model_set.task, [event.features], [given], [y])
    alerts, decision = [alert for _, alert in raised], None
    if state.threshold_policy:
        decision = state.threshold_policy.decision(given, model_set.candidates)
        state.threshold_policy.learn(decision, y)
        if misnamed := state.threshold_policy.misnamed(state.target, state.counts.learned):
            alerts.append(misnamed)
    if state.counts.learned in leakage.CHECKED_AT:
        alerts += leakage.alerts(state)
    for alert in alerts:
        outputs.append(publishing.alert(state, alert))
    if not state.target.settled:
        state.target.observe(event.features, label, remember_as)
    if remember_as is not None:
        example = Learned(event.features, label, list(model_set.entries), event.unique, decision)
        example.mailbox = label if from_mailbox else None
        state.join.remember(remember_as, example, state.settings.max_remembered)
    if not publishing.until_milestone(state.counts.learned, state.settings.metrics_every):
        outputs += publishing.metrics(state, model_set)


def wait(state: State, key: str, event: Pending, outputs: Outputs) -> None:
    """Keep an event for its label. Of two with one id, only one can ever get it."""
    rival, gone = state.join.pending.get(key), []
    if not (rival and rival.unique):
        state.review_queue.pop(key, None)
        if state.threshold_policy and event.prediction.verdict == UNSURE:
            proba = event.prediction.models[event.prediction.model or ""].proba or {}
            review_queue.note(
                state.review_queue, key, event.features, proba.get(state.threshold_policy.positive)
            )
        gone = state.join.pending.put(key, event, state.settings.max_pending)
    for id, _ in gone:
        state.review_queue.pop(id, None)
    if lost := len(gone) + (rival is not None):
        _count_expiry(state, "expired", lost, "events waiting for their labels", outputs)


def model_set_for(state: State, label: Any, outputs: Outputs) -> ModelSet:
    if state.model_set and state.target.settled:
        return state.model_set
    task, state.target.format = state.target.after(label)
    if state.target.task not in (None, task):
        message = f"the labels now look like {task}, so the models start over with every event"
        outputs.append(publishing.alert(state, Alert("task", f"{message} so far; set `task`")))
    return reconfigure.set_task(state, task)


def _count_expiry(state: State, counter: str, gone: int, what: str, outputs: Outputs) -> None:
    """Raise an alert at the first expiry, and whenever the count gains a digit."""
    before = getattr(state.counts, counter)
    setattr(state.counts, counter, before + gone)
    if not before or len(str(before + gone)) > len(str(before)):
        message = (
            f"{what} have expired ({before + gone:,} so far); `max_pending` sets how many wait"
        )
        outputs.append(publishing.alert(state, Alert("expired", message)))
