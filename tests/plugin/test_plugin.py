"""What a user sees. Function arms keep these quick; tests/study covers trained ones."""

import json
import sys
from xml.etree import ElementTree

import pytest
import scipy.special  # noqa: F401  pytester forgets what a test imports, and numpy.fft cannot load twice.

from claimsuite.cli import main

HEADER = """
import numpy as np
from claimsuite import Beats, Claim, PassAt

def at(level):
    return lambda seed: level + np.random.default_rng([seed, round(level * 100)]).normal(0, 0.02, 500)

def gain(points, seeds=5, name="mine"):
    arms = {name: at(0.5 + points / 100), "base": at(0.5)}
    criterion = Beats(name, "base", points=4)
    return Claim("It helps", arms=arms, seeds=range(seeds), metric=PassAt(1), criterion=criterion)
"""


@pytest.fixture
def project(pytester):
    def project(**files):
        pytester.makepyfile(**{f"claims/{name}": HEADER + text for name, text in files.items()})
        return lambda *arguments: pytester.runpytest_subprocess(*(arguments or ["claims/"]))

    return project


@pytest.fixture
def three(project):
    return project(holds="claim = gain(8)", fails="claim = gain(-3)", thin="claim = gain(8, seeds=2)")


def rows(result):
    """The lines of the table of verdicts that begin a claim."""
    table = result.stdout.str().partition("= verdicts =")[2].partition("\n\n")[0]
    return [" ".join(line.split()) for line in table.splitlines()[1:] if not line.startswith(" ")]


def test_each_verdict_has_its_outcome_and_its_row(three):
    result = three()
    result.assert_outcomes(passed=1, failed=1, skipped=1)
    assert rows(result) == [
        "fails.py::claim NOT REPRODUCED at toy scale",
        "holds.py::claim REPRODUCED at toy scale",
        "thin.py::claim INCONCLUSIVE at toy scale",
    ]
    assert "Traceback" not in result.stdout.str()


def test_claims_with_no_paper_scale_are_left_out_there_unless_they_are_all(project):
    with_paper = "import attrs, claimsuite\nclaim = attrs.evolve(gain(8), scales={'paper': claimsuite.TOY})"
    run = project(has=with_paper, lacks="claim = gain(8)")
    result = run("claims/", "--claim-scale", "paper")
    result.assert_outcomes(passed=1, deselected=1)
    assert "left out as they need another scale: 1" in result.stdout.str()
    assert "Unknown scale 'paper'" in run("claims/lacks.py", "--claim-scale", "paper").stdout.str()


def test_a_claim_on_a_benchmark_gets_no_verdict_at_a_scale_that_lacks_it(project):
    on_math = """
import attrs, claimsuite
criterion = Beats("mine", "base", points=4, on="math500")
claim = attrs.evolve(gain(8), criterion=criterion, scales={"small": claimsuite.SMALL})
"""
    run = project(anywhere="claim = gain(8)", on_math=on_math)
    run().assert_outcomes(passed=1, deselected=1)
    assert "Unknown benchmark 'math500'" in run("claims/on_math.py").stdout.str()


def test_eight_claims_fit_in_fifty_lines_with_each_verdict_once_and_its_cause(project):
    noisy = "at = lambda level: lambda seed: [level + 0.1 * (-1) ** (seed + round(100 * level))]\n"
    run = project(
        holds="claim = gain(8)",
        fails="claim = gain(-3)",
        smaller="claim = gain(1)",
        thin="claim = gain(8, seeds=2)",
        thinner="claim = gain(8, seeds=1)",
        noisy=noisy + "claim = gain(5)",
        noisier=noisy + "claim = gain(7, seeds=3)",
        crashes="at = lambda level: lambda seed: 1 / 0\nclaim = gain(8)",
    )
    result = run()
    result.assert_outcomes(passed=1, failed=2, skipped=5)
    screen = result.stdout.str()
    assert len(result.outlines) <= 50
    assert max(map(len, result.outlines[6:])) <= 120
    counts = [screen.count(word) for word in ("NOT REPRODUCED", "REPRODUCED", "INCONCLUSIVE", "ERROR")]
    assert counts == [1, 2, 5, 1]
    for cause in (
        "the claimed gain of 4 points is ruled out",
        "[too-few-seeds] Seeds: 2 for mine",
        "[underpowered] Seeds are the limit",
        "ZeroDivisionError: division by zero (crashes.py, line",
        "run again with --claim-seeds 10",
    ):
        assert cause in screen
    assert "waive" not in screen

    table, _, details = (
        run("claims/", "-v").stdout.str().partition("= verdicts =")[2].partition("= details =")
    )
    assert "crashes.py::claim" in table
    for detail in (
        "To waive this check",
        "in <lambda>",
        "Not checked: ",
        "too wide for a collapse",
        "4 mean",
    ):
        assert detail in " ".join(details.split())


