"""What the repository says of its catalogue, held against the evidence in reports/."""

import json
import re
from pathlib import Path

import pytest

from claimsuite.claim import discovery
from claimsuite.claim.builtin import TOY_EDITION
from claimsuite.cli import main
from claimsuite.report.rendering import verdict_table
from claimsuite.results.folder import Folder

ROOT = Path(__file__).parents[2]
FOLDERS = sorted(each for each in (ROOT / "reports").iterdir() if each.is_dir())
CATALOGUE, README = ((ROOT / name).read_text() for name in ("docs/catalogue.md", "README.md"))
AGAIN = " --claim-first-seed 1000"
DESIGNED_IN = {"03", "10", "14", "15"}
each_folder = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


@pytest.fixture(scope="module")
def reports():
    return {folder.name: Folder(folder).report(series=()) for folder in FOLDERS}


@pytest.fixture(scope="module")
def record():
    return json.loads((ROOT / "claims" / "verdicts.json").read_text())["verdicts"]


def table_rows(text):
    """The rows of every table of verdicts in a page."""
    tables = re.findall(r"^\| Claim \| Verdict \| Effect .*\n.*\n((?:\|.*\n?)+)", text, re.MULTILINE)
    return {row for table in tables for row in table.splitlines()}


@each_folder
def test_the_evidence_verifies(folder, capsys):
    assert main(["verify", str(folder)]) == 0, capsys.readouterr().out


def test_the_evidence_is_small():
    kept = [file for each in FOLDERS for file in (each / "evidence").rglob("*.*")]
    assert sum(file.stat().st_size for file in kept) < 15e6


def test_the_record_states_the_verdicts_of_the_evidence_and_no_others(reports, record):
    assert {setting.removesuffix(AGAIN) for setting in record} == reports.keys()
    for scale, report in reports.items():
        assert record[scale].keys() == {claim.id for claim in report.claims}
        for claim in report.claims:
            stated = record[scale][claim.id]
            assert (stated["verdict"], stated["seeds"]) == (claim.verdict.verdict, claim.seeds)
            assert stated["effect"] == pytest.approx(claim.verdict.effect)


def test_the_record_is_of_the_present_toy_and_the_present_claims(reports):
    for claim in (claim for report in reports.values() for claim in report.claims):
        file, _, name = claim.id.partition("::")
        assert discovery.load_claims(ROOT / "claims" / file)[name].title == claim.title
        assert claim.toy_edition in (None, TOY_EDITION)


def test_the_tables_in_the_docs_are_those_of_the_evidence(reports):
    rows = set().union(*(table_rows(verdict_table(report)) for report in reports.values()))
    assert table_rows(CATALOGUE) == rows
    assert set() < table_rows(README) <= rows


def test_every_claim_of_a_paper_has_its_source_and_its_departures(reports):
    unexplained = [claim.id for claim in reports["toy"].claims if not (claim.source and claim.departures)]
    assert unexplained == ["effects/null_idle_setting.py::claim"]  # This control is our own.


def test_the_docs_count_what_is_on_record_what_is_decided_and_what_replicates(record):
    first, again = record["toy"], record["toy" + AGAIN]
    decided = sum(each["verdict"] != "inconclusive" for each in first.values())
    same = sum(each["verdict"] == first[name]["verdict"] for name, each in again.items())
    for page in (CATALOGUE, README):
        assert f"{decided} of the {len(first)} claims on record" in page
        assert f"{same} of the {len(again)} verdicts" in page


def test_the_score_that_the_docs_cite_is_the_one_on_record(record):
    effects = {}
    for name, stated in record["toy"].items():
        if (number := re.match(r"effects/e(\d+)", name)) and number[1] not in DESIGNED_IN:
            effects.setdefault(number[1], []).append(stated)
    shown = [all(part["verdict"] == "reproduced" for part in parts) for parts in effects.values()]
    for page in (CATALOGUE, README):
        assert f"{sum(shown)} of {len(effects)} effects" in page


def test_the_docs_count_the_verdicts_on_real_weights_which_agree_with_the_toy(record):
    decided = {name: each for name, each in record["laptop"].items() if each["verdict"] != "inconclusive"}
    assert f"{len(decided)} of {len(record['laptop'])} claims are decided, and each as at `toy`" in CATALOGUE
    assert all(each["verdict"] == record["toy"][name]["verdict"] for name, each in decided.items())
