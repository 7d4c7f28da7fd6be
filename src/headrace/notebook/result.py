"""What `headrace.learn` returns."""

from collections.abc import Sequence
from functools import cached_property
from html import escape
from typing import Any

import pandas as pd

from headrace.notebook.frames import saved
from headrace.producers.dataset import open_dataset
from headrace.producers.options import ReadOptions
from headrace.producers.scoring import score_dataset
from headrace.service.dashboard.page import render_page
from headrace.service.dashboard.timeline import curve
from headrace.service.dashboard.view import stream_view
from headrace.stream.core.kept import KeptModels
from headrace.stream.core.records import Prediction
from headrace.stream.core.report import report
from headrace.stream.core.state import State


class Result:
    """The trained models, and how they did on the way."""

    def __init__(
        self, states: Sequence[State], made: Sequence[Prediction], index: "pd.Index[Any] | None"
    ) -> None:
        """`index` labels the rows, when the predictions' ids are row numbers."""
        self._states = states
        self.report = report(states)
        """What `headrace run --json` prints."""
        self.predictions = _table(made)
        """What was predicted for each row before its label was learned."""
        ids = pd.Index([each.id for each in made], name="id")
        self.predictions.index = ids if index is None else index[ids.to_numpy(int) - 1]

    @cached_property
    def curves(self) -> pd.DataFrame:
        """Each model's rolling accuracy or MAE, by the number of rows learned."""
        points = curve(self._states, self.report)
        return pd.DataFrame(
            points["scores"], pd.Index(points["learned"], name="learned"), dtype=float
        )

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row for each model. Columns are `total` and `rolling`, and under those the metrics."""
        rows = {
            name: {
                (span, metric): value
                for span, metrics in spans.items()
                for metric, value in metrics.items()
                if metric != "confusion"
            }
            for name, spans in (self.report["models"] | {"answer": self.report["answer"]}).items()
        }
        return pd.DataFrame.from_dict(rows, orient="index", dtype=float).rename_axis("model")

    def predict(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Answer for every row, learning nothing. `problem` says why a row has no answer."""
        models = KeptModels(self._states)
        with saved(frame) as path:
            dataset = open_dataset([str(path)], ReadOptions(), known=models.schema)
            made, problems = zip(*score_dataset(models, dataset), strict=True)
        reasons = [problem and problem.partition(": ")[2] for problem in problems]
        return _table(made).assign(problem=reasons).set_axis(frame.index)

    def __repr__(self) -> str:
        return "<Result: {learned:,} learned, {rejected:,} rejected, best {best}>".format_map(
            self.report
        )

    def _repr_html_(self) -> str:
        page = escape(render_page([stream_view(self._states)]))
        size = 'width="100%" height="720" style="border: 0"'
        return f'<iframe title="headrace" sandbox="allow-scripts" {size} srcdoc="{page}"></iframe>'


def _table(made: Sequence[Prediction]) -> pd.DataFrame:
    return pd.DataFrame([_row(prediction) for prediction in made])


def _row(prediction: Prediction) -> dict[str, Any]:
    row = {"value": prediction.value, "model": prediction.model}
    if prediction.verdict:
        row["verdict"] = prediction.verdict
    row |= {name: vote.value for name, vote in prediction.models.items()}
    leader = prediction.models.get(prediction.model or "")
    proba = (leader and leader.proba) or {}
    return row | {f"proba.{name}": share for name, share in proba.items()}
