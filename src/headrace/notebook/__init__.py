"""Learning a pandas DataFrame, through the same reader, log and step as `headrace run`."""

from headrace.notebook.learning import learn
from headrace.notebook.result import Result

__all__ = ["Result", "learn"]
