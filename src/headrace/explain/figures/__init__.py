"""An inspection laid out as figures, which the terminal and the dashboard only have to draw."""

from typing import Any

from headrace.explain.figures import overview, performance
from headrace.explain.figures.panels import Section


def sections(found: dict[str, Any]) -> list[Section]:
    """Give a section for each examined model, then one for the stream."""
    models = [Section(name, list(performance.figures(found, name))) for name in found["examined"]]
    return [*models, Section(None, list(overview.figures(found)))]
