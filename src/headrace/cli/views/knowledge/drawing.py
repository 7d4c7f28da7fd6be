"""Each kind of figure, in characters."""

from rich import box, table, tree
from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.text import Text

from headrace.cli.console import printable
from headrace.cli.views.knowledge.plots import scatter, trace
from headrace.cli.views.scores import figure
from headrace.explain.figures.types import (
    Bars,
    Cell,
    Figure,
    Matrix,
    Scatter,
    Table,
    Trace,
    Tree,
)

_BAR_WIDTH = 36
_EIGHTHS = " ▏▎▍▌▋▊▉"


def draw(shown: Figure, width: int) -> RenderableType:
    match shown:
        case Bars():
            return _bars(shown, width)
        case Table():
            return _table(shown)
        case Matrix():
            return _matrix(shown)
        case Tree():
            return _tree(shown)
        case Scatter():
            return scatter(shown, width)
        case Trace():
            return trace(shown, width)


def cell(value: Cell) -> str:
    return printable(value) if isinstance(value, str) else figure(value)


def _bars(shown: Bars, width: int) -> RenderableType:
    longest = max((abs(value) for _, value in shown.bars), default=0) or 1
    grid = table.Table.grid(
        table.Column(max_width=width // 2, overflow="fold"),
        table.Column(justify="right", no_wrap=True),
        table.Column(no_wrap=True),
        padding=(0, 2),
    )
    for name, value in shown.bars:
        full, part = divmod(round(8 * min(_BAR_WIDTH, width // 3) * abs(value) / longest), 8)
        bar = Text("█" * full + _EIGHTHS[part], "yellow" if value < 0 else "cyan")
        sign = "+" if shown.unit == "weight" and value > 0 else ""
        written = f"{value:.1%}" if shown.unit == "share" else sign + figure(value)
        grid.add_row(cell(name), written, bar)
    return Group(Text(cell(shown.heading), "underline"), grid) if shown.heading else grid


def _table(shown: Table) -> table.Table:
    drawn = table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, border_style="dim")
    for at, name in enumerate(shown.header):
        drawn.add_column(
            cell(name), justify="left" if at < shown.words else "right", overflow="fold"
        )
    for row in shown.rows:
        drawn.add_row(*map(cell, row))
    return drawn


def _matrix(shown: Matrix) -> table.Table:
    names = heads = shown.classes + ([f"{shown.others:,} more"] if shown.others else [])
    # Long headings would crowd many columns, so those are lettered like their rows.
    if len(names) > 4 and max(map(cell_len, names)) > 4:
        heads = [chr(ord("A") + at) for at in range(len(names))]
        names = [f"{letter} {name}" for letter, name in zip(heads, names, strict=True)]
    drawn = _table(Table(["actual ↓ predicted →", *heads], []))
    for actual, counts in enumerate(shown.counts):
        styles = (
            "bold cyan" if at == actual else "" if n else "dim" for at, n in enumerate(counts)
        )
        drawn.add_row(cell(names[actual]), *map(Text, map(figure, counts), styles))
    return drawn


def _tree(node: Tree, way: str = "") -> tree.Tree:
    label = Text.assemble((way, "dim"))
    if node.branches:
        label.append(f"{cell(node.question)}?", "bold")
    else:
        label.append(f"→ {cell(node.answer)}", "cyan")
        label.append("" if node.share is None else f" ({node.share:.0%})")
    label.append(f"  n={node.count:,}{' …' if node.question and not node.branches else ''}", "dim")
    drawn = tree.Tree(label, guide_style="dim")
    drawn.children = list(map(_tree, node.branches, ("yes: ", "no:  ")))
    return drawn
