"""An upgrade keeps what users have stored. format-1.zip is a release's cache, and is never remade."""

import shutil
from pathlib import Path

import pytest

import algorithms
from claimsuite.cache import Cache, format1, versions
from claimsuite.claim.discovery import load_claims
from claimsuite.study.experiment import resolve
from claimsuite.study.options import Options
from claimsuite.study.plan.budget import CacheSnapshot
from claimsuite.study.plan.needs import Need
from claimsuite.study.problems import ProblemLoader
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


def test_a_released_cache_is_whole_and_gives_its_verdict_with_no_new_work(released):
    stored = released.stored()
    assert {kind for kind, _ in stored} >= {"run", "samples", "grades"}
    assert not any(released.verify(*entry) for entry in stored)
    finding, trained = judged(released)
    assert trained == 0
    assert {kind for kind, _ in set(released.stored()) ^ set(stored)} <= {"overlap"}
    assert finding.verdict.interval == pytest.approx((-8.1987, 6.1154), abs=1e-4)


def test_code_that_keeps_the_released_keys_gives_the_released_results(released, cache):
    (old, _), (new, trained) = judged(released), judged(cache)
    assert trained == 6
    for name, arm in old.evidence.items():
        for seed, before in arm.results.items():
            after = new.evidence[name].results[seed]
            assert after.answers.samples() == before.answers.samples()
            if before.log:
                found, stored = after.log.totals(), before.log.totals()
                # This counts the ratios past a threshold so small that another CPU's rounding moves a few.
                assert found.pop("off_policy_tokens") == pytest.approx(
                    stored.pop("off_policy_tokens"), rel=0.05
                )
                assert found == pytest.approx(stored, rel=1e-3, abs=1e-5)


RELEASED_METHODS = {
    "GRPO": "cf276a69f90d9a14e84209602e58d5ae",
    "DrGRPO": "71d41a5005c021301925b5cc2ecc2d18",
    "DAPO": "a59a233cf905c8feead328e5ac1e2e75",
    "GSPO": "5408c001fed0e66f5ec702cd399cd5fd",
    "RLOO": "cc9f2233396aeeb0ccedb2395ac7e694",
    "ReMax": "ac9526edec524f1d02adcd7a0f638cb0",
    "PPO": "41108a8cd05f4774fed7153529cdfc5a",
    "DPO": "45782077830147fdddd5fb60b1492c98",
    "KTO": "e51aea4b4f23fab038515629df4f2f94",
    "ORPO": "30df6053a19dcf7c6c5e88db5e2c9e38",
    "XRPO": "959c9acd49073433564a8ed1a221e780",
    "IGRPO": "2660489282282282e56d5625857fae6e",
}


@pytest.mark.parametrize(("name", "key"), RELEASED_METHODS.items())
def test_a_built_in_method_keeps_its_released_key(name, key):
    assert format1._fingerprint(getattr(algorithms, name)()) == key


def planned(cache, **settings):
    """What the plan says of GRPO's first run, and its spec."""
    claim, options = load_claims(HERE / "stored_claim.py")["claim"], Options(device="cpu", set=settings)
    work = resolve(claim, options, ProblemLoader(cache)).arms["grpo"].work(0)
    return CacheSnapshot(cache).state(Need("grpo", work)), work.run


def test_the_plan_says_why_a_released_run_is_not_used(released, monkeypatch):
    assert planned(released)[0] == "cached"
    assert planned(released, **{"train.lr": 0.5})[0].endswith("nearest cached run in lr")
    own = {"train.reward": lambda completion, gold: 1}
    assert planned(released, **own)[0].endswith("but what your own code read was not recorded then")
    monkeypatch.setitem(versions.STAGES, "training", 2)
    assert planned(released)[0].endswith("but the code that made it has changed")


def test_a_released_checkpoint_is_resumed(released):
    _, run = planned(released)
    released.checkpoints(run.format1_key).save(lambda folder: (folder / "state").write_text("saved"))
    assert (run.checkpoints(released).resume() / "state").read_text() == "saved"
