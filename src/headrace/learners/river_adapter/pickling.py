"""Pickle with an allow-list. docs/models.md says what it admits.

A name is checked before its module is imported, and then by where the object is defined, as
modules re-export what they import. An estimator calls what it holds, so a forged state can call
whatever it can name, with any arguments: admit nothing that reaches files or attributes by name.
"""

import io
import pickle
import re
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from inspect import isroutine
from random import Random
from typing import Any, ClassVar

import numpy as np

from headrace.learners.river_adapter.repeatability import SortedSet
from headrace.learners.river_adapter.trust import NOT_MODELS, TEXTCLUST, TRUSTED

Global = tuple[str, str]

_RIVER_PACKAGES = """
    _river_rust active anomaly base cluster compat compose conf covariance drift dummy ensemble
    facto feature_extraction feature_selection forest imblearn linear_model metrics misc
    model_selection multiclass multioutput naive_bayes neighbors neural_net optim preprocessing
    proba reco rules sketch stats time_series tree utils bandit
"""
"""Not `datasets`, `stream`, `evaluate` or `checks`, which read, write and download files."""
_PLAIN_MODULES = ("_operator", "array", "decimal", "fractions", "math", "statistics")
"""The standard library's modules whose members a user's code may put in an estimator."""


def _globals(table: dict[str, str]) -> set[Global]:
    return {(module, name) for module, names in table.items() for name in names.split()}


_BUILDERS = _globals(
    {
        "builtins": "bool complex dict float frozenset int iter list object range slice tuple",
        "collections": "Counter OrderedDict defaultdict deque",
        "datetime": "date datetime timedelta timezone",
        "functools": "partial",
        "itertools": "count",
        "operator": "itemgetter",
        "random": "Random",
        "re": "_compile",
        "statistics": "NormalDist",
        "types": "SimpleNamespace",
        "numpy": "dtype bool float32 float64 int32 int64",
        "numpy._core.multiarray": "scalar",
        "numpy._core.numeric": "_frombuffer",
        "numpy.random._mt19937": "MT19937",
        "numpy.random._pcg64": "PCG64",
        "numpy.random._pickle": "__bit_generator_ctor __generator_ctor __randomstate_ctor",
        "numpy.random.bit_generator": "SeedSequence __pyx_unpickle_SeedSequence",
    }
)
_HELD = _globals(
    {"builtins": "abs len max min str sum", "copy": "deepcopy", "numpy": "array ones zeros"}
)
"""Estimators hold these, as the factory of a defaultdict for one. No opcode may call them."""
_TEXT_METHODS = ("casefold", "findall", "finditer", "lower", "split", "strip", "upper")


class RefusedError(pickle.UnpicklingError):
    """`module` is set if naming it would help."""

    def __init__(self, message: str, module: str | None = None) -> None:
        super().__init__(message)
        self.module = module


def is_river(module: str) -> bool:
    package, _, rest = module.partition(".")
    in_package = package == "river" and rest.partition(".")[0] in _RIVER_PACKAGES.split()
    return in_package and module != TEXTCLUST and not NOT_MODELS.search(module)


def admits_classes(module: str) -> bool:
    return is_river(module) or TRUSTED.covers(module)


def dumps(estimator: Any, visit: Callable[[Any], None] | None = None) -> bytes:
    """`visit` is given each instance of a class in the state, before that is written."""

    class Visiting(pickle.Pickler):
        def reducer_override(self, part: Any) -> Any:
            if visit and not isinstance(part, type):
                visit(part)
            return NotImplemented

    file = io.BytesIO()
    # A new thread has an empty stack, so what is too deep to save does not vary by caller.
    with ThreadPoolExecutor(1) as thread:
        thread.submit((Visiting if visit else pickle.Pickler)(file, 5).dump, estimator).result()
    return file.getvalue()


def loads(data: bytes) -> Any:
    return _Strict(io.BytesIO(data)).load()


_passed: set[Global] = set()


def reload(data: bytes) -> Any:
    """Load what this process has just dumped. The slow, strict pass runs only for new globals."""
    unpickler = _Quick(data, _admit)
    estimator = unpickler.load()
    if not unpickler.seen <= _passed:
        loads(data)
        _passed.update(unpickler.seen)
    return estimator


def trust_parts(estimator: Any) -> None:
    """Admit what the user's own code has put into a new estimator."""
    try:
        unpickler = _Quick(dumps(estimator), _resolve)
        unpickler.load()
    except Exception:
        return  # The model is set aside for this when it is made.
    for module, name in unpickler.seen:
        if module in _PLAIN_MODULES or not _has_own_rules(module):
            TRUSTED.parts.add((module, name))


def _has_own_rules(module: str) -> bool:
    return module.partition(".")[0] in ("river", "numpy", *sys.stdlib_module_names)


def _resolve(module: str, name: str) -> Any:
    found: Any = sys.modules.get(module) or import_module(module)
    for part in name.split("."):
        found = getattr(found, part)
    return found


