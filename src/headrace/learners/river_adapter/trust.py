"""The code that this process's user has named. Stored data and HTTP never add to it."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from headrace.errors import ConfigError


@dataclass
class Trusted:
    modules: set[str] = field(default_factory=set)
    """Named by the user. Their submodules count too."""
    models: set[str] = field(default_factory=set)
    """Named in full by the user, so they may be defined in another module."""
    objects: dict[str, Any] = field(default_factory=dict)
    """The estimators given to `headrace.learn`, by the names that they run under."""
    parts: set[tuple[str, str]] = field(default_factory=set)
    """The classes and functions in an estimator that the user's own code has just built."""
    packages: set[str] = field(default_factory=set)
    """The libraries of its estimators. Learning adds classes: a network makes its optimiser."""

    def add(self, other: "Trusted") -> None:
        self.modules |= other.modules
        self.models |= other.models
        self.objects = other.objects | self.objects
        self.parts |= other.parts
        self.packages |= other.packages

    def covers(self, module: str) -> bool:
        return any(is_within(module, named) for named in self.modules)


TRUSTED = Trusted()


def is_estimator(name: str) -> bool:
    """Tell `MODULE:NAME` from the name of a built-in model."""
    return ":" in name


def is_within(module: str, package: str) -> bool:
    return f"{module}.".startswith(f"{package}.")


def allow_models(names: Iterable[str], folder: Path = Path()) -> None:
    """Trust the modules of these models. Call it only with what the user wrote."""
    for name in filter(is_estimator, names):
        module = name.partition(":")[0]
        if name not in TRUSTED.objects and _is_module_name(module):
            allow_modules([module], folder)
            TRUSTED.models.add(name)


def allow_modules(modules: Iterable[str], folder: Path = Path()) -> None:
    """Trust these modules, and look for them in `folder` after the installed packages."""
    for module in [modules] if isinstance(modules, str) else modules:
        if not _is_module_name(module):
            raise ConfigError(f"{module!r} is not a module's name, such as shop.models")
        # These two have stricter rules, which naming them must not lift.
        if module.partition(".")[0] not in ("river", "numpy"):
            TRUSTED.modules.add(module)
            if (path := str(folder.absolute())) not in sys.path:
                sys.path.append(path)


def _is_module_name(text: str) -> bool:
    return all(map(str.isidentifier, text.split(".")))


def how_to_allow(module: str) -> str:
    return f"if you trust {module}, add --module {module}, or in Python, modules=[{module!r}]"
