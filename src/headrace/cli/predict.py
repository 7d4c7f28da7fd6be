"""`headrace predict`."""

import sys
from contextlib import nullcontext
from pathlib import Path

from msgspec import json

from headrace.cli.console import say
from headrace.cli.options import LogOptions, Reading, Source, Stream, Where, check_not_input
from headrace.producers.options import ReadOptions


def predict(
    stream: Stream,
    /,
    *sources: Source,
    predictions: Path | None = None,
    explain: int = 0,
    reading: Reading = ReadOptions(),
    where: Where = LogOptions(),
) -> None:
    """Score files with a stream's models, without learning. Prints JSON Lines, one for each row.

    Parameters
    ----------
    predictions
        Write to this file instead.
    explain
        Add this many of the words or features that weighed most.
    """
    from headrace.explain.reasons import explainer
    from headrace.producers.replay.memory import StreamMemory
    from headrace.producers.scoring import fill_rates, open_to_score, score_dataset
    from headrace.stream.processor.predictor import Predictor
    from headrace.stream.store.recovery import read_states

    check_not_input(predictions, *sources)
    with where.open(create=False) as log:
        models = Predictor.trained(read_states(log, stream))
        reading = StreamMemory(log, stream).options(reading)
    dataset = open_to_score(sources, reading, models.schema, fill_rates(models))
    with predictions.open("wb") if predictions else nullcontext(sys.stdout.buffer) as file:
        for prediction, _, problem in score_dataset(models, dataset, explainer(explain)):
            if problem:
                say(problem)
            file.write(json.encode(prediction) + b"\n")
        file.flush()
