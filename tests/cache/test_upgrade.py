"""An upgrade keeps what users have stored. format-1.zip is a release's cache, and is never remade."""

import shutil
from pathlib import Path

import pytest

from claimsuite.cache import Cache, source_fingerprint
from claimsuite.declare.discovery import load_claims
from claimsuite.planning import numerics
from claimsuite.planning.options import Options
from claimsuite.study.schedule import Study

HERE = Path(__file__).parent


def judged(cache):
    """The finding, and how many runs it trained."""
    with Study(Options(device="cpu", workers=1), cache) as study:
        return study.judge(load_claims(HERE / "stored_claim.py"))["claim"], len(study.trained)


@pytest.fixture
def released(tmp_path):
    shutil.unpack_archive(HERE / "format-1.zip", tmp_path / "released")
    return Cache(tmp_path / "released")


@pytest.mark.parametrize("name", ["SAMPLING", "GRADING", "TRAINING"])
def test_the_shipped_code_is_vouched_for(name):
    code = getattr(numerics, name)
    found = source_fingerprint(*code.modules)
    assert found == code.source, (
        f"The code of {name} was edited, so every user would lose its results. In planning/numerics.py, set "
        f'source="{found}". Set `results` to that too only if the edit changes results by more than rounding.'
    )


def test_a_released_cache_is_whole_and_gives_its_verdict_with_no_new_work(released):
    stored = released.stored()
    assert {kind for kind, _ in stored} >= {"run", "samples", "grades"}
    assert not any(released.verify(*entry) for entry in stored)
    finding, trained = judged(released)
    assert trained == 0
    assert released.stored() == stored
    assert finding.verdict.interval == pytest.approx((-8.1987, 6.1154), abs=1e-4)


def test_code_that_keeps_the_released_keys_gives_the_released_results(released, cache):
    (old, _), (new, trained) = judged(released), judged(cache)
    assert trained == 6
    for name, arm in old.evidence.items():
        for seed, before in arm.results.items():
            after = new.evidence[name].results[seed]
            assert after.answers.samples() == before.answers.samples()
            if before.log:
                assert after.log.totals() == pytest.approx(before.log.totals(), rel=1e-3, abs=1e-5)
