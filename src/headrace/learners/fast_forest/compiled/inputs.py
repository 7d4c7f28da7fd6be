"""From an event's numbers and codes to the inputs that trees test, and into the window."""

from math import nan

from headrace.learners.fast_forest.compiled.jit import inlined
from headrace.learners.fast_forest.compiled.scales import (
    clip,
    is_review_due,
    review_inputs,
    review_target,
    score,
)
from headrace.learners.fast_forest.layout import CODE, NUMBER, Floats, Forest, Scratch
from headrace.learners.preprocessing.frozen_scaling import ROUNDER

_OUTCOME_MEMORY = 200.0


@inlined
def read_event(forest: Forest, scratch: Scratch, event: Floats) -> None:
    settings, row = forest.settings[0], scratch.row
    number, category = 0, settings.numbers
    for index in range(settings.inputs):
        kind = forest.inputs[index].kind
        if kind == NUMBER:
            row[index] = event[number]
            number += 1
        elif kind == CODE:
            code = row[index] = event[category]
            known = code >= 0 and forest.values[int(code)].count > 0
            row[index + 1] = forest.values[int(code)].outcome if known else nan
            category += 1


@inlined
def remember(forest: Forest, scratch: Scratch, slot: int, y: float) -> None:
    """Put the event in the window, and keep the scales up."""
    settings, head = forest.settings[0], forest.head[0]
    forest.window[slot, 0] = y
    for index in range(settings.inputs):
        forest.window[slot, 1 + index] = scratch.row[index]
    events = head.learned + 1
    if is_review_due(events):
        review_inputs(forest, scratch, events)
    if not settings.classifies:
        head.lowest, head.highest = min(head.lowest, y), max(head.highest, y)
        if is_review_due(events) or not head.floor <= y <= head.ceiling:
            review_target(forest, scratch, events)


@inlined
def set_target(forest: Forest, scratch: Scratch, y: float) -> None:
    """Write a class as a one among zeros, or pull a number into the plausible range."""
    if forest.settings[0].classifies:
        for output in range(forest.settings[0].outputs):
            scratch.target[output] = output == y
    else:
        scratch.target[0] = clip(y, forest.head[0].floor, forest.head[0].ceiling)


@inlined
def credit_categories(forest: Forest, event: Floats, y: float) -> None:
    """Keep each value's mean outcome. One cut of that sorts any number of values in two."""
    settings = forest.settings[0]
    outcome = y if settings.classifies else score(forest.head[0], y)
    for category in range(settings.numbers, len(event) - 1):
        if event[category] >= 0:
            value = forest.values[int(event[category])]
            value.count = min(value.count + 1, _OUTCOME_MEMORY)
            value.outcome += (outcome - value.outcome) / value.count
            # Equal outcomes must stay equal in other units, where their last bits differ.
            value.outcome = value.outcome + ROUNDER - ROUNDER
