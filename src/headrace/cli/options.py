"""Options that several commands share."""

import re
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

from headrace.errors import ConfigError
from headrace.learners.river_adapter import trust
from headrace.producers.options import ReadOptions
from headrace.producers.replay.options import SendOptions
from headrace.stream.log.opening import open_log
from headrace.stream.log.protocol import Log
from headrace.stream.topics import check_name, name_from

_PARAMETER = r"([\w-]+|[\w.]+:\w+)\.(\w+) *= *\[?(.+?)\]?"


@dataclass(frozen=True, kw_only=True)
class LogOptions:
    kafka: Annotated[str | None, Parameter(metavar="HOST:PORT")] = None
    """Use this Kafka cluster."""
    state: Annotated[Path | None, Parameter(metavar="DIR")] = None
    """Use the embedded log in this folder. With neither, run and demo keep nothing, and the
    other commands use .headrace."""
    module: tuple[str, ...] = ()
    """A module of yours that the stream's models may import; repeat it for several."""

    def open(self, create: bool = True) -> closing[Log]:
        trust.allow_modules(self.module)
        return closing(open_log(self.kafka, self.state, create))


@dataclass(frozen=True, kw_only=True)
class LearnOptions:
    model: tuple[str, ...] = ()
    """A model to run, or a River estimator as MODULE:NAME; repeat it for several. Default: those
    that suit the columns."""
    param: tuple[str, ...] = ()
    """MODEL.NAME=VALUE sets a parameter. Several values, as in arf.n_models=5,10,20, race."""
    clip: float | None = None
    """Clip numbers at this many deviations from their column's centre."""
    select: int | None = None
    """Learn from this many columns, those most related to the target."""
    pca: int | None = None
    """Replace the number columns by this many principal components."""
    pca_scaled: bool | None = None
    """Standardise the columns for --pca."""
    seed: int | None = None
    """Seeds the models, any shuffling and any split. Default: 0."""
    window: int | None = None
    """How many events the rolling scores cover. Default: 1,000."""
    positive: str | None = None
    """The class to catch, such as spam. Each prediction then has a verdict, which may be unsure."""
    false_positive_budget: float | None = None
    """The share of the other class that may get the positive verdict. Default: 0.002."""

    def as_settings(self) -> dict[str, object]:
        """The settings that were given, by their names in headrace.toml."""
        models = [name.strip() for listed in self.model for name in listed.split(",")]
        trust.allow_models(models)
        renamed = {"models": models or None, "parameters": _parameters(self.param) or None}
        given = asdict(self) | {"model": None, "param": None} | renamed
        return {key: value for key, value in given.items() if value is not None}


def _parameters(settings: Sequence[str]) -> dict[str, dict[str, object]]:
    """Read `--param`.

    >>> _parameters(["arf.n_models=5,10", "arf.n_models=20", "arf.tau=.5", "tree.prune=false"])
    {'arf': {'n_models': [5, 10, 20], 'tau': 0.5}, 'tree': {'prune': False}}
    """
    listed: dict[str, dict[str, list[object]]] = {}
    for setting in settings:
        if not (match := re.fullmatch(_PARAMETER, setting.strip())):
            raise ConfigError(
                f"--param takes MODEL.NAME=VALUE, as in arf.n_models=20, not {setting!r}"
            )
        values = listed.setdefault(match[1], {}).setdefault(match[2], [])
        values += [_value(text.strip()) for text in match[3].split(",")]
    return {
        model: {name: values if values[1:] else values[0] for name, values in given.items()}
        for model, given in listed.items()
    }


def _value(text: str) -> object:
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return {"true": True, "false": False}.get(text.lower(), text)


@dataclass(frozen=True, kw_only=True)
class WatchOptions:
    dashboard: Annotated[bool, Parameter(negative=())] = False
    """Open the live dashboard, and keep it up until Ctrl-C."""
    port: int | None = None
    """Serve the dashboard on this port. Default: 8470, or any free port if that is taken."""
    report: Path | None = None
    """Save the dashboard's view as one HTML file."""


def _flat(group: str, order: int) -> Parameter:
    return Parameter(name="*", group=Group(group, sort_key=order))


Reading = Annotated[ReadOptions, _flat("Reading", 1)]
Learning = Annotated[LearnOptions, _flat("Learning", 2)]
Sending = Annotated[SendOptions, _flat("Sending", 3)]
Where = Annotated[LogOptions, _flat("Log", 4)]
Watching = Annotated[WatchOptions, _flat("Dashboard", 5)]

Source = Annotated[
    str,
    Parameter(help="CSV, TSV, JSON Lines, Parquet, xlsx or mailboxes; - is standard input."),
]
StreamName = Annotated[
    str | None, Parameter(help="The stream's name. Default: the first source's file stem.")
]
Stream = Annotated[str, Parameter(help="The stream's name.")]
AsJson = Annotated[
    bool, Parameter(name="--json", negative=(), help="Print JSON, and nothing else.")
]


def stream_name(name: str | None, sources: Sequence[str]) -> str:
    if not sources:
        raise ConfigError("name a file to read, or - for standard input")
    if name is not None:
        check_name(name)
        return name
    if sources[0] == "-":
        return "stdin"
    return name_from(Path(re.sub(r"\.(gz|bz2|xz)$", "", sources[0])).absolute().stem.lstrip("."))


def check_not_input(output: Path | None, *inputs: str | Path | None) -> None:
    for each in inputs:
        if output and each and output.exists() and Path(each).exists() and output.samefile(each):
            raise ConfigError(f"{output} is also being read; write to another file")