def test_the_table_keeps_an_errors_whole_message_and_a_refuted_parts_figures(project):
    screen = project(
        raises="def at(level):\n    def arm(seed):\n"
        "        raise OSError('No weights:\\n  lm_head is missing')\n"
        "    return arm\nclaim = gain(8)",
        ranks="import attrs, claimsuite\n"
        "claim = attrs.evolve(gain(-3), criterion=claimsuite.Ranking(['mine', 'base'], points=4))",
    )().stdout.str()
    assert "OSError: No weights: lm_head is missing (raises.py, line" in screen
    assert "0 of 1 parts hold; mine - base is -" in screen
    assert "--claim-record makes a refutation an expected failure" in screen


def test_an_ordinary_test_that_fails_keeps_its_traceback(three, pytester):
    pytester.makepyfile(test_plain="def test_it():\n    assert 1 + 1 == 3")
    result = three("claims/", "test_plain.py")
    result.assert_outcomes(passed=1, failed=2, skipped=1)
    result.stdout.fnmatch_lines(["*assert (1 + 1) == 3", "FAILED test_plain.py::test_it*"])
    assert "FAILED claims/" not in result.stdout.str()


def test_the_report_and_the_junit_file_hold_the_verdict_fields(three, pytester):
    three("claims/", "--claim-report", "out", "--junitxml", "junit.xml")
    report = json.loads((pytester.path / "out/report.json").read_text())
    assert (report["format"], report["runs"]) == (1, {"trained": 0, "cached": 0})
    _, holds, thin = report["claims"]
    assert (holds["id"], holds["scale"], holds["seeds"]) == ("holds.py::claim", "toy", [0, 1, 2, 3, 4])
    assert holds["interval"][0] < holds["effect"] == pytest.approx(8, abs=0.2)
    assert (thin["effect"], thin["interval"], thin["reasons"][0]["check"]) == (None, None, "too-few-seeds")
    properties = ElementTree.parse(pytester.path / "junit.xml").findall(".//property[@name='verdict']")
    assert [each.get("value") for each in properties] == ["not reproduced", "reproduced", "inconclusive"]


def test_strict_asks_for_the_record_and_without_one_for_reproduced(three, project):
    unrecorded = three("claims/", "--claim-strict")
    unrecorded.assert_outcomes(passed=1, failed=2)
    assert unrecorded.stdout.str().count("fails --claim-strict, as no verdict is on record") == 2
    three("claims/", "--claim-record", "-k", "fails or thin")
    three("claims/", "--claim-record", "-k", "holds")
    three("claims/", "--claim-strict").assert_outcomes(passed=1, xfailed=1, skipped=1)
    three("claims/", "--runxfail").assert_outcomes(passed=1, failed=1, skipped=1)
    three("claims/", "--claim-seeds", "4").assert_outcomes(passed=2, failed=1)
    project(fails="claim = gain(8)")("claims/", "--claim-strict").assert_outcomes(
        passed=1, failed=1, skipped=1
    )


def test_a_built_in_scale_says_that_it_passes_over_the_claims_own(project):
    run = project(
        own="import attrs, claimsuite\nclaim = attrs.evolve(gain(8), scales={'mine': claimsuite.TOY})"
    )
    assert rows(run()) == ["own.py::claim REPRODUCED at mine scale"]
    assert "are not being used" in " ".join(run("claims/", "--claim-scale", "toy").stdout.str().split())


@pytest.mark.parametrize(("text", "message"), [("{", "is not a record"), ('{"format": 2}', "has format 2")])
def test_a_record_that_cannot_be_read_is_named_and_left_alone(project, pytester, text, message):
    run = project(holds="claim = gain(8)")
    (pytester.path / "claims/verdicts.json").write_text(text)
    result = run("claims/", "--claim-record")
    assert result.ret == 1
    assert message in result.stdout.str()
    assert (pytester.path / "claims/verdicts.json").read_text() == text


