import pytest

from tests.support import rows, write_csv


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def data(tmp_path):
    return write_csv(tmp_path / "parcels.csv", rows(300))
