"""Read a whole dataset at once."""

from headrace.producers.dataset import open_dataset
from headrace.producers.options import ReadOptions


class Read:
    def __init__(self, *paths, known=None, seed=0, **options):
        dataset = open_dataset(
            list(map(str, paths)), ReadOptions(**options), known=known, seed=seed
        )
        self.dataset, self.schema, self.kinds = dataset, dataset.schema, dataset.schema.columns
        self.rows = [row for source in dataset.sources for rows in source.chunks() for row in rows]
        self.events = [row.fields for row in self.rows if not row.problem]
        self.problems = {row.line: row.problem for row in self.rows if row.problem}

    def column(self, name):
        return [event.get(name) for event in self.events]


def save(folder, content, name="data.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(folder, content, **options):
    return Read(save(folder, content), **options)
