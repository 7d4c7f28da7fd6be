"""Only `learners/river_private.py` may use a private part of River."""

import ast
import re
from importlib import import_module
from pathlib import Path

import pytest

import headrace

SOURCE = Path(headrace.__file__).parent
PICKLE = {"_Unpickler"}


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def imported(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)


def may_hold_rivers_objects(tree):
    return any({"river", "river_private", "river_adapter"} & {*path} for path in imported(tree))


def private_uses(tree, namespace):
    """Private imports, private attributes of other objects, and private names inherited."""
    found = {part for path in imported(tree) if path[0] == "river" for part in path}
    attributes = [node for node in ast.walk(tree) if isinstance(node, ast.Attribute)]
    defined = {node.attr for node in attributes if ast.unparse(node.value) == "self"}
    defined |= {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
    found |= {node.attr for node in attributes} - defined - PICKLE
    found |= {
        node.args[1].value
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("getattr", "hasattr")
        if isinstance(node.args[1], ast.Constant)
    }
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef):
            for parent in getattr(namespace.get(node.name), "__mro__", ()):
                if parent.__module__.partition(".")[0] == "river":
                    found |= defined & names_in(parent)
    return set(filter(is_private, found))


def names_in(parent):
    """Its methods, and the attributes that it gives an instance."""
    constructor = getattr(parent.__init__, "__code__", None)
    return {*vars(parent), *(constructor.co_names if constructor else ())}


def test_no_other_module_uses_a_private_part_of_river():
    uses = {}
    for path in SOURCE.rglob("*.py"):
        if may_hold_rivers_objects(tree := ast.parse(path.read_bytes())):
            name = ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts)
            if found := private_uses(tree, vars(import_module(name.removesuffix(".__init__")))):
                uses[name] = found
    assert "_river_rust" in uses.pop("headrace.learners.river_private")
    assert uses == {}


def test_no_other_module_handles_a_compiled_tree():
    pattern = re.compile(r"\.native\b|Native\w*Tree")
    users = [path.name for path in SOURCE.rglob("*.py") if pattern.search(path.read_text("utf-8"))]
    assert users == ["river_private.py"]


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("_river_rust", "from river._river_rust import stats"),
        ("_root", "def root(tree): return tree._root"),
        ("_root", "def root(tree): return getattr(tree, '_root')"),
        ("_multiclass", "class Ours(tree.HoeffdingTreeClassifier):\n def _multiclass(self): ..."),
        ("_root", "class Ours(tree.HoeffdingTreeClassifier):\n def root(self): return self._root"),
    ],
)
def test_each_kind_of_private_use_is_found(name, source):
    namespace = {}
    exec(source := f"from river import tree\n{source}", namespace)
    assert private_uses(ast.parse(source), namespace) == {name}
