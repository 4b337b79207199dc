"""claimsuite among a user's own folders."""

import sys
from pathlib import Path

import pytest

from claimsuite.claim import discovery
from claimsuite.cli.new import TEMPLATE


@pytest.mark.parametrize("theirs", ["algorithms/__init__", "graders"])
def test_a_users_package_that_hides_ours_is_named(pytester, theirs):
    pytester.makepyfile(**{theirs: "", "claims/first": TEMPLATE})
    message = f"*{pytester.path / theirs.removesuffix('/__init__')}* hides claimsuite's own package*Rename*"
    pytester.runpytest_subprocess("claims").stdout.fnmatch_lines([message])
    for arguments in (["-m", "claimsuite", "list"], ["-c", "from claimsuite import Claim"]):
        pytester.run(sys.executable, *arguments).stderr.fnmatch_lines([message])


def test_a_users_folder_that_ours_hides_is_named(pytester):
    claim = "import claimsuite\nfrom algorithms.mine import Mine"
    pytester.makepyfile(**{"algorithms/mine": "class Mine: ...", "claims/first": claim})
    result = pytester.runpytest_subprocess("claims")
    result.stdout.fnmatch_lines([f"*'algorithms.mine'*which hides {pytester.path / 'algorithms'}. Rename*"])


def test_a_project_with_no_claims_runs_as_it_would_without_the_plugin(pytester):
    pytester.makepyfile(
        **{
            "algorithms/__init__": "ours = False",
            "claims/insurance": "raise SystemExit('imported')",
            "claims/test_payouts": "def test_paid(): ...",
            "test_theirs": """
                import sys
                import algorithms

                def test_untouched():
                    assert not algorithms.ours
                    assert not {"numpy", "torch", "claimsuite.api"} & set(sys.modules)
            """,
        }
    )
    options = ["-v", "--no-header", "-p", "no:hypothesispytest", "-p", "no:cacheprovider"]
    with_plugin, without = (
        pytester.runpytest_subprocess(*options, *off) for off in ([], ["-p", "no:claimsuite"])
    )
    with_plugin.assert_outcomes(passed=2)
    assert with_plugin.outlines[:-1] == without.outlines[:-1]


def test_an_unrelated_claims_folder_is_not_read_again_for_each_file(tmp_path, monkeypatch):
    files = [tmp_path / f"policy_{number}.py" for number in range(30)]
    for file in files:
        file.write_text("premium = 1")
    reads, read_bytes = [], Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: reads.append(path) or read_bytes(path))
    assert not any(map(discovery.may_hold_claims, files))
    assert len(reads) <= 2 * len(files)
