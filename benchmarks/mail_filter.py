"""How long `headrace filter` takes to pass one mail through, with a service running."""

import subprocess
import sys
import time
import tomllib
from collections.abc import Iterator
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import median

from benchmarks.common import Options, scratch, take_turns
from benchmarks.page import ratio, table
from benchmarks.spam import MAIL, unpack_mail
from tests.service.running import start_service
from tests.support import HEADRACE, headrace

LEARNED, ROUNDS = 1_000, 41
FILTER = [HEADRACE, "filter", "mail", "--state=.headrace", "--passthrough", "--exit-zero"]
COMMANDS = {"`python -c pass`": [sys.executable, "-c", "pass"], "`headrace filter`": FILTER}


def measure(options: Options) -> Iterator[str]:
    with scratch() as folder:
        mails = [mail for mail, _ in unpack_mail(folder, options.at_most(LEARNED))][-ROUNDS:]
        headrace("run", *MAIL, "--positive=spam", "--state=.headrace", cwd=folder)
        headrace("init", *MAIL, "--positive=spam", cwd=folder)
        runs = {
            name: partial(_milliseconds, command, cycle(mails), folder)
            for name, command in COMMANDS.items()
        }
        with start_service(folder, tomllib.loads((folder / "headrace.toml").read_text())):
            times = take_turns(runs, options.repeats or ROUNDS)
    empty, filtering = times.values()
    yield table(
        [*(f"{name}, ms" for name in times), "Ratio"],
        [[f"{median(empty):.1f}", f"{median(filtering):.1f}", ratio(filtering, empty)]],
    )


def _milliseconds(command: list[str], mails: Iterator[bytes], folder: Path) -> float:
    started = time.perf_counter()
    subprocess.run(command, input=next(mails), cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return 1_000 * (time.perf_counter() - started)
