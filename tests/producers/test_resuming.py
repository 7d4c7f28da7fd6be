"""A file is resumed as it was first read, whichever options are left out the second time."""

import json

import pytest

from headrace.cli.app import run_command
from tests.support import rows, write_csv

ROWS = list(rows(60))
LEARN = ["--target=y", "--model=linear"]


@pytest.fixture
def cli(tmp_path, capsys):
    def call(*arguments, status=0):
        code = run_command([*map(str, arguments), "--json", "--state", str(tmp_path / "state")])
        out, err = capsys.readouterr()
        assert code == status, err
        return err if status else json.loads(out)

    return call


def test_a_shuffle_resumes_without_its_seed(cli, tmp_path):
    path = write_csv(tmp_path / "s.csv", ROWS)
    first = cli("run", path, *LEARN, "--shuffle", "--seed=5")
    assert cli("run", path, "--shuffle") == first
    assert cli("replay", path, "--shuffle")["sent_before"] == 60
    assert "not in that order" in cli("run", path, "--shuffle", "--seed=6", status=1)
