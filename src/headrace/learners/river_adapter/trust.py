"""The modules that this process's user has allowed. Stored data and HTTP never add to it."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import Any

from headrace.errors import ConfigError

NOT_MODELS = re.compile(r"\.(_?test(s|ing|_\w+)?|conftest|datasets|envs|evaluate|setup|__\w+)\b")
"""Submodules that run a program on import, or that read, write and download files."""


@dataclass
class Trusted:
    modules: set[str] = field(default_factory=set)
    """Named by the user. The classes of their submodules count too, but not the functions."""
    models: set[str] = field(default_factory=set)
    """Named in full by the user, so they may be defined in another module."""
    parts: set[tuple[str, str]] = field(default_factory=set)
    """The classes and functions in an estimator that the user's own code has just built."""

    def add(self, other: "Trusted") -> None:
        self.modules |= other.modules
        self.models |= other.models
        self.parts |= other.parts

    def covers(self, module: str) -> bool:
        return any(
            f"{module}.".startswith(f"{named}.") and not NOT_MODELS.search(module, len(named))
            for named in self.modules
        )


TRUSTED = Trusted()
TEXTCLUST = "river.cluster.textclust"
"""Its `Distances` looks up whatever attribute it is told to, so the user must name this module."""
OBJECTS: ContextVar[Mapping[str, Any]] = ContextVar("objects", default=MappingProxyType({}))
"""The estimators given to one call of `headrace.learn`, by the names that they run under."""


@contextmanager
def using(objects: Mapping[str, Any]) -> Iterator[None]:
    token = OBJECTS.set(objects)
    try:
        yield
    finally:
        OBJECTS.reset(token)


def is_estimator(name: str) -> bool:
    """Tell `MODULE:NAME` from the name of a built-in model."""
    return ":" in name


def allow_models(names: Iterable[str], folder: Path = Path()) -> None:
    """Trust the modules of these models. Call it only with what the user wrote."""
    for name in filter(is_estimator, names):
        module = name.partition(":")[0]
        if module != "object" and _is_module_name(module):
            allow_modules([module], folder)
            TRUSTED.models.add(name)


def allow_modules(modules: Iterable[str], folder: Path = Path()) -> None:
    """Trust these modules, and look for them in `folder` after the installed packages."""
    for module in [modules] if isinstance(modules, str) else modules:
        if not _is_module_name(module):
            raise ConfigError(f"{module!r} is not a module's name, such as shop.models")
        # These two have stricter rules, which naming them must not lift.
        if module == TEXTCLUST or module.partition(".")[0] not in ("river", "numpy"):
            TRUSTED.modules.add(module)
            if (path := str(folder.absolute())) not in sys.path:
                sys.path.append(path)


def _is_module_name(text: str) -> bool:
    return all(map(str.isidentifier, text.split(".")))


def how_to_allow(module: str) -> str:
    return f"if you trust {module}, add --module {module}, or in Python, modules=[{module!r}]"
