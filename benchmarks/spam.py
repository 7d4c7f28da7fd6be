"""Spam beside bogofilter, topics beside scikit-learn, and how long the mail filter takes.

python -m benchmarks.spam DATA_FOLDER
"""

import csv
import json
import subprocess
import sys
import tarfile
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean, median

from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from benchmarks.common import print_header, print_row, scratch

HEADRACE = Path(sys.executable).with_name("headrace")
MODELS = ("linear", "multinomial-nb")
TIMED_RUNS = 41

Example = tuple[str, str]
"""A text and its label."""
Call = tuple[float, str | None]
"""A message's spam score, and what it was called."""


def main(data: Path) -> None:
    texts = data.resolve() / "text"
    with scratch() as work:
        with tarfile.open(texts / "spamassassin.tar.xz") as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(work)
        index = (texts / "spamassassin.index").read_text()
        (work / "mail.index").write_text(index)
        mails = [((work / path).read_bytes(), y) for y, path in map(str.split, index.splitlines())]
        compare_filters("SpamAssassin mail", mails, work, "mail.index", "--format=trec")

        sms = [(text, label) for label, text in read_rows(texts / "SMSSpamCollection.tsv")]
        bodies = [(f"\n{text}\n".encode(), label) for text, label in sms]
        compare_filters("SMS", bodies, work, *as_source(work / "sms.jsonl", sms))
        compare_hold_outs(texts, work)
        time_filter([mail for mail, _ in mails[-TIMED_RUNS:]], work)


def compare_filters(
    title: str, messages: list[tuple[bytes, str]], work: Path, *source: str
) -> None:
    run(work, *source, "--positive=spam", "--predictions=predicted.jsonl", "--state=.headrace")
    predictions = list(map(json.loads, (work / "predicted.jsonl").read_text().splitlines()))
    calls = {name: [vote(each, name) for each in predictions] for name in MODELS}
    calls["verdicts"] = [(vote(each, each["model"])[0], each["verdict"]) for each in predictions]
    calls["bogofilter"] = list(bogofilter(messages))
    labels = [label for _, label in messages]
    print_table(
        f"{title}: {len(labels):,} messages, each classified before its label is given",
        ["Filter", "1-ROCA%", "Accuracy", "Spam caught", "Ham blocked", "Unsure"],
        ([name, *figures(labels, its_calls)] for name, its_calls in calls.items()),
    )
    print("Unsure is neither caught nor blocked. For accuracy it counts as ham.\n")


def vote(prediction: dict, model: str | None) -> Call:
    """The score is the odds, since probabilities tie once they round to 1."""
    cast = prediction["models"].get(model, {})
    proba = cast.get("proba") or {"spam": 0.5, "ham": 0.5}
    return proba.get("spam", 0.0) / max(proba.get("ham", 0.0), 1e-300), cast.get("value")


def bogofilter(messages: list[tuple[bytes, str]]) -> Iterator[Call]:
    with scratch() as folder:
        command = ["bogofilter", "--no-config-file", "-d", folder]
        for number, (message, label) in enumerate(messages):
            if number:
                done = subprocess.run([*command, "-TT"], input=message, capture_output=True)
                yield float(done.stdout), ("spam", "ham", "unsure")[done.returncode]
            else:
                yield 0.5, "unsure"  # It has no word list yet.
            subprocess.run([*command, "-s" if label == "spam" else "-n"], input=message, check=True)


def figures(labels: list[str], calls: list[Call]) -> list[str]:
    scores, said = zip(*calls, strict=True)
    pairs = [(y == "spam", word == "spam") for y, word in zip(labels, said, strict=True)]
    return [
        f"{100 * (1 - roc_auc_score([is_spam for is_spam, _ in pairs], scores)):.3f}",
        f"{fmean(is_spam == blocked for is_spam, blocked in pairs):.4f}",
        f"{fmean(blocked for is_spam, blocked in pairs if is_spam):.1%}",
        f"{fmean(blocked for is_spam, blocked in pairs if not is_spam):.2%}",
        f"{said.count('unsure') / len(said):.1%}",
    ]


def compare_hold_outs(texts: Path, work: Path) -> None:
    news = [(f"{title} {text}", y) for y, title, text in read_rows(texts / "ag_news_test.csv")]
    liar = [read_rows(texts / f"liar_{part}.tsv") for part in ("train", "test")]
    splits = {
        "AG News": [news[:6_000], news[6_000:]],
        "LIAR": [[(row[2], row[1]) for row in part] for part in liar],
    }
    rows = []
    for name, (train, test) in splits.items():
        holdout, *_ = as_source(work / "holdout.jsonl", test)
        report = run(work, *as_source(work / "train.jsonl", train), "--holdout", holdout)
        batch = make_pipeline(CountVectorizer(), MultinomialNB()).fit(*zip(*train, strict=True))
        accuracies = [report["models"][model]["holdout"]["accuracy"] for model in MODELS]
        accuracies.append(batch.score(*zip(*test, strict=True)))
        rows.append([name, f"{len(train):,}", f"{len(test):,}", *(f"{a:.4f}" for a in accuracies)])
    header = ["Data", "Learned", "Held out", *MODELS, "scikit-learn MultinomialNB"]
    print_table("Accuracy on a hold-out", header, rows)


def time_filter(mails: list[bytes], work: Path) -> None:
    """Serve the stream that has learned the mail. The commands take turns, to share any noise."""
    init = [HEADRACE, "init", "mail.index", "--format=trec", "--positive=spam"]
    subprocess.run(init, cwd=work, check=True, capture_output=True)
    classify = [HEADRACE, "filter", "mail", "--state=.headrace", "--passthrough", "--exit-zero"]
    commands = {"python -c pass": [sys.executable, "-c", "pass"], "headrace filter": classify}
    serve = [HEADRACE, "serve", "--port=0"]
    with subprocess.Popen(serve, cwd=work, stderr=subprocess.PIPE) as service:
        try:
            await_start(service)
            rounds = [[seconds(each, mail, work) for each in commands.values()] for mail in mails]
        finally:
            service.terminate()
    medians = dict(zip(commands, map(median, zip(*rounds, strict=True)), strict=True))
    empty = medians["python -c pass"]
    print_table(
        f"Passing a mail through, with a service: medians of {len(mails)} runs",
        ["Command", "Milliseconds", "Ratio"],
        ([name, f"{1e3 * each:.1f}", f"{each / empty:.1f}"] for name, each in medians.items()),
    )


def await_start(service: subprocess.Popen) -> None:
    log = b""
    while b"running, with" not in log:
        log += service.stderr.readline() or sys.exit(f"the service stopped:\n{log.decode()}")


def seconds(command: list, mail: bytes, work: Path) -> float:
    started = time.perf_counter()
    subprocess.run(command, input=mail, cwd=work, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def run(work: Path, *arguments: str) -> dict:
    done = subprocess.run([HEADRACE, "run", *arguments, "--json"], cwd=work, capture_output=True)
    if done.returncode:
        sys.exit(done.stderr.decode())
    return json.loads(done.stdout)


def read_rows(path: Path) -> list[list[str]]:
    tabs = {"delimiter": "\t", "quoting": csv.QUOTE_NONE} if path.suffix == ".tsv" else {}
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file, **tabs))


def as_source(path: Path, examples: list[Example]) -> list[str]:
    """Write the examples, and give the arguments that read them."""
    path.write_text("".join(json.dumps({"text": x, "label": y}) + "\n" for x, y in examples))
    return [str(path), "--target=label"]


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"### {title}\n")
    print_header(*header)
    for row in rows:
        print_row(*row)
    print()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
