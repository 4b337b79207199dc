"""The HTML page, and the same plots as SVG files for Markdown."""

import textwrap
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from claimsuite.report import charts
from claimsuite.report.blocks import Charts
from claimsuite.report.forest import Row
from claimsuite.report.outline import FOREST_KEY, Outline

COLOURS = 10
"""templates/plots.css has this many. Further arms take them again, with dashed lines."""


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("claimsuite.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {"layout": charts, "forest_key": FOREST_KEY}
    templates.filters |= {
        "kind": lambda block: type(block).__name__,
        "css": lambda outcome: outcome.replace(" ", "-"),
        "colour": lambda arm: f"arm{arm % COLOURS}" + (" again" if arm >= COLOURS else ""),
        "path": lambda points: "M" + " ".join(f"{x} {y}" for x, y in points) + "h0",
        "shortened": charts.shortened,
        "wrapped": lambda text, width: textwrap.wrap(text, width, max_lines=2, placeholder=" …"),
    }
    return templates


def page(outline: Outline) -> str:
    return _templates().get_template("page.jinja").render(outline=outline)


def forest_image(rows: list[Row]) -> str:
    return _templates().get_template("forest.jinja").render(rows=rows)


def charts_image(block: Charts) -> str:
    return _templates().get_template("charts.jinja").render(block=block)
