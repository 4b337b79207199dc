"""The parts of a report, before any format. They hold raw text, and each format escapes it in its own way."""

from typing import Literal

from attrs import evolve, field, frozen

WIDEST = 8
"""Columns that fit across a page."""


@frozen
class Text:
    text: str
    minor: bool = False


@frozen
class Bullets:
    items: list[tuple[str, str]]
    """Each is a label and a text."""


@frozen
class Verbatim:
    """Texts that keep their line breaks, side by side where there is room."""

    items: list[tuple[str, str]]
    """Each is a label and a text."""


@frozen
class Table:
    caption: str
    header: list[str]
    rows: list[list[str]]
    """The first cell of each names the row."""
    style: Literal["figures", "words", "halves"] = field(default="figures", kw_only=True)
    """Figures align right. Halves are two lists of two columns, whose rows need not correspond."""

    def upright(self) -> "Table":
        """Transpose the table, if it is too wide and that makes it narrower."""
        return self.transposed() if self.rows and len(self.header) > max(WIDEST, len(self.rows) + 1) else self

    def transposed(self) -> "Table":
        header, *rows = map(list, zip(self.header, *self.rows, strict=True))
        return evolve(self, header=header, rows=rows)


@frozen
class Line:
    arm: int
    """Its place in the legend."""
    role: str
    """`seed` or `mean` for a curve, `dot` or `mark` for a score."""
    points: list[tuple[int, int]]


@frozen
class Chart:
    """A chart whose ticks and lines are in the coordinates of the drawing."""

    title: str
    x_label: str
    left: int
    x_ticks: list[tuple[int, str]]
    y_ticks: list[tuple[int, str]]
    lines: list[Line]


@frozen
class Charts:
    caption: str
    legend: list[str]
    charts: list[Chart]


Block = Text | Bullets | Verbatim | Table | Charts


@frozen
class Section:
    title: str
    blocks: list[Block]
    folded: bool = field(default=False, kw_only=True)
