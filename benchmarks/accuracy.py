"""Default settings on public streams, on both logs, whose predictions must be the same bytes."""

import filecmp
from pathlib import Path

from benchmarks.common import print_header, print_row, real_kafka, scratch
from headrace.cli.views.scores import figure
from tests.support import headrace_json

MODELS = ("last-label", "gaussian-nb", "multinomial-nb", "arf", "linear", "answer")
STREAMS = {
    "streams/elec2.csv": ["class"],
    "streams/noaa_weather.csv": ["target"],
    "streams/covtype_100k.csv": ["Cover_Type"],
    "text/SMSSpamCollection.tsv": ["1"],
    "streams/bike_hour.csv": ["cnt", "--ignore", "casual,registered"],
    "streams/california_housing.csv": ["median_house_value"],
}


def main(data: Path) -> None:
    print_header("Stream", "Events", "Score", *MODELS, "Same on Kafka")
    with real_kafka() as kafka, scratch() as folder:
        embedded, clustered = folder / "embedded.jsonl", folder / "kafka.jsonl"
        for file, options in STREAMS.items():
            command = ["run", data / file, "--target", *options, "--predictions"]
            report = headrace_json(*command, embedded)
            headrace_json(*command, clustered, "--kafka", kafka)
            score = "accuracy" if report["task"] == "classification" else "mae"
            scores = report["models"] | {"answer": report["answer"]}
            cells = [figure(scores[m]["total"][score]) if m in scores else "" for m in MODELS]
            same = "yes" if filecmp.cmp(embedded, clustered, shallow=False) else "NO"
            print_row(report["stream"], f"{report['learned']:,}", score, *cells, same)
