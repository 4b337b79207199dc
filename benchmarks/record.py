"""Puts the catalogue's verdicts on record, from report folders that may each hold some of its claims.

python benchmarks/record.py [DIR ...]

A first run's evidence joins reports/SCALE, without completions. A replication's verdict goes into
claims/verdicts.json alone, and may skip the rivals, which change no verdict. No verdict is ever replaced: to
begin again, delete that file and reports/.
The tables of docs/catalogue.md and reports/replication.md are then written anew.
"""

import argparse
import re
from pathlib import Path

from attrs import evolve

from claimsuite.cli.list import described
from claimsuite.report import markdown
from claimsuite.report.blocks import Table
from claimsuite.report.rendering import verdict_table, write_report
from claimsuite.results.document import RunCounts
from claimsuite.results.evidence import ClaimEvidence, Index
from claimsuite.results.folder import Folder
from claimsuite.results.record import FILE, put_on_record, read_record
from claimsuite.results.verifying import verify

ROOT = Path(__file__).parents[1]
RECORD, REPORTS, CATALOGUE = ROOT / "claims" / FILE, ROOT / "reports", ROOT / "docs" / "catalogue.md"
AGAIN = "--claim-first-seed 1000"
MARKED_TABLE = re.compile(r"^(<!-- claims: (.*) -->\n)(?:\n(?:\|.*\n)+)?", re.MULTILINE)
"""The comment before a table says how the ids of its claims begin. A claim has a row for each scale."""


def add(folder: Path) -> None:
    recorded, new = read_record(RECORD), []
    verified = verify(Folder(folder))
    verified.require()
    for evidence, claim in ((each.evidence, each.claim) for each in verified.claims):
        if " ".join(claim.overrides) not in ("", AGAIN):
            print(f"{claim.id} is left out, as it has overrides.")
        elif claim.verdict.is_unfinished:
            print(f"{claim.id} is left out, as it is unfinished.")
        elif claim.setting not in recorded.of(claim.id):
            new.append((evidence, claim))
    for scale in {claim.scale for _, claim in new if not claim.overrides}:
        keep(REPORTS / scale, [evidence for evidence, claim in new if claim.setting == scale])
    put_on_record(RECORD, (claim for _, claim in new))


def keep(folder: Path, new: list[ClaimEvidence]) -> None:
    claims = [*(Folder(folder).claims() if folder.exists() else ()), *new]
    claims.sort(key=lambda claim: claim.facts.id)
    index = Index(RunCounts(0, len({run.key for claim in claims for run in claim.facts.runs})), [])
    write_report(folder, index, claims, completions=False, series=False)


def write_tables() -> None:
    reports = {each.name: Folder(each).report(series=()) for each in REPORTS.iterdir() if each.is_dir()}

    def filled(found: re.Match[str]) -> str:
        mark, starts = found.groups()
        claims = (claim for report in reports.values() for claim in report.claims)
        chosen = [claim for claim in claims if claim.id.startswith(tuple(starts.split()))]
        chosen.sort(key=lambda claim: (claim.id, claim.scale != "toy"))
        return f"{mark}\n{verdict_table(evolve(reports['toy'], claims=chosen))}\n" if chosen else mark

    CATALOGUE.write_text(MARKED_TABLE.sub(filled, CATALOGUE.read_text()))
    verdicts = read_record(RECORD).verdicts
    rows = [
        [claim.title, described(scale, verdicts[scale][claim.id]), described(scale, again | {"rivals": {}})]
        for scale, report in reports.items()
        for claim in report.claims
        if (again := verdicts.get(f"{scale} {AGAIN}", {}).get(claim.id))
    ]
    table = markdown.table(Table("", ["Claim", "From seed 0", "From seed 1000"], rows, style="words"))
    opening = (
        "`benchmarks/record.py` writes this. [The catalogue](../docs/catalogue.md#replication) explains it."
    )
    (REPORTS / "replication.md").write_text(f"# The replication\n\n{opening}\n\n{table}\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="*", type=Path, metavar="DIR")
    for each in parser.parse_args().folders:
        add(each)
    write_tables()
