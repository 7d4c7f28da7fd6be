"""`headrace.load`."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from headrace.learners.river_adapter import trust
from headrace.notebook.estimator import estimator
from headrace.stream.log.opening import open_log
from headrace.stream.store.recovery import read_states


def load(
    stream: str,
    model: str | None = None,
    *,
    state: str | Path | None = None,
    kafka: str | None = None,
    modules: Iterable[str] = (),
) -> Any:
    """Copy a kept model, by default the one that leads, as a River estimator.

    `modules` are those of yours that the stream's models may import.
    """
    trust.allow_modules(modules)
    with closing(open_log(kafka, Path(state) if state else None, create=False)) as log:
        return estimator(read_states(log, stream), model)