def _admit(module: str, name: str) -> Any:
    if (key := (module, name)) in _SUBSTITUTES:
        return _SUBSTITUTES[key]
    if key in _BUILDERS or key in _HELD or key in TRUSTED.parts:
        return _resolve(module, name)
    refusal = f"{module}.{name} is not allowed"
    if not admits_classes(module):
        can_help = module == TEXTCLUST or not _has_own_rules(module)
        raise RefusedError(refusal, module if can_help else None)
    if (found := _defined_in(module, name)) is None:
        raise RefusedError(refusal)
    if not (isinstance(found, type) or is_river(module) or module in TRUSTED.modules):
        raise RefusedError(refusal, module)
    return found


def _defined_in(module: str, name: str) -> Any:
    """Find a class or function. `getattr` would make a lazy package import its submodules."""
    found: Any = sys.modules.get(module) or import_module(module)
    for part in name.split("."):
        member = getattr(found, "__dict__", {}).get(part)
        if isinstance(found, type) and not isinstance(member, type | staticmethod):
            return None  # An unbound method would take any object as its `self`.
        found = member.__func__ if isinstance(member, staticmethod) else member
        is_code = isinstance(found, type) or isroutine(found)
        if "__" in part or not is_code or getattr(found, "__module__", None) != module:
            return None
    return found


def _method(owner: Any, name: str) -> Any:
    """Pickle spells a bound method as a call of `getattr`, which could reach anything."""
    if (owner is str or isinstance(owner, re.Pattern)) and name in _TEXT_METHODS:
        return getattr(owner, name)
    if type(owner) is Random and not name.startswith("_"):
        return getattr(owner, name)
    of_class = getattr(owner if isinstance(owner, type) else type(owner), name, None)
    if "__" not in name and isroutine(of_class):
        module = getattr(of_class, "__module__", None) or ""
        found = getattr(owner, name)  # The instance may hold something else under that name.
        is_method = getattr(found, "__func__", None) is getattr(of_class, "__func__", of_class)
        if is_method and admits_classes(module):
            return found
    raise RefusedError(f"the attribute {name} of a {type(owner).__name__} is not allowed")


def _empty_array(kind: Any, *_: Any) -> Any:
    """Start an array, which its state then fills. `ndarray` itself takes bytes as pointers."""
    if kind is not _empty_array:
        raise RefusedError("calling ndarray is not allowed")
    return np.empty(0)


_SUBSTITUTES: dict[Global, Any] = {
    ("builtins", "getattr"): _method,
    ("builtins", "set"): SortedSet,
    ("numpy", "ndarray"): _empty_array,
    ("numpy._core.multiarray", "_reconstruct"): _empty_array,
}


class _Quick(pickle.Unpickler):
    def __init__(self, data: bytes, find: Callable[[str, str], Any]) -> None:
        super().__init__(io.BytesIO(data))
        self._find = find
        self.seen: set[Global] = set()

    def find_class(self, module: str, name: str) -> Any:
        self.seen.add((module, name))
        return self._find(module, name)


def _guarded(opcode: bytes, depth: int, check: str) -> dict[int, Any]:
    """Check the object so deep in the stack before the opcode acts on it."""
    load: Any = pickle._Unpickler.dispatch[opcode[0]]

    def guarded(unpickler: Any) -> None:
        getattr(unpickler, check)(unpickler.stack[-depth])
        load(unpickler)

    return {opcode[0]: guarded}


def _refuse_opcode(unpickler: Any) -> None:
    raise RefusedError("an opcode that headrace never writes is not allowed")


class _Strict(pickle._Unpickler):
    """The unpickler written in Python, since only that lets each call be checked."""

    dispatch: ClassVar[dict[int, Any]] = (
        pickle._Unpickler.dispatch
        | _guarded(pickle.REDUCE, 2, "check_call")
        | _guarded(pickle.NEWOBJ, 2, "check_call")
        | _guarded(pickle.NEWOBJ_EX, 3, "check_call")
        | _guarded(pickle.BUILD, 2, "check_change")
        | dict.fromkeys(
            pickle.INST + pickle.OBJ + pickle.EXT1 + pickle.EXT2 + pickle.EXT4, _refuse_opcode
        )
    )

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self._callable: set[int] = set()

    def find_class(self, module: str, name: str) -> Any:
        found, key = _admit(module, name), (module, name)
        is_class = isinstance(found, type) and key not in _HELD
        if is_class or key in _BUILDERS or key in _SUBSTITUTES:
            self._callable.add(id(found))
        return found

    def check_call(self, target: Any) -> None:
        if id(target) not in self._callable:
            raise RefusedError(f"calling {getattr(target, '__name__', 'that')} is not allowed")

    def check_change(self, target: Any) -> None:
        if isinstance(target, type) or isroutine(target):
            raise RefusedError("changing a class or a function is not allowed")
