"""Learning a DataFrame as `headrace run` learns a file, and using kept models in Python."""

from headrace.notebook.learning import learn, load
from headrace.notebook.result import Result

__all__ = ["Result", "learn", "load"]
