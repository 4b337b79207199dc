import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from attrs import evolve

from claimsuite import compare
from claimsuite.cli import main
from claimsuite.results.document import to_json

COINS = """
import numpy as np
from claimsuite import Beats, Claim, PassAt

def coin(chance):
    return lambda seed: np.random.default_rng([seed, int(100 * chance)]).random(400) < chance

claim = Claim("A biased coin wins", arms={"a": coin(0.7), "b": coin(0.5), "c": coin(0.6)}, seeds=range(5),
              metric=PassAt(1), criterion=Beats("a", "b", points=10))
"""


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAIMSUITE_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def session(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "coins.py").write_text(COINS)
    return lambda *flags: subprocess.check_output(
        [sys.executable, "-m", "pytest", "coins.py", *flags], text=True
    )


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_stored_report_alone_rebuilds_every_file_without_torch(written, document, tmp_path):
    first, again = written(document), tmp_path / "again"
    again.mkdir()
    (again / "report.json").write_bytes((first / "report.json").read_bytes())
    code = "import sys; sys.modules['torch'] = None; from claimsuite.cli import main; sys.exit(main())"
    subprocess.run([sys.executable, "-c", code, "report", again], check=True)
    assert contents(again) == contents(first)


def test_a_stored_report_is_written_back_with_every_value_as_it_was(written, document):
    def kept(stored, again):
        if isinstance(stored, dict):  # It may gain fields.
            return all(name in again and kept(value, again[name]) for name, value in stored.items())
        if isinstance(stored, list):
            return len(stored) == len(again) and all(map(kept, stored, again))
        return repr(stored) == repr(again)  # in which 3 is not 3.0

    files = Path(__file__).parents[1] / "stored" / "report-1.json", written(document) / "report.json"
    assert kept(*(json.loads(file.read_bytes()) for file in files))


def test_a_value_of_the_wrong_type_is_named_by_its_place(document, tmp_path, capsys):
    document.claims[1].title = None
    (tmp_path / "report.json").write_text(json.dumps(to_json(document)))
    assert main(["report", str(tmp_path)]) == 2
    assert "$.claims[1].title" in capsys.readouterr().err


def test_every_image_of_the_markdown_is_written(written, document):
    folder = written(document)
    images = re.findall(r"^!\[.*\]\((.*)\)$", (folder / "report.md").read_text(), re.MULTILINE)
    assert {folder / image for image in images} == set(folder.rglob("*.svg"))


def test_a_new_report_removes_the_last_ones_images_and_nothing_else(written, document):
    folder = written(document) / "report_files"
    for name in ("mine.svg", "2026-results.tex"):
        (folder / name).touch()
    written(evolve(document, claims=document.claims[:1]))
    assert {file.stem for file in folder.glob("*.svg")} == {"forest", "01-sample-py-ratio", "mine"}
    assert (folder / "2026-results.tex").exists()


def test_a_forgotten_report_is_rebuilt_from_the_last_session(session, tmp_path):
    (tmp_path / "conftest.py").write_text(
        "import sys\ndef pytest_unconfigure():\n    print({'jinja2', 'matplotlib'} & set(sys.modules))"
    )
    assert session().endswith("set()\n")
    assert main(["report"]) == main(["report", "elsewhere", "--last"]) == 0
    assert contents(tmp_path / "report") == contents(tmp_path / "elsewhere")
    assert "A biased coin wins" in (tmp_path / "report/report.html").read_text()


def test_the_last_session_replaces_a_report_of_other_claims_only_when_asked(
    session, written, document, capsys
):
    session()
    folder = written(document)
    before = contents(folder)
    assert (main(["report"]), contents(folder)) == (2, before)
    assert "which the last session did not judge" in capsys.readouterr().err
    assert main(["report", "--last"]) == main(["report"]) == 0
    assert "A biased coin wins" in (folder / "report.html").read_text()


def test_arms_that_the_criterion_leaves_out_get_the_interval_that_compare_gives(session, tmp_path):
    session("--claim-report", "out")
    [claim] = json.loads((tmp_path / "out/report.json").read_bytes())["claims"]
    gap = next(gap for gap in claim["gaps"] if gap["arms"] == ["a", "c"])
    exec(COINS, declared := {})
    a, c = ([declared["coin"](chance)(seed) for seed in range(5)] for chance in (0.7, 0.6))
    assert gap["interval"] == pytest.approx(compare(a, c, points=1).interval, abs=1e-4)


def test_the_table_for_a_readme_is_printed_and_nothing_is_written(document, tmp_path, capsys):
    (tmp_path / "kept.json").write_text(json.dumps(to_json(document)))
    assert main(["report", str(tmp_path / "kept.json"), "--table"]) == 0
    printed = capsys.readouterr().out
    assert "| +20.88 points | [+16.87, +24.88] at 95% | 10 | 5 |" in printed
    assert "--claim-steps 4" in printed
    assert [file.name for file in tmp_path.iterdir()] == ["kept.json"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_report_saved_again_by_an_editor_opens(document, tmp_path, encoding):
    (tmp_path / "report.json").write_text(json.dumps(to_json(document), indent=2), encoding, newline="\r\n")
    assert main(["report", str(tmp_path)]) == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "add --last"),
        ('{"format": 1, "cla', "is not JSON"),
        ("[]", 'has no "format"'),
        ('{"format": 1, "verdicts": {}}', "is damaged"),
        ('{"format": 1, "claims": [{}]}', "is damaged"),
        ('{"format": 2}', "has format 2, and this claimsuite reads format 1"),
    ],
)
def test_what_is_not_a_report_is_refused_with_the_cause(tmp_path, capsys, text, cause):
    if text:
        (tmp_path / "report.json").write_text(text)
    assert main(["report", str(tmp_path)]) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "report.html").exists()


def test_with_no_session_yet_the_command_says_so(capsys):
    assert main(["report"]) == 2
    assert "Run `pytest claims/` first" in capsys.readouterr().err
