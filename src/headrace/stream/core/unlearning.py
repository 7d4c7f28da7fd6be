"""Taking an example back from the models, and teaching them its right label."""

from typing import Any

from headrace.learners.model import Counting, Features
from headrace.stream.core.panel import Panel, to_vote
from headrace.stream.core.state import State

_MAX_REPEATS = 10


def replace_label(
    state: State, panel: Panel, x: Features, wrong: Any, right: Any, learned_by: list[str]
) -> None:
    _teach(panel, x, right, insist_on=unlearn(panel, x, wrong, learned_by))


def unlearn(panel: Panel, x: Features, y: Any, learned_by: list[str]) -> list[str]:
    """Take an example back, and name the models that cannot give it up."""
    unable = []
    for name in filter(learned_by.__contains__, panel.contenders):
        if isinstance(model := panel.on_raw_events(name), Counting):
            model.unlearn(x, y)
        else:
            unable.append(name)
    return unable


def _teach(panel: Panel, x: Features, y: Any, insist_on: list[str]) -> None:
    """Where the wrong class stays, the right one once may only cancel it, so it is repeated."""
    x = panel.prepared(x)
    for name in panel.contenders:
        model = panel.members[name].model
        model.learn(x, y)
        for _ in range(_MAX_REPEATS if name in insist_on and isinstance(y, str) else 0):
            if to_vote(model.predict(x)).value == y:
                break
            model.learn(x, y)
