import json
import re

import numpy as np
import pytest
from scipy import stats

from claimsuite.errors import DeclarationError
from claimsuite.verdicts import (
    AllOf,
    AtLeast,
    AtMost,
    Beats,
    Equivalent,
    Faster,
    Gain,
    NoWorse,
    Ranking,
    Recovery,
    Verdict,
)

YES, NO, UNSURE = "reproduced", "not reproduced", "inconclusive"


@pytest.mark.parametrize(
    ("criterion", "expected"),
    [
        (Beats("high", "low", points=10), YES),
        (Beats("high", "low", points=12), NO),
        (Beats("low", "high", points=1), NO),
        (Beats("low", "twin", points=0.1), UNSURE),
        (Beats("high", "low", relative=0.25), YES),
        (Beats("high", "low", relative=0.3), NO),
        (Beats("low", "high", relative=0.2, lower_is_better=True), YES),
        (Beats("low", "high", relative=0.25, lower_is_better=True), NO),
        (Beats(Gain("high", "low"), Gain("middle", "twin"), points=5), YES),
        (NoWorse("low", "middle", points=7), YES),
        (NoWorse("low", "middle", points=5), UNSURE),
        (NoWorse("low", "middle", points=3), NO),
        (NoWorse("high", "low", points=1), YES),
        (NoWorse("high", "low", points=1, lower_is_better=True), NO),
        (Equivalent("low", "twin", points=2), YES),
        (Equivalent("low", "twin", relative=0.05), YES),
        (Equivalent("low", "middle", points=5), UNSURE),
        (Equivalent("low", "middle", points=2), NO),
        (Equivalent("middle", "low", points=2), NO),
        (AtLeast("middle", points=43), YES),
        (AtLeast("middle", points=45), UNSURE),
        (AtLeast("middle", points=47), NO),
        (AtMost("middle", points=47), YES),
        (AtMost("middle", points=43), NO),
        (AtMost(Gain("low", "high"), points=-5), YES),
        (Recovery("middle", "high", "low", at_least=0.3), YES),
        (Recovery("middle", "high", "low", at_least=0.5), UNSURE),
        (Recovery("middle", "high", "low", at_least=0.75), NO),
        (Recovery("middle", "low", "high", at_least=0.3, lower_is_better=True), YES),
        (Ranking(["high", "middle", "low"], points=4), YES),
        (Ranking(["high", "low", "twin"], points=0.1), UNSURE),
        (Ranking(["high", "low", "middle"], points=1), NO),
        (Ranking(["low", "middle", "high"], points=4, lower_is_better=True), YES),
        (AllOf(AtLeast("high", points=45), Beats("high", "low", points=5)), YES),
        (AllOf(AtLeast("high", points=50), Beats("high", "low", points=5)), UNSURE),
        (AllOf(AtLeast("high", points=50), Beats("low", "high", points=5)), NO),
    ],
    ids=lambda value: value if isinstance(value, str) else value.describe(),
)
def test_each_criterion_has_three_outcomes(arms, criterion, expected):
    verdict = criterion.judge(arms(low=40, twin=40, middle=45, high=50))
    assert verdict.verdict == expected
    assert [reason.check for reason in verdict.reasons] == (["underpowered"] if expected == UNSURE else [])
    assert Verdict.from_json(json.loads(json.dumps(verdict.to_json(), allow_nan=False))) == verdict


def test_a_real_gain_that_is_surely_too_small_is_not_reproduced(arms):
    verdict = Beats("a", "b", points=10).judge(arms(a=48, b=40))
    assert verdict.verdict == NO
    assert "a real gain, smaller than claimed" in verdict.statement


@pytest.mark.parametrize(("gain", "expected"), [(2.99, UNSURE), (3, YES)])
def test_the_estimate_must_reach_three_quarters_of_the_claim(arms, gain, expected):
    verdict = Beats("a", "b", points=4).judge(arms(a=40 + gain, b=40, questions=100))
    assert verdict.interval[0] > 0
    assert verdict.verdict == expected


@pytest.mark.parametrize(("questions", "expected"), [(92, UNSURE), (93, NO)])
def test_a_gain_is_not_refuted_while_it_could_hide_in_unseen_questions(arms, questions, expected):
    verdict = Beats("a", "b", points=4).judge(arms(a=40, b=40, questions=questions))
    assert verdict.interval[1] < 4
    assert verdict.verdict == expected


def test_a_perfect_score_on_few_questions_does_not_show_a_high_threshold(scores):
    assert AtLeast("a", points=95).judge({"a": scores(np.ones((5, 30)))}).verdict == UNSURE
    assert AtLeast("a", points=95).judge({"a": scores(np.ones((5, 80)))}).verdict == YES


def test_a_reduction_is_reported_as_a_negative_difference_in_the_metrics_unit(scores):
    lengths = {"a": [[250], [255], [245]], "b": [[300], [302], [298]]}
    verdict = Beats("a", "b", by=45, lower_is_better=True).judge(
        {arm: scores(values, accuracy=False) for arm, values in lengths.items()}
    )
    assert (verdict.verdict, verdict.effect, verdict.claimed, verdict.unit) == (YES, -50, -45, "")


def test_a_relative_claim_counts_the_uncertainty_of_its_baseline(scores):
    base = np.array([[0.1], [0.3], [0.5]])
    made = {"a": scores(base + 0.1), "b": scores(base)}
    assert Beats("a", "b", points=15).judge(made).verdict == NO
    assert Beats("a", "b", relative=0.5).judge(made).verdict == UNSURE


