"""Markdown tables, and the blocks between `<!-- NAME -->` and `<!-- /NAME -->` that hold them."""

import fcntl
import os
import platform
import re
import sys
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from statistics import median


def table(header: Sequence[str], rows: Iterable[Sequence[object]], caption: str = "") -> str:
    lines = [f"| {' | '.join(map(str, cells))} |" for cells in (header, *rows)]
    lines.insert(1, "|" + "---|" * len(header))
    return "\n".join([caption, "", *lines]).lstrip()


def spread(values: Iterable[float], form: str, unit: str = "") -> str:
    """Give the median, and then the range."""
    ordered = sorted(values)
    return f"{median(ordered):{form}}{unit} ({ordered[0]:{form}} to {ordered[-1]:{form}})"


def ratio(values: Sequence[float], references: Sequence[float]) -> str:
    """Divide each round's value by the reference from the same round."""
    ratios = [value / reference for value, reference in zip(values, references, strict=True)]
    return spread(ratios, ".1f" if median(ratios) >= 10 else ".2f", "×")


def score(value: float, classifies: bool) -> str:
    if classifies:
        return f"{value:.3f}"
    return f"{value:,.0f}" if value >= 1_000 else f"{value:.1f}"


def footer(name: str) -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return (
        f"*`make benchmarks ARGS={name}` on {os.cpu_count()} cores of "
        f"{named[1] if named else platform.machine()}, with Python {platform.python_version()}, "
        f"River {version('river')} and scikit-learn {version('scikit-learn')}.*"
    )


def block(text: str, name: str) -> re.Match[str] | None:
    return re.search(f"(?<=<!-- {name} -->).*?(?=<!-- /{name} -->)", text, re.DOTALL)


def rewrite(path: Path, name: str, content: str) -> None:
    with path.open("r+", encoding="utf-8") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # Benchmarks may run side by side.
        text = file.read()
        if not (old := block(text, name)):
            sys.exit(f"{path} lacks the markers <!-- {name} --> and <!-- /{name} -->.")
        file.seek(0)
        file.write(f"{text[: old.start()]}\n\n{content}\n\n{text[old.end() :]}")
        file.truncate()


def read_tables(text: str) -> list[list[dict[str, str]]]:
    """Give each table's rows, as cells by the title of their column."""
    tables = []
    for found in re.findall(r"(?:^\|.*\n?)+", text, re.MULTILINE):
        header, _, *rows = (
            list(map(str.strip, row.split("|")[1:-1])) for row in found.splitlines()
        )
        tables.append([dict(zip(header, row, strict=True)) for row in rows])
    return tables