def test_k_matches_the_file_the_claim_and_its_arms(project):
    run = project(alpha="claim = gain(8)", other="beta = gain(8)\nsweep = [gain(8, name='gamma'), gain(9)]")
    result = run("claims/", "--collect-only", "-q", "-k", "alpha or beta or gamma")
    assert result.outlines[:3] == [
        "claims/alpha.py::claim",
        "claims/other.py::beta",
        "claims/other.py::sweep[0]",
    ]
    assert "3/4" in result.outlines[-1]


def test_a_claim_runs_once_whatever_its_file_is_called_and_however_it_is_reached(project, pytester):
    run = project(random="claim = gain(8)\nclaims = [claim]", test_like="claim = gain(8)")
    pytester.makepyfile(elsewhere=HEADER + "claim = gain(8)")
    run("claims/", "elsewhere.py").assert_outcomes(passed=3)
    run("claims/random.py").assert_outcomes(passed=1)


def test_a_mistake_fails_at_collection_with_its_line_and_the_fix(project):
    result = project(typo="claim = gain(8, seeds=0)")()
    assert result.ret == pytest.ExitCode.INTERRUPTED
    result.stdout.fnmatch_lines(["typo.py:*: Claim: give from 1 to 1000 seeds."])


def test_a_crash_is_an_error_and_the_other_claims_go_on(project, pytester):
    run = project(holds="claim = gain(8)", crashes="at = lambda level: lambda seed: 1 / 0\nclaim = gain(8)")
    result = run("claims/", "--claim-report", "out")
    result.assert_outcomes(passed=1, failed=1)
    assert rows(result)[-1] == "crashes.py::claim ERROR"
    assert len(json.loads((pytester.path / "out/report.json").read_text())["claims"]) == 1


def test_each_kind_of_mistake_is_explained_without_our_frames(project):
    result = project(
        keyword="claim = Claim('It helps', critrion=None)",
        frozen="from algorithms import GRPO\nGRPO().beta = 0",
        sweep="claims = [gain(8), 3]",
        script="raise SystemExit(0)",
    )()
    assert result.ret == pytest.ExitCode.INTERRUPTED
    for message in ("Did you mean 'criterion'", "trainer.state", "claims[1] is 3", "SystemExit"):
        assert message in result.stdout.str()
    assert "discovery.py" not in result.stdout.str()


def test_an_arm_that_exits_or_that_only_the_report_scores_is_an_error_in_the_table(project):
    result = project(
        exits="import sys\nat = lambda level: lambda seed: sys.exit(0)\nclaim = gain(8)",
        third="import attrs\nclaim = attrs.evolve(gain(8), arms={**gain(8).arms, 'third': at(55)})",
    )()
    result.assert_outcomes(failed=2)
    assert [line.split()[1] for line in rows(result)] == ["ERROR", "ERROR"]
    assert "Arm 'third': Scores must be in 0..1" in result.stdout.str()


def test_a_claim_file_gives_its_claims_and_nothing_else(project, pytester):
    run = project(helper="def test_scores(seed): ...")
    sweep = "from helper import gain\nclaims = {'big': gain(9), 'small': gain(8)}"
    pytester.makepyfile(**{"claims/deeper/sweep": sweep})
    assert run("claims/", "--collect-only", "-q").outlines[:3] == [
        "claims/deeper/sweep.py::claims[big]",
        "claims/deeper/sweep.py::claims[small]",
        "",
    ]


@pytest.mark.parametrize("imported", ["method", "setting_{}"])
def test_helpers_of_one_name_in_two_folders_are_refused_and_never_mixed_up(project, pytester, imported):
    for paper, points in (("first", 8), ("second", -3)):
        run = project(
            **{f"{paper}/claim": f"from {imported.format(paper)} import POINTS\nclaim = gain(POINTS)"}
        )
        helpers = {"method": f"POINTS = {points}", f"setting_{paper}": "from method import POINTS"}
        pytester.makepyfile(**{f"claims/{paper}/{name}": text for name, text in helpers.items()})
    result = run()
    assert result.ret == pytest.ExitCode.INTERRUPTED
    result.stdout.fnmatch_lines(["*would get *first/method.py in place of *second/method.py*Rename*"])
    run("claims/second").assert_outcomes(failed=1)


