import json
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from tests import needs


def test_a_built_wheel_works_outside_the_checkout(data, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=needs.ROOT, check=True, capture_output=True)
    [wheel] = tmp_path.glob("*.whl")
    venv.create("env")
    install = ["pip", "--python", "env/bin/python", "install", "--no-deps", "--no-index", wheel]
    subprocess.run([sys.executable, "-m", *install], check=True, capture_output=True)
    # Borrow the dependencies. The checkout's own .pth file is not read from there.
    [site] = Path("env").glob("lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    command = ["env/bin/headrace", "run", data, "--target", "y", "--json"]
    assert json.loads(subprocess.check_output(command))["learned"] == 300
    where = ["env/bin/python", "-c", "import headrace; print(headrace.__file__)"]
    assert subprocess.check_output(where, text=True).startswith(str(site.resolve()))
