"""Things that a user's machine may lack. Without one a test skips, but in CI it fails."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("HEADRACE_DATA", ROOT.parent / "shared" / "data"))


def missing(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def data(name):
    if not (DATA / name).exists():
        missing(f"needs {name}: set HEADRACE_DATA to the folder of public data")
    return DATA / name


def program(name):
    return shutil.which(name) or missing(f"needs {name} on the PATH")
