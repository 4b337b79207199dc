"""`claimsuite report`: draw a report again from stored results."""

import argparse
import sys
from pathlib import Path
from typing import Any

from claimsuite.errors import DataError
from claimsuite.report.rendering import pages, verdict_table, write_report
from claimsuite.results import owning
from claimsuite.results.document import FILE, encoded, read_report
from claimsuite.results.folder import Folder, reading, unquoted
from claimsuite.results.last import last_session
from claimsuite.results.tables import Files
from claimsuite.results.verifying import verify


def add_parser(subparsers: Any) -> None:
    summary = "draw a report again from its evidence; nothing is trained or sampled"
    parser = subparsers.add_parser("report", help=summary, description=summary)
    add = parser.add_argument
    add("folder", nargs="?", type=Path, metavar="DIR", help="without it, the last session goes to report/")
    add("--last", action="store_true", help="write this project's last session to DIR")
    add("--table", action="store_true", help="only print the verdicts, as a Markdown table")
    add("--no-completions", action="store_true", help="take out every question, gold and completion")
    add("--no-series", action="store_true", help="take out each run's step-by-step counters")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    target, last = options.folder or Path("report"), options.last or options.folder is None
    if not last and not (target.is_file() or (target / FILE).exists() or owning.listed(target)):
        raise DataError(
            f"There is no {target / FILE}. To write the last session's results there, add --last."
        )
    source = last_session() if last else Folder(target)
    target = target if last else source.path
    with reading():
        if not (options.last or options.folder or options.table):
            _refuse_to_lose_claims(source, target)
        if options.table:  # A README is UTF-8, whatever the terminal's encoding.
            sys.stdout.buffer.write(f"{verdict_table(source.report(series=()))}\n".encode())
            return 0
        _write(source, target, options)
    print(f"Results of {source.index.provenance.time}", file=sys.stderr)
    print(f"Report: {target / 'report.html'}")
    return 0


def _refuse_to_lose_claims(source: Folder, target: Path) -> None:
    if (target / FILE).exists():
        held, new = (
            {f"{each.id} at {each.setting}" for each in side.report(series=()).claims}
            for side in (Folder(target), source)
        )
        if lost := sorted(held - new):
            raise DataError(
                f"{target}/ holds {lost[0]}, which the last session did not judge. To draw it again, run "
                f"`claimsuite report {target}`. To replace it, add --last."
            )


def _write(source: Folder, target: Path, options: argparse.Namespace) -> None:
    is_cut = options.no_completions or options.no_series
    if source.stated and source.has_evidence:  # Format 1 has no hashes, so only this shows an edit.
        verify(source).require()
    if source.has_evidence and (is_cut or not source.stated):
        claims, completions = list(source.claims()), not options.no_completions
        write_report(target, source.index, claims, completions=completions, series=not options.no_series)
        return
    report = unquoted(source.report()) if options.no_completions else source.report()
    if not source.listed and (target / FILE).exists() and read_report(target / FILE) != report:
        raise DataError(f"{target} holds another report.")
    for claim in report.claims:
        claim.disagreements = [] if options.no_completions else claim.disagreements
        for each in claim.runs if options.no_series else ():
            each.series = {}
    kept: Files = {name: target / name for name in source.listed if name.startswith(("evidence/", FILE))}
    owning.replace(target, kept | pages(report) | ({FILE: encoded(report)} if is_cut or not kept else {}))