def test_a_claims_folder_above_the_project_is_not_its_own(project, pytester):
    run = project(**{"paper/script": "raise SystemExit('imported')", "paper/one": "claim = gain(8)"})
    (pytester.path / "claims/paper/pyproject.toml").touch()
    assert run("claims/paper").ret == pytest.ExitCode.NO_TESTS_COLLECTED
    run("claims/paper/one.py", "--claim-record").assert_outcomes(passed=1)
    assert (pytester.path / "claims/paper/verdicts.json").exists()


def test_a_users_text_cannot_drive_the_terminal(project):
    hostile = r"""
import attrs
claims = {"\x1b[31m\nkey": attrs.evolve(gain(-3, name="\x1b[2J"), title="a\nREPRODUCED \u202e\ud800")}
"""
    run = project(hostile=hostile)
    screen = run("claims/", "-v").stdout.str()
    assert r"NOT REPRODUCED at toy scale: a REPRODUCED \u202e\ud800" in screen
    assert r"claims/hostile.py::claims[\x1b[31m\nkey] FAILED" in screen
    assert "\x1b" not in screen + run().stdout.str() + run("claims/", "--collect-only").stdout.str()


def test_an_override_is_printed_as_a_departure_and_a_bad_one_is_a_usage_error(project):
    run = project(holds="claim = gain(8)")
    run("claims/", "--claim-seeds", "3").stdout.fnmatch_lines(["Overrides, which depart*: --claim-seeds 3"])
    result = run("claims/", "--claim-sampler", "vlm")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert "Did you mean 'vllm'" in result.stderr.str()


def test_a_second_session_trains_nothing_and_imports_no_torch(pytester):
    pytester.makepyfile(
        **{
            "claims/grpo": """
                from algorithms import GRPO
                from claimsuite import Beats, Claim, PassAt, Untrained

                claim = Claim("GRPO helps", arms={"grpo": GRPO(), "base": Untrained()}, seeds=range(3),
                              metric=PassAt(1), criterion=Beats("grpo", "base", points=3))
            """
        }
    )
    pytester.makeconftest("import sys\ndef pytest_unconfigure(): print('torch' in sys.modules)")
    cut = ["train.questions=40", "test.questions=4", "train.curve_questions=2"]
    arguments = ["claims/", "--claim-steps=1", "--claim-workers=1", *(f"--claim-set={each}" for each in cut)]
    first, second = (pytester.runpytest_subprocess(*arguments) for _ in range(2))
    assert "Runs: 3 trained, 0 cached" in first.outlines
    assert "Runs: 0 trained, 3 cached" in second.outlines
    assert rows(first) == rows(second)
    assert first.outlines[-1] == second.outlines[-1] == "False"


def test_rivals_show_in_the_table_junit_the_record_and_every_report(pytester):
    pytester.makepyfile(
        **{
            "claims/hot": """
                import numpy as np
                from claimsuite import TOY, Beats, Claim, PassAt, Untrained

                def steady(seed):
                    return 0.425 + np.random.default_rng(seed).normal(0, 0.01, 200)

                hot = TOY.with_evaluation(data="toy-sums", questions=200, samples=1, temperature=2)
                claim = Claim("It helps", arms={"steady": steady, "base": Untrained()}, seeds=range(4),
                              metric=PassAt(1), criterion=Beats("steady", "base", points=10),
                              scales={"toy": hot})
            """
        }
    )
    options = ["--claim-report", "out", "--junitxml", "junit.xml", "--claim-record", "--claim-workers=1"]
    result = pytester.runpytest_subprocess("claims/", *options)
    result.assert_outcomes(passed=1)
    words = "at toy scale, but not under greedy decoding (-"
    assert rows(result)[0].startswith(f"hot.py::claim REPRODUCED {words}")
    forest = ElementTree.parse(pytester.path / "out/report_files/forest.svg").getroot()
    assert words in " ".join(" ".join(forest.itertext()).split())
    images = ["report_files/verdicts.tex", "report_files/verdicts.csv"]
    for file in ("../junit.xml", "report.html", "report.md", *images):
        assert words in (pytester.path / "out" / file).read_text(), file
    assert 'as given",fails,-' in (pytester.path / "out/report_files/rivals.csv").read_text()

    decoding, grader = json.loads((pytester.path / "out/report.json").read_text())["claims"][0]["rivals"]
    assert [(each["name"], each["holds"]) for each in (decoding, grader)] == [
        ("decoding", False),
        ("grader", True),
    ]
    assert decoding["interval"][0] < decoding["effect"] < decoding["interval"][1] < 10
    stated = ElementTree.parse(pytester.path / "junit.xml").find(".//property[@name='rivals']").get("value")
    assert json.loads(stated)[0].items() <= decoding.items()

    skipped = pytester.runpytest_subprocess(
        "claims/", "--claim-skip-rivals", "--claim-strict", "--claim-record"
    )
    skipped.assert_outcomes(passed=1)
    assert rows(skipped)[0].endswith("but rivals not tested: decoding, grader")
    listed = pytester.run(sys.executable, "-m", "claimsuite", "list", "claims")
    assert "reproduced at toy (fails: decoding)" in listed.stdout.str()


