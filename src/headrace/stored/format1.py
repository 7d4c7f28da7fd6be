"""Format 1, of 0.1, and its migration to format 2, which only added to it."""

from typing import Any

from headrace.stored.migration import Migration

_NO_STEPS = {"clip": None, "select": None, "pca": None, "pca_scaled": False}
_NO_LEVELS = [[], False, 0.0]


def _state(state: Any) -> Any:
    state["settings"] |= _NO_STEPS
    state["examples"] = {"entries": [], "rate": 1.0, "size": 0}
    if panel := state["panel"]:
        panel["steps"] = None
        members = panel["members"] if panel["task"] == "regression" else {}
        if "arf" in members:
            members["arf"]["model"]["target"][0] += _NO_LEVELS
        if "linear" in members:
            members["linear"]["model"]["target"] += _NO_LEVELS
    return state


# Notes and journalled settings have no number before format 3, so format2.py takes both kinds.
MIGRATIONS: dict[str, Migration] = {"State": _state}
