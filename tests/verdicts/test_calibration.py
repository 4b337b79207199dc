"""A quick, seeded part of benchmarks/calibration.py."""

from collections import Counter
from pathlib import Path

import pytest

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    import calibration
    import two_groups

CRITERIA = [*calibration.CASES, *calibration.CURVE_CASES]
SETTINGS = {
    "few seeds": calibration.Setting("normal", "even", 3, False, 1000),
    "few questions": calibration.Setting("normal", "few", 5, False, 30),
    "staged": calibration.Setting("normal", "few", 10, True, 1000),
}


@pytest.fixture(scope="module")
def counts():
    return {label: calibration.simulate(setting, 200, 40, seed=1) for label, setting in SETTINGS.items()}


def breaks_a_promise(count: Counter) -> bool:
    comparisons = 2 * len(CRITERIA) * len(SETTINGS)
    errors = max(count["false_yes"], count["false_no"])
    return calibration.exceeds_promise(errors, count["experiments"], comparisons)


@pytest.mark.parametrize("name", CRITERIA)
def test_every_criterion_keeps_both_promises(counts, name):
    assert [label for label in SETTINGS if breaks_a_promise(counts[label][name])] == []


@pytest.mark.parametrize("name", CRITERIA)
def test_no_criterion_keeps_them_by_never_deciding(counts, name):
    count = counts["staged"][name]
    assert count["yes"] > count["experiments"] / 4


@pytest.mark.parametrize("name", calibration.NAIVE)
def test_the_simulation_catches_an_interval_that_ignores_one_source_of_noise(counts, name):
    assert any(breaks_a_promise(counts[label][name]) for label in SETTINGS)


def test_true_claims_on_the_countdown_runs_are_seldom_refuted(published):
    draw = two_groups.countdown_draws(published / "countdown-ten-seeds.csv")["dapo over untrained"]
    five, ten = (two_groups.refuted(draw, most, 5, 5, repeats=1500, seed=1) for most in (5, 10))
    assert five["Stop at once"] > 0.12 < ten["Stop at once"]
    assert max(ten["Default"], ten["seed_sd=16"], five["seed_sd=16"]) <= 0.05
