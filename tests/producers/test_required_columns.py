"""Scoring needs the columns that the models use, and nothing needs or keeps an ignored one."""

import json
from contextlib import closing

import pandas as pd
import pytest

import headrace
from headrace.cli.app import run_command
from headrace.errors import SourceError
from headrace.stream.log.embedded.log import EmbeddedLog
from headrace.stream.settings import Settings
from tests.support import learn_waiting, published, raw, rows, write_csv

ROWS = [
    row | {"email": f"secret{n}@example.com", "blank": None, "ref": f"r{n}"}
    for n, row in enumerate(rows(120))
]
LEARN = ["--target", "y", "--model", "linear", "--ignore", "email"]


def without(records, *names, **renamed):
    return [{renamed.get(k, k): v for k, v in row.items() if k not in names} for row in records]


def write_jsonl(path, records):
    lines = (json.dumps({k: v for k, v in row.items() if v is not None}) for row in records)
    path.write_text("\n".join(lines) + "\n")
    return path


@pytest.fixture
def cli(tmp_path, capfd):
    def command(*arguments, status=0):
        code = run_command([*map(str, arguments), "--state", str(tmp_path / "state")])
        out, err = capfd.readouterr()
        assert code == status, err
        return err if status else out

    return command


@pytest.fixture
def trained(cli, tmp_path):
    path = write_csv(tmp_path / "s.csv", ROWS)
    cli("run", path, *LEARN, "--id", "ref")
    return [json.loads(line)["models"] for line in cli("predict", "s", path).splitlines()]


@pytest.mark.parametrize("write", [write_csv, write_jsonl])
def test_predict_names_a_missing_column_and_the_nearest(cli, trained, tmp_path, write):
    kept = tmp_path / "out.jsonl"
    kept.write_text("earlier")
    renamed = write(tmp_path / "new", without(ROWS, size="size_cm"))
    said = cli("predict", "s", renamed, "--predictions", kept, status=1)
    assert "no column 'size' (is it 'size_cm'?)" in said
    assert kept.read_text() == "earlier"
    dropped = write(tmp_path / "new", without(ROWS[:1], "colour"))
    assert "no column 'colour', which" in cli("predict", "s", dropped, status=1)
    assert cli("predict", "s", dropped, "--ignore", "colour").count("\n") == 1


def test_predict_needs_no_other_column_and_reads_none(cli, trained, tmp_path):
    lean = [row | {"when": "01/02/2024"} for row in without(ROWS, "email", "blank", "ref", "y")]
    for options in ([], ["--ignore", "email"]):
        lines = cli("predict", "s", write_csv(tmp_path / "new.csv", lean), *options).splitlines()
        assert [json.loads(line)["models"] for line in lines] == trained


def test_a_row_without_an_id_is_not_given_that_of_another(cli, trained, tmp_path):
    path = write_csv(tmp_path / "new.csv", [ROWS[0] | {"ref": 2}, ROWS[1] | {"ref": None}])
    ids = [json.loads(line)["id"] for line in cli("predict", "s", path).splitlines()]
    assert ids == ["2", None]


def test_optional_and_sparse_keys_may_be_absent_unless_renamed(cli, tmp_path):
    sparse = [
        row | {f"tag{n % 40}": 1, "coupon": "a" if n % 4 == 0 else None}
        for n, row in enumerate(ROWS)
    ]
    cli("run", write_jsonl(tmp_path / "s.jsonl", sparse), *LEARN)
    cli("predict", "s", write_jsonl(tmp_path / "one.jsonl", without(sparse[:1], "noise")))
    cli("predict", "s", write_jsonl(tmp_path / "plain.jsonl", ROWS))
    renamed = write_jsonl(tmp_path / "new.jsonl", without(sparse, coupon="coupons"))
    assert "'coupon' (is it 'coupons'?)" in cli("predict", "s", renamed, status=1)


def test_a_declared_column_that_never_had_a_value_is_not_needed(cli, tmp_path):
    cli("run", write_csv(tmp_path / "s.csv", ROWS), *LEARN, "--kind", "blank=number")
    cli("predict", "s", write_csv(tmp_path / "new.csv", without(ROWS, "blank")))


