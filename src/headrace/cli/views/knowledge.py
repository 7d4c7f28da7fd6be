"""What the models have learned, as an outline."""

from typing import Any

from rich.tree import Tree

from headrace.cli.console import console, printable
from headrace.cli.views.scores import figure

_ITEMS_SHOWN = 15


def print_knowledge(knowledge: dict[str, dict[str, Any]]) -> None:
    for name, described in knowledge.items():
        tree = Tree(name)
        _add(tree, described)
        console().print(tree)


def _add(tree: Tree, described: dict[str, Any] | list[Any]) -> None:
    items = list(described.items() if isinstance(described, dict) else enumerate(described))
    for key, value in items[:_ITEMS_SHOWN]:
        inner = value.values() if isinstance(value, dict) else value
        if isinstance(value, dict | list) and any(isinstance(each, dict) for each in inner):
            _add(tree.add(printable(key)), value)
        else:
            tree.add(printable(f"{key}: {_inline(value)}"))
    if len(items) > _ITEMS_SHOWN:
        tree.add(f"and {len(items) - _ITEMS_SHOWN:,} more, which --json shows")


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_inline(each)}" for key, each in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(_inline, value))
    return figure(value) if isinstance(value, float) else str(value)
