"""Draws the pages and exports of a report, and writes them beside its evidence."""

import re
from collections.abc import Sequence
from pathlib import Path

from claimsuite.errors import DataError
from claimsuite.report import exports, markdown, tables, words
from claimsuite.report.blocks import Charts, Table
from claimsuite.report.latex import latex
from claimsuite.report.outline import FOREST_KEY, outline
from claimsuite.results import owning
from claimsuite.results.deriving import derive, report_of
from claimsuite.results.document import FILE, Report, encoded, read_report, reworded
from claimsuite.results.evidence import ASSETS, ClaimEvidence, Index
from claimsuite.results.folder import evidence_files, without_completions
from claimsuite.results.tables import Files

# Controls other than tab and newline, marks that reorder text, and what XML or UTF-8 cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def write_report(
    folder: Path,
    index: Index,
    claims: Sequence[ClaimEvidence],
    *,
    completions: bool = True,
    series: bool = True,
) -> Report:
    for run in () if series else (run for claim in claims for run in claim.facts.runs):
        run.series, run.counters_file = {}, None
    claims = claims if completions else list(map(without_completions, claims))
    if not claims and (owned := owning.listed(folder)):
        has_verdicts = any(name.endswith("/evidence.json") for name in owned)
        if has_verdicts or (FILE in owned and read_report(folder / FILE).claims):
            raise NoVerdictsError(f"No claim reached a verdict, so the earlier report in {folder} is kept.")
    report = report_of(index, map(derive, claims))
    owning.replace(folder, evidence_files(index, claims) | {FILE: encoded(report)} | pages(report))
    return report


class NoVerdictsError(DataError):
    """A report of errors alone does not replace one that has verdicts."""


def pages(document: Report) -> Files:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    from claimsuite.report import drawing

    report, drawn = outline(document := printable(document)), {}
    assets = {
        "forest.svg": drawing.forest(report.forest, "svg", 9).decode(),
        "verdicts.tex": latex([report.verdicts]),
    }
    for chapter in report.chapters:
        for block in (block for block in chapter.blocks if isinstance(block, Charts)):
            drawn[id(block)] = list(map(drawing.page_chart, block.charts))
            assets[f"{chapter.anchor}.svg"] = drawing.sheet(block.legend, drawn[id(block)])
        if found := [block for block in chapter.blocks if isinstance(block, Table)]:
            assets[f"{chapter.anchor}.tex"] = latex(found, chapter.title)
    loader = PackageLoader("claimsuite.report")
    templates = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters |= {"kind": lambda block: type(block).__name__, "drawn": lambda block: drawn[id(block)]}
    templates.filters |= {"css": lambda outcome: outcome.replace(" ", "-"), "strip": drawing.page_strip}
    page = templates.get_template("page.jinja").render(
        outline=report, forest_key=FOREST_KEY, colours=drawing.COLOURS
    )
    files = {f"{ASSETS}/{name}": text for name, text in (assets | exports.csv_files(document)).items()}
    files |= {"report.html": page, "report.md": markdown.markdown(report, ASSETS)}
    return {name: text.encode() for name, text in files.items()}


def verdict_table(document: Report) -> str:
    """Write the table of verdicts in Markdown, for a README."""
    document = printable(document)
    overrides = markdown.escaped(words.overrides(document.claims))
    return f"{markdown.table(tables.verdicts(document))}\n\n{overrides}".rstrip()


def printable(document: Report) -> Report:
    return reworded(document, lambda text: _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text))