@pytest.mark.parametrize("column", ["size", "y"])
def test_a_holdout_file_is_checked_before_anything_is_learned(cli, tmp_path, column):
    train = write_csv(tmp_path / "s.csv", ROWS)
    test = write_csv(tmp_path / "test.csv", without(ROWS, column))
    assert f"no column '{column}'" in cli("run", train, *LEARN, "--holdout", test, status=1)
    assert "no stream 's'" in cli("inspect", "s", status=1)


def test_frames_need_the_columns_but_a_single_dict_does_not():
    frame = pd.DataFrame(ROWS)
    options = {"models": ["linear"], "ignore": ["email"]}
    result = headrace.learn(frame, "y", **options)
    renamed = frame.rename(columns={"size": "sizes"})
    with pytest.raises(SourceError, match=r"^the frame has no column 'size' \(is it 'sizes'"):
        result.predict(renamed)
    with pytest.raises(SourceError, match="no column 'size'"):
        headrace.learn(frame, "y", holdout=renamed, **options)
    assert result.predict(frame.drop(columns=["email", "blank"])).equals(result.predict(frame))
    unknown = result.predict(frame.head(1).assign(size=None))["linear"].iloc[0]
    assert result.estimator("linear").predict_one(without(ROWS, "size", "y")[0]) == unknown


@pytest.mark.parametrize("command", ["run", "replay"])
@pytest.mark.parametrize("option", [["--ignore", "email"], ["--kind", "email=ignored"], []])
def test_a_later_file_may_lack_an_ignored_column(cli, trained, tmp_path, command, option):
    cli(command, write_csv(tmp_path / "new.csv", without(ROWS, "email")), "--name", "s", *option)


def test_a_file_may_lack_the_only_column_that_the_settings_name(cli, tmp_path):
    settings = Settings(target="y", models=("linear",), ignore=("email",))
    with closing(EmbeddedLog(tmp_path / "state")) as log:
        learn_waiting(log, "s", settings)
        cli("replay", write_csv(tmp_path / "s.csv", without(ROWS, "email")))
        assert learn_waiting(log, "s", settings)["learned"] == len(ROWS)


def everything_sent(tmp_path):
    with closing(EmbeddedLog(tmp_path / "state")) as log:
        return b"".join(raw(log, "s.events") + raw(log, "s.checkpoints"))


@pytest.mark.parametrize("option", [["--ignore", "email"], ["--features", "size,colour"]])
def test_broken_rows_are_sent_without_what_is_ignored(cli, tmp_path, option):
    path = write_csv(tmp_path / "s.csv", [*ROWS, ROWS[0] | {"size": "wide"}])
    path.write_text(path.read_text() + "1,secret@example.com\n")
    cli("replay", path, "--target", "y", *option)
    later = write_csv(tmp_path / "later.csv", [*ROWS, ROWS[0] | {"size": "tall"}])
    cli("replay", later, "--name", "s")
    sent = everything_sent(tmp_path)
    assert b"secret" not in sent
    assert all(reason in sent for reason in (b"has 'wide'", b"has 'tall'", b"has 2 cells"))


def test_an_ignored_key_that_comes_after_the_sample_is_not_sent(cli, tmp_path):
    cli("replay", write_jsonl(tmp_path / "s.jsonl", ROWS), "--target", "y", "--ignore", "email")
    plain = without(ROWS, "email") * 200
    late = write_jsonl(tmp_path / "late.jsonl", [*plain[:12_345], ROWS[0], *plain[12_345:]])
    cli("replay", late, "--name", "s")
    assert b"secret" not in everything_sent(tmp_path)


def test_what_is_nested_under_an_ignored_path_rejects_no_row(cli, tmp_path):
    settings = Settings(target="y", models=("linear",), ignore=("user",))
    nested = [row | {"user": {"pin": n % 50 or "secret"}} for n, row in enumerate(ROWS[:50])]
    with closing(EmbeddedLog(tmp_path / "state")) as log:
        learn_waiting(log, "s", settings)
        cli("replay", write_jsonl(tmp_path / "s.jsonl", without(nested, "email")))
        assert learn_waiting(log, "s", settings)["learned"] == 50
        assert published(log, "s.rejected") == []
