"""Every script in examples/, run as a reader runs it but in this process, to import only once."""

import re
import runpy
import sys
import tempfile

import pytest

from tests import needs

EXAMPLES = needs.ROOT / "examples"


@pytest.fixture
def run(monkeypatch, capfd, tmp_path):
    """Give a script's output, having checked that it left no file behind."""
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def script(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        assert not list(tmp_path.iterdir())
        return capfd.readouterr().out

    return script


@pytest.fixture
def folder():
    return needs.data("textbook")


def row(label, text):
    """The numbers that follow a label at the start of a line."""
    line = re.search(rf"^{label}\s(.*)", text, re.MULTILINE)[1]
    return [float(number) for number in re.findall(r"-?\d+\.?\d*", line)]


def test_every_example_is_listed_and_tested():
    for name in {path.stem for path in EXAMPLES.glob("*.py")} - {"data_folder"}:
        assert f"({name}.py)" in (EXAMPLES / "README.md").read_text(encoding="utf-8")
        assert f"test_{name}" in globals()


def test_a_missing_file_is_named_in_one_line(run, tmp_path, monkeypatch):
    monkeypatch.setenv("HEADRACE_DATA", str(tmp_path))
    with pytest.raises(SystemExit, match=rf"^There is no temps.csv in {tmp_path};.*\.$"):
        run("temps_forest")


def test_temps_forest(run, folder):
    text = run("temps_forest", folder.parent)
    assert row("arf", text)[0] < 0.6 * row("mean", text)[0]
    assert row("temp_1", text)[0] > 0.2 > 0.05 > row("friend", text)[0]


def test_cirrhosis_bayes(run, folder):
    text = run("cirrhosis_bayes", folder)
    held, accuracy = row("Accuracy on", text)
    matrix = [row(status, text) for status in ("C", "CL", "D")]
    assert sum(map(sum, matrix)) == held
    assert sum(matrix[at][at] for at in range(3)) / held == pytest.approx(accuracy, abs=1e-3)
    assert text.endswith(": D\n")


def test_diabetes_bayes(run, folder):
    text = run("diabetes_bayes", folder)
    assert row("1", text) == pytest.approx([268 / 768], abs=0.03)
    assert row("Glucose", text) == pytest.approx([110, 26, 141, 32], abs=3)
    assert (
        0.4 < row("sensitivity", text)[0] < row("accuracy", text)[0] < row("specificity", text)[0]
    )


def test_diabetes_tree(run, folder):
    text = run("diabetes_tree", folder)
    ranked = re.findall(r"^(tree\[max_depth=\d\]) +(\S+)", text, re.MULTILINE)
    assert [score for _, score in ranked] == sorted((score for _, score in ranked), reverse=True)
    assert f"The winner, {ranked[0][0]}\nGlucose <= " in text


def test_prestige_forest(run, folder):
    text = run("prestige_forest", folder)
    assert len(re.findall(r"^arf\[", text, re.MULTILINE)) == 6
    assert max(row(r"arf\S+", text)[1], row("linear", text)[1]) < row("mean", text)[1] / 2
    assert row("education", text) > row("women", text)


def test_worked_bayes(run):
    text = run("worked_bayes")
    assert all(answer in text for answer in ("A 0.2866", "fake 0.7862", "real 0.7537", "no 0.8777"))


def test_clusters(run, folder):
    fungus, ring = run("clusters", folder).split("DBScanExample.csv")
    assert len(re.findall(r"^density \d+:", fungus, re.MULTILINE)) == 3
    assert sorted(re.findall(r"density \d+: (\d+) points", ring)) == ["41", "500"]
    assert min(map(int, re.findall(r"kmeans \d+: (\d+) points", ring))) > 200


def test_college_tree(run, folder):
    _, full, pruned = re.split(r"─ tree\[prune=\w+\] ─", run("college_tree", folder))
    assert 1 <= pruned.count("GPA ≤") < full.count("GPA ≤")


def test_cirrhosis_models(run, folder):
    text = run("cirrhosis_models", folder)
    for model in ("arf", "linear", "gaussian-nb"):
        assert row(model, text)[0] > row("majority", text)[0] + 0.1


def test_digits_network(run):
    text = run("digits_network")
    assert row("object:SKL2RiverClassifier", text)[0] > 0.85 > 0.2 > row("majority", text)[0]


def test_digits_forest(run):
    text = run("digits_forest")
    assert row("Accuracy on", text)[1] > 0.85
    assert sum(a == b for a, b in zip(row("read:", text), row("true:", text), strict=True)) >= 4
