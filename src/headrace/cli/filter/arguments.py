"""The filter's options. They go through argparse, because cyclopts is slow to import."""

import os
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from headrace.cli.filter import SUMMARY
from headrace.producers.mail.identity import HAM, SPAM

PASSTHROUGH = "--passthrough"


class FilterOptions(Namespace):
    stream: str
    learn: str | None
    forget: bool
    keep: bool
    why: bool
    passthrough: bool
    exit_zero: bool
    url: str | None
    state: str | None
    kafka: str | None
    module: list[str]
    wait: float


def parse_options(arguments: list[str]) -> FilterOptions:
    """Like any argparse parser, this exits after help or a complaint."""
    parser = ArgumentParser(
        prog="headrace filter",
        description=SUMMARY,
        epilog="Exit status: 0 spam, 1 ham, 2 unsure, 3 error. Learning and forgetting give 0. "
        "HEADRACE_TOKEN holds the service's token, if it has one.",
        allow_abbrev=False,
    )
    parser.add_argument("stream", type=_stream, metavar="STREAM", help="The stream's name.")
    change = parser.add_mutually_exclusive_group().add_argument
    change("--learn", choices=(SPAM, HAM), help="Learn the mail, or correct its label.")
    change("--forget", action="store_true", help="Unlearn the mail, in the models that can.")
    change("--keep", action="store_true", help="Classify, and store the mail for a later label.")
    flags = {
        "--why": "Show the words that weighed most.",
        PASSTHROUGH: "Write the mail out with an X-Headrace header, even after an error.",
        "--exit-zero": "Exit with 0 unless there is an error, as procmail expects.",
    }
    for flag, meaning in flags.items():
        parser.add_argument(flag, action="store_true", help=meaning)
    where = parser.add_mutually_exclusive_group().add_argument
    where("--url", help="Ask this service. Default: HEADRACE_URL.")
    where("--state", metavar="DIR", help="Use this folder, or its service. Default: .headrace.")
    where("--kafka", metavar="HOST:PORT", help="Use this cluster, or the stream's service there.")
    own = "A module of yours that the stream's models may import."
    parser.add_argument("--module", action="append", default=[], help=own)
    patience = "How long to wait for a busy stream. Default: 120."
    parser.add_argument("--wait", type=_seconds, default=120, metavar="SECONDS", help=patience)

    options = parser.parse_args(arguments, FilterOptions())
    if (options.learn or options.forget) and (options.passthrough or options.why):
        parser.error(f"{PASSTHROUGH} and --why go with classifying, not --learn or --forget")
    if not (options.url or options.state or options.kafka):
        options.url = os.environ.get("HEADRACE_URL")
    return options


def _stream(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,200}", name):
        raise ArgumentTypeError(f"{name!r} is not up to 200 letters, digits, '_' and '-'")
    return name


def _seconds(text: str) -> float:
    if not re.fullmatch(r"\d{1,6}(\.\d+)?", text) or not float(text):
        raise ArgumentTypeError(f"{text!r} is not a number of seconds above 0")
    return float(text)
