"""`headrace.learn`."""

import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import closing
from numbers import Real
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import pandas as pd
from msgspec import json

from headrace.errors import ConfigError
from headrace.features.schema import Kind
from headrace.learners.model import TargetTask
from headrace.learners.river_adapter import trust
from headrace.learners.river_adapter.building import name_objects
from headrace.notebook.frames import column_name, saved
from headrace.notebook.result import Result
from headrace.producers.dataset import open_dataset
from headrace.producers.holdout import check_share, picks
from headrace.producers.options import ReadOptions
from headrace.producers.planning import settings_for
from headrace.producers.replay.options import SendOptions
from headrace.producers.replay.replay import Replay
from headrace.producers.source import Dataset
from headrace.stream.log.embedded.log import EmbeddedLog
from headrace.stream.processor.records import Prediction
from headrace.stream.processor.state import State
from headrace.stream.runtime.local_worker import LocalWorker
from headrace.stream.settings import Settings

_STREAM = "frame"
_decode_prediction = json.Decoder(Prediction).decode


def learn(
    frame: pd.DataFrame,
    target: Hashable | None = None,
    *,
    models: Iterable[Any] = (),
    modules: Iterable[str] = (),
    task: TargetTask | None = None,
    features: Iterable[Hashable] = (),
    ignore: Iterable[Hashable] = (),
    kinds: Mapping[Any, Kind] | None = None,
    id: Hashable | None = None,
    window: int = 1_000,
    seed: int = 0,
    label_delay: int = 0,
    parameters: Mapping[str, Mapping[str, Any]] | None = None,
    positive: str | None = None,
    holdout: float | pd.DataFrame | None = None,
    clip: float | None = None,
    select: int | None = None,
    pca: int | None = None,
    pca_scaled: bool = False,
) -> Result:
    """Predict each row's target, then learn it, from the first row to the last.

    The arguments mean what the options of `headrace run` do; docs/notebook.md explains each.

    >>> frame = pd.DataFrame({"size": [1.5, 9.5, 2.5, 8.5], "box": ["small", "big"] * 2})
    >>> result = learn(frame, "box", models=["gaussian-nb"])
    >>> result.predict(pd.DataFrame({"size": [2.0, 9.0]}))["value"].tolist()
    ['small', 'big']
    """
    reading = ReadOptions(
        target=None if target is None else column_name(target),
        id=None if id is None else column_name(id),
        features=_names(features),
        ignore=_names(ignore),
        task=task,
        kind=tuple(f"{column_name(label)}={kind}" for label, kind in (kinds or {}).items()),
    )
    trust.allow_modules(modules)
    names, objects = name_objects(models)
    trust.allow_models(names)
    sending = SendOptions(label_delay=label_delay)
    chosen = {
        "models": names,
        "parameters": dict(parameters or {}),
        "window": window,
        "seed": seed,
        "positive": positive,
        "max_pending": max(len(frame), 1),
        "clip": clip,
        "select": select,
        "pca": pca,
        "pca_scaled": pca_scaled,
    }
    if holdout is not None and not isinstance(holdout, pd.DataFrame):
        frame, holdout = _split(frame, holdout, seed)
    with trust.using(objects), saved(frame) as path:
        dataset = open_dataset([str(path)], reading)
        settings = settings_for(dataset, chosen)
        for warning in dataset.warnings:
            warnings.warn(warning, stacklevel=2)
        states, predictions = _replay(dataset, settings, sending, path.parent)
    return Result(states, predictions, None if settings.id else frame.index, holdout, objects)


def _split(frame: pd.DataFrame, share: object, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    if not isinstance(share, Real):
        raise TypeError(f"holdout takes a share, such as 0.2, or a DataFrame, not {share!r}")
    check_share(float(share))
    held = np.fromiter(picks(float(share), seed), bool, len(frame))
    if held.all() or not held.any():
        raise ConfigError(f"{len(frame):,} rows are too few to hold out {share:g} of them")
    return frame[~held], frame[held]


def _names(labels: Iterable[Hashable]) -> tuple[str, ...]:
    return (labels,) if isinstance(labels, str) else tuple(map(column_name, labels))


def _replay(
    dataset: Dataset, settings: Settings, sending: SendOptions, folder: Path
) -> tuple[Sequence[State], list[Prediction]]:
    with closing(EmbeddedLog(folder)) as log:
        replay = Replay(log, _STREAM, dataset, sending, settings.shards)
        with (
            closing(LocalWorker(log, _STREAM, settings)) as worker,
            closing(replay.steps()) as steps,
        ):
            batches = (batch for _ in steps for batch in worker.catch_up(replay.ends, Event()))
            outputs = (output for batch in batches for each in batch for output in each.outputs)
            made = [_decode_prediction(out.value) for out in outputs if out.topic == "predictions"]
            return worker.states, made
