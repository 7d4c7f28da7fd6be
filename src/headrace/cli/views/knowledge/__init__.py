"""What the models have learned, and why they answer as they do."""

from typing import Any

from rich.padding import Padding
from rich.rule import Rule
from rich.text import Text

from headrace.cli.console import console, printable
from headrace.cli.views.knowledge.drawing import cell, draw
from headrace.explain.figures.types import Bars, Exhibit, Section

_MAX_WIDTH = 110


def print_sections(sections: list[Section]) -> None:
    out = console()
    out.width = min(out.width, _MAX_WIDTH)
    for section in sections:
        if section.exhibits:
            out.print(Rule(Text(section.model or "the stream", "bold cyan"), style="dim"), "")
        for exhibit in section.exhibits:
            out.print(Text(printable(exhibit.title), "bold"))
            out.print(Text(printable(exhibit.note), "dim"))
            for figure in exhibit.figures:
                out.print(Padding(draw(figure, out.width - 2), (1, 0, 0, 2), expand=False))
            out.print()


def print_answers(answers: dict[str, Any]) -> None:
    print_sections([Section(name, [_reasons(**answer)]) for name, answer in answers.items()])


def _reasons(value: Any, proba: dict[str, float] | None, why: list[tuple[str, float]]) -> Exhibit:
    if value is None:
        return Exhibit("No answer", "The model has learned too little.")
    title = cell(value) + (f", {proba[value]:.1%} likely" if proba else "")
    if not why:
        return Exhibit(title, "No single column or word sways this answer.")
    ways = "for (+) and against (-)" if isinstance(value, str) else "raising (+) and lowering (-)"
    return Exhibit(title, f"What weighed most, {ways} this answer.", [Bars(why, "weight")])
