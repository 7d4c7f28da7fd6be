"""How the functions of this package are compiled and cached."""

from collections.abc import Callable
from hashlib import sha256
from importlib.resources import files
from typing import Any, TypeVar, cast

from numba import njit, typeof

F = TypeVar("F", bound=Callable[..., Any])

# Nothing is allocated, so arrays need no reference counts, which would cost more than the work.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INNER: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}


def inlined(function: F) -> F:
    """Compile a function that runs for every event, into its callers."""
    return cast(F, njit(forceinline=True, **_INNER)(function))


def compiled(function: F) -> F:
    """Compile a function that only compiled code calls."""
    return cast(F, njit(**_INNER)(function))


def entry_point(function: F) -> F:
    """Compile a function that Python calls, always with arguments of the same types.

    They are worked out once: for so many arrays, that takes longer than learning an event.
    """
    dispatcher, machine_code = _kept_on_disk(function), None

    def call(*arguments: Any) -> Any:
        nonlocal machine_code
        if machine_code is None:
            machine_code = dispatcher.compile(tuple(map(typeof, arguments)))
        return machine_code(*arguments)

    return cast(F, call)


def _kept_on_disk(function: Callable[..., Any]) -> Any:
    # Numba names its cache after the function, and notices changes to that one file alone.
    function.__qualname__ += f"_{_fingerprint()}"
    try:
        return njit(cache=True, nogil=True, **_OPTIONS)(function)
    except RuntimeError:  # No folder can be written to, so each process compiles for itself.
        return njit(nogil=True, **_OPTIONS)(function)


def _fingerprint() -> str:
    learners = files("headrace.learners")
    # Compiled code holds the constants that it imports, so their modules count too.
    imported = learners / "fast_forest/layout.py", learners / "preprocessing/frozen_scaling.py"
    sources = [*imported, *(learners / "fast_forest/compiled").iterdir()]
    texts = sorted(source.read_bytes() for source in sources if source.name.endswith(".py"))
    return sha256(b"".join(texts)).hexdigest()[:12]
