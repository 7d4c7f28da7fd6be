"""An inspection laid out once for people. The terminal and the page only have to draw it."""

from typing import Any

from headrace.explain.figures import overview, performance
from headrace.explain.figures.types import Section


def sections(found: dict[str, Any]) -> list[Section]:
    """Give a section for each examined model, then one for the stream."""
    models = [Section(name, list(performance.exhibits(found, name))) for name in found["examined"]]
    return [*models, Section(None, list(overview.exhibits(found)))]
