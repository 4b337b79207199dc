import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from claimsuite.claim import discovery
from claimsuite.cli import main


@pytest.fixture(autouse=True)
def in_an_empty_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])  # which claim files add to


def run_pytest(*arguments):
    """Not through pytester, which would unload the modules that `main` imports, and numpy cannot return."""
    command = [sys.executable, "-m", "pytest", *arguments]
    return subprocess.run(command, capture_output=True, text=True).stdout.splitlines()


def test_a_new_claim_runs_as_it_stands():
    assert main(["new", "first"]) == 0
    brief = ["test.questions=4", "train.curve_questions=2", "train.questions=100"]
    options = [
        "--claim-steps=1",
        "--claim-seeds=3",
        "--claim-workers=1",
        *(f"--claim-set={each}" for each in brief),
    ]
    run_pytest("claims/", *options, "--claim-report=out")
    report = json.loads(Path("out/report.json").read_text())
    assert [(claim["id"], claim["seeds"]) for claim in report["claims"]] == [("first.py::claim", [0, 1, 2])]


@pytest.mark.parametrize(
    ("name", "file"),
    [("a-b", "a-b.py"), ("x.py", "x.py"), ("claims/x.py", "x.py"), ("paper/one", "paper/one.py")],
)
def test_a_name_may_be_written_as_a_path(name, file):
    assert main(["new", name]) == 0
    assert list(discovery.load_claims(Path("claims", file).resolve())) == ["claim"]


@pytest.mark.parametrize("name", ["", "../out", "/abs", "two words", "a.b", "conftest", "__init__"])
def test_a_name_that_would_not_be_collected_is_refused(name, capsys):
    assert main(["new", name]) == 2
    assert "name" in capsys.readouterr().err
    assert not list(Path().rglob("*.py"))


def test_new_never_overwrites(capsys):
    main(["new", "mine"])
    Path("claims/mine.py").write_text("precious")
    assert main(["new", "mine"]) == 2
    assert "exists already" in capsys.readouterr().err
    assert Path("claims/mine.py").read_text() == "precious"


def test_the_copy_holds_the_claims_that_are_listed(capsys):
    assert main(["list"]) == 0
    listed = [line.split()[0] for line in capsys.readouterr().out.splitlines() if ".py" in line]
    assert main(["copy"]) == 0
    collected = run_pytest("claims", "--collect-only", "-q")
    ids = [line.removeprefix("claims/").removesuffix("::claim") for line in collected if "::" in line]
    assert "grpo_improves.py" in listed
    assert sorted([*ids, "published_score.py"]) == sorted(listed)  # That one needs a scale with MATH-500.


def test_copy_keeps_what_the_user_changed_and_restores_what_is_missing(capsys):
    main(["copy", "project"])
    edited, deleted = Path("project/claims/grpo_improves.py"), Path("project/claims/published_score.py")
    edited.write_text("precious")
    deleted.unlink()
    capsys.readouterr()
    assert main(["copy", "project/claims"]) == 0
    kept, summary = capsys.readouterr().out.splitlines()
    assert str(edited) in kept
    assert summary.startswith("Copied 1 of")
    assert edited.read_text() == "precious"
    assert deleted.exists()


def test_list_shows_the_record_and_a_broken_file_hides_no_other(capsys):
    main(["new", "good"])
    good = Path("claims/good.py")
    Path("claims/bad.py").write_text(good.read_text().replace('Beats("grpo"', 'Beats("grop"'))
    good.write_text(good.read_text().replace("GRPO improves", r"\x1b[2J 1e3"))
    record = {"format": 1, "verdicts": {"tiny": {"good.py::claim": {"verdict": "not reproduced"}}}}
    Path("claims/verdicts.json").write_text(json.dumps(record))
    assert main(["list", "claims"]) == 2
    out, err = capsys.readouterr()
    assert r"\x1b[2J 1e3" in out
    assert "not reproduced at tiny" in out
    assert "Did you mean 'grpo'?" in err


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", "abc"),
        ("--paper xrpo", "a"),
        ("--method dr.grpo", "b"),
        ("--method GRPO", "ac"),
        ("--verdict not-reproduced", "ab"),
        ("--verdict reproduced --scale laptop", "b"),
        ("--verdict not-reproduced --scale toy", "b"),
        ("--verdict none --method grpo", "c"),
        ("--paper xrpo --method DrGRPO", ""),
    ],
)
def test_list_filters_by_paper_method_and_verdict(capsys, options, expected):
    Path("claims").mkdir()
    for name, method, paper in (("a", "GRPO", "XRPO, 2025"), ("b", "DrGRPO", "Liu"), ("c", "GRPO", "Shao")):
        Path(f"claims/{name}.py").write_text(
            f"import algorithms\nfrom claimsuite import *\narms = {{'x': algorithms.{method}()}}\n"
            "claim = Claim('It', arms=arms, seeds=[0], metric=PassAt(1), criterion=AtLeast('x', points=1), "
            f"source=Source({paper!r}))"
        )
    held, refuted = {"verdict": "reproduced"}, {"verdict": "not reproduced"}
    verdicts = {"tiny": {"a.py::claim": refuted}, "toy": {"a.py::claim": held, "b.py::claim": refuted}}
    verdicts["laptop --claim-seeds 5"] = {"b.py::claim": held}
    Path("claims/verdicts.json").write_text(json.dumps({"format": 1, "verdicts": verdicts}))
    assert main(["list", "claims", *options.split()]) == 0
    out = capsys.readouterr().out
    assert "".join(line[0] for line in out.splitlines() if ".py" in line) == expected
    assert ("No claim matches, of 3" in out) == (not expected)
    assert ("not reproduced at tiny reproduced at toy" in " ".join(out.split())) == ("a" in expected)


@pytest.mark.parametrize(("path", "message"), [("nowhere", "no file or folder"), (".", "holds no claims")])
def test_list_says_when_there_is_nothing_to_list(path, message, capsys):
    assert main(["list", path]) == 2
    assert message in capsys.readouterr().err


def test_a_closed_pipe_ends_a_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    command = [Path(sys.executable).with_name("claimsuite"), "cache", "list"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, "")