def test_last_failed_runs_a_sweeps_failed_claim_again(project, pytester):
    run = project(sweep="claims = {'good': gain(8), 'bad': gain(-3)}")
    pytester.makepyfile(test_plain="def test_it(): assert False")
    run("claims/", "test_plain.py").assert_outcomes(passed=1, failed=2)
    pytester.makepyfile(test_plain="def test_it(): assert 1 + 1 == 2")
    assert rows(run("claims/", "test_plain.py", "--lf")) == [
        "sweep.py::claims[bad] NOT REPRODUCED at toy scale"
    ]


def test_a_report_names_the_claims_that_pytest_stopped_before(three, pytester):
    three("claims/", "-x", "--claim-report", "out")
    errors = json.loads((pytester.path / "out/report.json").read_text())["errors"]
    assert {each["id"]: each["word"] for each in errors} == {
        "holds.py::claim": "NOT RUN",
        "thin.py::claim": "NOT RUN",
    }


SLOW = """
import os, signal, time

def slow(seed):
    time.sleep(0.3)
    if seed == 6 and "STOP" in os.environ:
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it.
        signal.raise_signal(signal.SIGINT)
    return [0.53 + 0.1 * (-1) ** seed]

claim = Claim("It may help", arms={"mine": slow, "base": lambda seed: [0.5]}, metric=PassAt(1),
              criterion=Beats("mine", "base", points=4))
"""


@pytest.mark.parametrize("by_signal", [False, True])
def test_a_session_that_is_stopped_reports_what_it_has_and_records_nothing(
    project, pytester, monkeypatch, by_signal
):
    monkeypatch.setenv("STOP" if by_signal else "PYTEST_ADDOPTS", "--claim-time-budget 0.03")
    result = project(slow=SLOW)("claims/", "--claim-report", "out", "--claim-record", "--claim-strict")
    assert result.ret == (pytest.ExitCode.INTERRUPTED if by_signal else pytest.ExitCode.OK)
    [claim] = json.loads((pytester.path / "out/report.json").read_text())["claims"]
    assert (claim["verdict"], claim["reasons"][0]["check"]) == ("inconclusive", "unfinished")
    assert len(claim["seeds"]) in ([6] if by_signal else range(1, 8))
    assert all(arm["scores"]["seeds"] == claim["seeds"] for arm in claim["arms"].values())
    assert "slow.py" not in (pytester.path / "claims/verdicts.json").read_text()
    assert main(["verify", "out"]) == 0


def test_a_replication_runs_on_other_seeds_and_is_held_against_the_record(project):
    run = project(holds="claim = gain(8)", fails="claim = gain(-3)")
    run("claims/", "--claim-record")
    result = run("claims/", "--claim-first-seed", "1000", "--claim-strict", "-v")
    result.assert_outcomes(passed=1, xfailed=1)
    assert "seed 1000 1001" in " ".join(result.stdout.str().split())


def test_a_verdict_is_printed_as_it_is_reached_while_other_claims_go_on(project):
    slowly = """
import attrs, time
def slow(seed):
    time.sleep(1.1)
    return at(0.6)(seed)
claim = attrs.evolve(gain(8), arms={"mine": slow, "base": at(0.5)})
"""
    result = project(first=slowly, second="claim = gain(8)")()
    result.stdout.fnmatch_lines(["claimsuite: *first.py::claim, REPRODUCED at 5 seeds: *", "*= verdicts =*"])
