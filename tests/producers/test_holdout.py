import pytest

from headrace.cli.files import share_or_file
from headrace.errors import ConfigError
from headrace.producers.dataset import open_dataset
from headrace.producers.options import ReadOptions
from tests.support import rows, write_csv


def lines(sources):
    return [
        row.line
        for source in sources
        for chunk in source.chunks()
        for row in chunk
        if not row.held_out
    ]


def split_of(path, share, seed=0, shuffle=False):
    options = ReadOptions(target="y", shuffle=shuffle)
    dataset = open_dataset([str(path)], options, seed=seed, holdout=share)
    # A resumed replay may read a file's start twice.
    next(dataset.sources[0].chunks())
    return lines(dataset.sources), lines(dataset.held_out)


@pytest.mark.parametrize("share", [0.01, 0.2, 1 / 3, 0.5, 0.9])
def test_every_row_is_on_one_side_and_the_share_is_exact(tmp_path, share):
    rest, held = split_of(write_csv(tmp_path / "rows.csv", rows(500)), share)
    assert sorted(rest + held) == list(range(2, 502))
    assert abs(len(held) - 500 * share) <= 1


def test_the_seed_alone_chooses_and_new_rows_move_no_old_one(tmp_path):
    path = write_csv(tmp_path / "rows.csv", rows(203))
    _, held = split_of(path, 0.2)
    assert split_of(path, 0.2, shuffle=True)[1] == held != split_of(path, 0.2, seed=1)[1]
    write_csv(path, rows(100), append=True)
    assert [line for line in split_of(path, 0.2)[1] if line <= 204] == held


def test_a_file_named_like_a_share_is_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert (share_or_file("0,5"), share_or_file("2024")) == (0.5, 2024)
    (tmp_path / "2024").touch()
    assert share_or_file("2024") == "2024"


@pytest.mark.parametrize("share", [0, 1, 20, -0.2])
def test_a_share_out_of_range_is_refused(tmp_path, share):
    with pytest.raises(ConfigError, match="between 0 and 1"):
        split_of(write_csv(tmp_path / "rows.csv", rows(5)), share)
