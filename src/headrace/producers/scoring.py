"""Passing a data set through kept models, which answer but do not learn."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from headrace.errors import EventError, SourceError
from headrace.producers.dataset import open_dataset
from headrace.producers.options import ReadOptions
from headrace.producers.required import lacks, require_columns
from headrace.producers.source import Dataset
from headrace.stream.core.kept import KeptModels
from headrace.stream.core.records import Prediction
from headrace.stream.schema import Schema


def open_to_score(
    sources: Sequence[str],
    options: ReadOptions,
    schema: Schema,
    fill_rates: Mapping[str, float],
    holdout: bool = False,
) -> Dataset:
    """Require the columns that the models use, and leave those that they never saw unread."""
    seen = {*schema.columns, schema.target}
    dataset = open_dataset(sources, options, known=schema, unused=lambda name: name not in seen)
    require_columns(dataset, fill_rates)
    for shape in dataset.shapes:
        if holdout and schema.target and schema.target not in shape.columns:
            raise SourceError(f"{lacks(shape, [schema.target])}, which is the target")
    return dataset


def score_dataset(
    models: KeptModels, dataset: Dataset, explain: int = 0
) -> Iterator[tuple[Prediction, str | None]]:
    """Yield a prediction for every row. A row that cannot be used has an empty one, and why."""
    rows = (
        (source, row) for source in dataset.sources for chunk in source.chunks() for row in chunk
    )
    key = dataset.schema.id
    for number, (source, row) in enumerate(rows, 1):
        # Among rows that have ids, a row's number could be taken for another's id.
        cell = row.fields.get(key) if key and key in dataset.schema.columns else number
        id = None if cell is None else str(cell)
        try:
            if row.problem:
                raise EventError(row.problem)
            yield models.predict(row.fields, id, explain), None
        except EventError as error:
            yield Prediction(id, None, None, {}), f"{source.name}:{row.line}: {error}"


def add_holdout(report: dict[str, Any], models: KeptModels, holdout: Dataset) -> list[str]:
    """Put each model's scores on a hold-out in the report. List why any rows were left out."""
    unusable = [problem for _, problem in score_dataset(models, holdout) if problem]
    for name, scores in models.holdout_scores().items():
        (report["answer"] if name == "answer" else report["models"][name])["holdout"] = scores
    return unusable


def unscored(problems: list[str]) -> str:
    return f"{len(problems):,} hold-out rows could not be scored. The first: {problems[0]}"
