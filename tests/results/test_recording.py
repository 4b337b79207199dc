"""benchmarks/record.py, on a record of its own."""

import importlib
import json
from pathlib import Path

import pytest

from claimsuite.results.folder import Folder

FUNCTIONS = "-k", "clear or noisy"


@pytest.fixture
def record(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    script = importlib.import_module("record")
    for name, file in {"RECORD": "verdicts.json", "REPORTS": "reports", "CATALOGUE": "page.md"}.items():
        monkeypatch.setattr(script, name, tmp_path / file)
    return script


def settings_of(record):
    return {
        setting: sorted(claims)
        for setting, claims in json.loads(record.RECORD.read_text())["verdicts"].items()
    }


def test_claims_join_the_record_and_none_is_replaced(record, written, command):
    record.add(written("-k", "clear"))
    [first] = Folder(record.REPORTS / "toy").report().claims
    record.add(written(*FUNCTIONS, staged=False))
    clear, noisy = Folder(record.REPORTS / "toy").report().claims
    assert (clear.seeds, clear.verdict.effect) == (first.seeds, first.verdict.effect)
    assert (len(clear.seeds), len(noisy.seeds)) == (5, 6)
    assert settings_of(record) == {"toy": [clear.id, noisy.id]}
    assert command("verify", record.REPORTS / "toy")[0] == 0


def test_a_replication_joins_the_tables_and_other_overrides_are_left_out(record, written):
    record.CATALOGUE.write_text("<!-- claims: mine.py::clear -->\n")
    for options in ((), ("--claim-first-seed", "1000"), ("--claim-first-seed", "7")):
        record.add(written("-k", "clear", *options))
    record.write_tables()
    assert settings_of(record).keys() == {"toy", "toy --claim-first-seed 1000"}
    assert [claim.seeds[0] for claim in Folder(record.REPORTS / "toy").report().claims] == [0]
    assert record.CATALOGUE.read_text().count("| It helps | reproduced") == 1
    assert (record.REPORTS / "replication.md").read_text().count("| It helps |") == 1