def test_the_recovery_interval_is_fiellers(scores):
    rng = np.random.default_rng(0)
    a, b, c = rng.normal([[0.4], [0.5], [0.53]], 0.02, (3, 6))
    made = {name: scores(runs[:, None]) for name, runs in zip("abc", (a, b, c), strict=True)}
    top, bottom = (c - a).mean(), (b - a).mean()
    spread = np.cov(c - a, b - a) / 6 * stats.t.ppf(0.975, 5) ** 2
    roots = np.roots([bottom**2 - spread[1, 1], -2 * (top * bottom - spread[0, 1]), top**2 - spread[0, 0]])
    verdict = Recovery("c", "b", "a", at_least=1).judge(made)
    assert verdict.effect == pytest.approx(top / bottom)
    assert verdict.interval == pytest.approx(sorted(roots))


@pytest.mark.parametrize(("reference", "reason"), [(40.1, "underpowered"), (35, "no-gain")])
def test_recovery_is_unbounded_until_the_reference_is_shown_to_gain(arms, reference, reason):
    verdict = Recovery("c", "b", "a", at_least=1).judge(arms(a=40, b=reference, c=50))
    assert (verdict.verdict, verdict.interval, verdict.reasons[0].check) == (UNSURE, None, reason)
    assert "unbounded" in verdict.statement


def test_parts_share_the_budget_for_refuting_but_not_for_confirming(arms):
    made = arms(a=50, b=40, seed_sd=1)
    edge = AtLeast("a", points=1).judge(made).interval[1] + 0.01
    assert AtLeast("a", points=edge).judge(made).verdict == NO
    verdict = AllOf(AtLeast("a", points=edge), Beats("a", "b", points=5)).judge(made)
    assert [(part.verdict, part.level) for part in verdict.parts] == [(UNSURE, 0.975), (YES, 0.95)]


def test_the_advice_names_seeds_when_they_are_the_limit_and_that_many_have_the_power(scores):
    def runs(seeds):
        gaps = 0.04 + 0.05 * stats.zscore(np.arange(seeds), ddof=1)[:, None] + np.zeros(500)
        return Beats("a", "b", points=4).judge({"a": scores(0.4 + gaps), "b": scores(0.4 + 0 * gaps)})

    message = runs(4).reasons[0].message
    needed = int(re.search(r"Seeds are the limit.* about (\d+) seeds", message)[1])
    assert runs(needed).verdict == YES
    # The power of a paired t test, from the noncentral t distribution.
    power = stats.nct.sf(stats.t.ppf(0.975, needed - 1), needed - 1, 4 / 5 * needed**0.5)
    assert 0.8 <= power < 0.87


def test_the_advice_names_questions_when_they_are_the_limit(arms):
    message = Beats("a", "b", points=4).judge(arms(a=40, b=40, questions=30)).reasons[0].message
    assert re.search(r"Questions are the limit.* about 9[34] questions", message)


def test_a_criterion_names_the_arms_that_it_reads_and_compares():
    criterion = AllOf(Beats(Gain("a", "a0"), Gain("b", "b0"), points=1), AtLeast("c", points=1))
    assert criterion.arms == ("a", "a0", "b", "b0", "c")
    assert criterion.pairs == (("a", "b"), ("a", "a0"), ("b", "b0"))


@pytest.mark.parametrize(
    ("declare", "fix"),
    [
        (lambda: Beats("a", "b"), "exactly one size"),
        (lambda: Beats("a", "b", points=1, relative=0.1), "exactly one size"),
        (lambda: Beats("a", "b", points=0), "above 0"),
        (lambda: Beats("a", "b", points=101), "only 100"),
        (lambda: Beats("a", "b", points="3"), "finite number"),
        (lambda: Beats("a", "b", points=float("nan")), "finite number"),
        (lambda: Beats("a", "a", points=1), "twice"),
        (lambda: Beats(object(), "b", points=1), "arm's name"),
        (lambda: Equivalent("a", "b", relative=4), "write 0.04"),
        (lambda: Beats("a", "b", by=1).check_metric(True), "takes points="),
        (lambda: Ranking(["a", "b"], points=1).check_metric(False), "by=1"),
        (lambda: AtLeast("a", points=100), "between 0 and 100"),
        (lambda: AtMost("a", points=5).check_metric(False), "value=5"),
        (lambda: Recovery("c", "b", "a"), "at_least=0.75"),
        (lambda: Faster("a", "b"), "times=2"),
        (lambda: Faster("a", "b", times=0.5), "half the cost"),
        (lambda: Faster("a", "b", times=2, target=0.4), "40 means 40%"),
        (lambda: Faster("a", "b", times=2, unit="hours"), "rollouts"),
        (lambda: Ranking("ab", points=1), "list of two or more"),
        (lambda: Ranking({"a", "b"}, points=1), "best first"),
        (lambda: Ranking(["a", "b", "a"], points=1), "twice"),
        (lambda: AllOf([Beats("a", "b", points=1)]), "separate arguments"),
        (lambda: Beats("grop", "b", points=1).judge({"grpo": None}), "Did you mean 'grpo'"),
    ],
)
def test_a_mistake_in_a_declaration_comes_with_its_fix(declare, fix):
    with pytest.raises(DeclarationError, match=fix):
        declare()
