"""Runs that fall into two groups, and a spread that the user states."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from claimsuite import Beats, ClaimsuiteError, compare, run_claim
from claimsuite.verdicts import Scores

# Most runs end near 27, and the others near 60. Their mean is 37.
TWO_GROUPS = [26, 28, 27, 25, 29, 61, 58, 27, 62, 27]


def runs(points):
    return [[each / 100] for each in points]


def test_a_stated_spread_is_a_floor_under_the_seed_term():
    verdict = compare(runs(TWO_GROUPS[:5]), runs([32]), points=5, untrained_baseline=True, seed_sd=16)
    assert verdict.interval == pytest.approx((-5 - 1.959964 * 16 / 5**0.5, -5 + 1.959964 * 16 / 5**0.5))
    assert (verdict.verdict, verdict.assumption) == ("inconclusive", "")
    both = compare(runs(TWO_GROUPS[:5]), runs([26, 27, 28, 25, 29]), points=5, seed_sd=16)
    assert both.interval[1] == pytest.approx(1.959964 * 16 * math.sqrt(2 / 5))


def test_a_refutation_from_few_seeds_says_what_it_assumes():
    verdict = compare(runs(TWO_GROUPS[:5]), runs([32]), points=5, untrained_baseline=True)
    assert verdict.verdict == "not reproduced"
    assert "missed by 5 seeds 17% of the time" in verdict.assumption
    stated = compare(runs(TWO_GROUPS[:5]), runs([32]), points=5, untrained_baseline=True, seed_sd=1)
    assert "the stated standard deviation of 1" in stated.assumption
    assert compare(runs(TWO_GROUPS[:5] * 2), runs([32]), points=5, untrained_baseline=True).assumption == ""


@given(st.integers(0, 10**6), st.floats(0, 30))
def test_a_stated_spread_never_narrows_an_interval_or_moves_the_estimate(seed, seed_sd):
    a, b = np.random.default_rng(seed).random((2, 4, 20))
    plain, stated = compare(a, b, points=3), compare(a, b, points=3, seed_sd=seed_sd)
    assert stated.effect == plain.effect
    assert stated.interval[1] >= plain.interval[1]


@pytest.mark.parametrize("seed_sd", [-1, math.nan, "2"])
def test_a_spread_that_cannot_be_is_refused(declare, seed_sd):
    with pytest.raises(ClaimsuiteError, match="seed_sd must be a number of 0 or more"):
        compare(runs([1, 2, 3]), runs([4, 5, 7]), points=5, seed_sd=seed_sd)
    with pytest.raises(ClaimsuiteError, match="seed_sd must be a number of 0 or more"):
        declare({"a": abs, "b": abs}, seed_sd=seed_sd)


@pytest.mark.parametrize(
    ("points", "fields", "seeds", "outcome"),
    [
        (TWO_GROUPS, {"seeds": range(10)}, 10, "inconclusive"),
        (TWO_GROUPS, {"seeds": range(8)}, 5, "not reproduced"),
        (TWO_GROUPS, {"seeds": range(8), "seed_sd": 16}, 8, "inconclusive"),
        (TWO_GROUPS[:5] * 2, {"seeds": range(10)}, 10, "not reproduced"),
        (TWO_GROUPS, {"seeds": range(10), "seed_sd": 1}, 10, "inconclusive"),
        (TWO_GROUPS[:5] * 4, {"seeds": range(18)}, 12, "not reproduced"),
        ([25, 29] * 5 + [27, 45] + [27] * 6, {"seeds": range(18)}, 18, "not reproduced"),
        ([27.0, 27.1] * 5, {"seeds": range(10)}, 5, "not reproduced"),
    ],
)
def test_a_refutation_waits_for_ten_seeds_if_they_are_declared_unless_it_is_clear(
    declare, points, fields, seeds, outcome
):
    asked = []

    def arm(seed):
        asked.append(seed)
        return [points[seed] / 100]

    verdict = run_claim(
        declare({"a": arm, "b": lambda seed: [0.32]}, criterion=Beats("a", "b", points=5), **fields)
    )
    assert (len(asked), verdict.verdict) == (seeds, outcome)


def test_a_stated_spread_leaves_an_untrained_arm_alone():
    def arm(level):
        return Scores([[level]] * 3, range(3), [""], True, per_question=False, trained=False, seed_sd=16)

    assert Beats("a", "b", points=5).judge({"a": arm(0.5), "b": arm(0.4)}).verdict == "reproduced"
