"""Stored states that every release must open: an embedded log, and what it should give."""

import json
import lzma
import sqlite3
from contextlib import closing

import pytest

from tests import needs

FOLDER = needs.ROOT / "tests" / "fixtures"


def save(name, folder, expected):
    """Never overwrites: only the fixtures of a format that is not yet released may be deleted."""
    with closing(sqlite3.connect(folder / "log.db")) as db:
        db.execute("VACUUM")
    with (FOLDER / f"{name}.db.xz").open("xb") as file:
        file.write(lzma.compress((folder / "log.db").read_bytes()))
    (FOLDER / f"{name}.json").write_text(json.dumps(expected, indent=1) + "\n")


def unpack(name, folder):
    """Put the log in a folder, and return what it should give."""
    (folder / "log.db").write_bytes(lzma.decompress((FOLDER / f"{name}.db.xz").read_bytes()))
    return json.loads((FOLDER / f"{name}.json").read_text())


def roughly(expected):
    """Another machine or NumPy may differ in the last bits."""
    if isinstance(expected, dict):
        return {key: roughly(value) for key, value in expected.items()}
    if isinstance(expected, list):
        return list(map(roughly, expected))
    return pytest.approx(expected, rel=1e-6) if isinstance(expected, float) else expected
