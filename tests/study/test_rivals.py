"""Each rival meets a false gain and a true one: on stand-in scores, and in real runs."""

import re
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from attrs import define, evolve, field, frozen
from safetensors.numpy import load_file, save_file

import graders
from algorithms import GRPO, XRPO, Request
from claimsuite import (
    TOY,
    AllOf,
    Arm,
    AtMost,
    Beats,
    Checkpoints,
    ConsAt,
    Dataset,
    Equivalent,
    Faster,
    Gain,
    Length,
    Logged,
    NoWorse,
    PassAt,
    RandomReward,
    Ranking,
    Untrained,
    Verdict,
)
from claimsuite.cache import Cache
from claimsuite.claim.builtin import SCALES
from claimsuite.data import load
from claimsuite.jobs.result import Result
from claimsuite.report import terminal, words
from claimsuite.results.document import ClaimReport, from_json, to_json
from claimsuite.results.findings import claim_report
from claimsuite.study.evidence import ArmEvidence, Drawn
from claimsuite.study.options import Options
from claimsuite.study.problems import ProblemLoader
from claimsuite.study.resolving import resolve
from claimsuite.study.rivals import rivals_of
from claimsuite.study.trial import Finding, Trial
from claimsuite.tasks import Calculation
from claimsuite.toy import MODEL_FOLDER
from claimsuite.verdicts import Retest, Rival, Scores
from claimsuite.verdicts.basis import Basis

FIXED = TOY.with_training(steps=40, lr={"GRPO": 1e-4, "XRPO": 3e-5})
"""It counts as tuned in these tests, which then do not move with the toy's own rates."""
SHORT = TOY.with_training(
    steps=24, lr=4e-4, schedule="constant", curve_points=1, curve_questions=2
).with_evaluation(grader=graders.grade, questions=200, samples=2)
PLAIN = GRPO(beta=0)
CONTROL = Arm(PLAIN, reward=RandomReward())
SLOWER_CONTROL = Arm(PLAIN, reward=RandomReward(), lr=3e-4)


class FailsAtOneRate(GRPO):
    def prepare(self, trainer):
        if trainer._spec.training.lr == 3e-4:
            raise RuntimeError("out of memory")


NEW = FailsAtOneRate(beta=0, clip_high=0.21)
"""At any rate but the slower control's it is a slight variant of PLAIN, so two tests share its runs."""


@pytest.fixture(autouse=True)
def fixed_counts_as_tuned(monkeypatch):
    monkeypatch.setitem(SCALES, "fixed", FIXED)


@pytest.fixture
def reproduced(judge, declare):
    def reproduced(arms, scale=SHORT, points=8, **options):
        claim = declare(arms, scale, seeds=range(5), seed_sd=0, criterion=Beats(*arms, points=points))
        finding = judge(claim, **options)
        assert finding.verdict.verdict == "reproduced", finding.verdict
        return finding

    return reproduced


def outcomes(finding):
    return {rival.name: rival.holds for rival in finding.verdict.rivals}


def headline(finding):
    return terminal.headline(claim_report(finding, "id", "address"))


@pytest.fixture
def sharpened(tmp_path):
    """Copies of the base model with larger logits, which is all that a lower temperature does."""
    for seed in range(5):
        file = shutil.copytree(MODEL_FOLDER, tmp_path / str(seed)) / "model.safetensors"
        weights = load_file(file)
        weights["model.norm.weight"] *= 3 + seed / 10
        save_file(weights, file, metadata={"format": "pt"})
    return Checkpoints(tmp_path / "{seed}")


SUMS = TOY.with_evaluation(data="toy-sums", questions=200, samples=2, temperature=2.5)


def test_a_model_that_was_only_sharpened_fails_under_greedy_decoding(reproduced, sharpened):
    finding = reproduced({"sharp": sharpened, "base": Untrained()}, SUMS)
    assert outcomes(finding) == {"decoding": False, "grader": True}
    assert headline(finding) == "REPRODUCED at toy scale, but not under greedy decoding (+0.0 points)"


@pytest.mark.nightly
def test_what_was_learnt_survives_greedy_decoding_and_is_cached(reproduced, judge):
    finding = reproduced({"grpo": PLAIN, "base": Untrained()})
    (greedy,) = finding.verdict.rivals
    assert (greedy.name, greedy.holds is not False, greedy.effect > 8) == ("decoding", True, True)
    samples = Cache().stored("samples")
    assert reproduced({"grpo": PLAIN, "base": Untrained()}).verdict == finding.verdict
    assert (judge.trained, Cache().stored("samples")) == (0, samples)


@pytest.mark.nightly
def test_a_lead_over_an_untuned_baseline_fails_at_a_shared_rate(reproduced):
    finding = reproduced({"new": NEW, "old": Arm(PLAIN, lr=1e-7)})
    assert outcomes(finding) == {"decoding": True, "rate": False}
    retests = {retest.change.split()[-1]: retest for retest in finding.verdict.rivals[1].retests}
    assert retests.keys() == {"1e-07", "0.0004"}
    assert retests["1e-07"].holds is False  # Neither arm learns at this rate, which must not stop a rival.
    assert retests["1e-07"].verdict.level == pytest.approx(0.975)
    assert finding.verdict.rivals[1].effect == min(retest.verdict.effect for retest in retests.values())
    assert "but not at a shared learning rate (" in headline(finding)


@pytest.mark.nightly
def test_true_rewards_beat_random_ones_at_either_rate(reproduced):
    finding = reproduced({"true": PLAIN, "random": SLOWER_CONTROL})
    assert outcomes(finding) == {"decoding": True, "rate": True}


@frozen(kw_only=True)
class Resamples(GRPO):
    """Draws further groups outside its budget, and trains on them if it `keeps` them."""

    times: int
    keeps: bool

    def collect(self, trainer):
        more = trainer.more_problems(self.times * len(trainer.problems))
        extra = trainer.sample([Request(problem, trainer.group_size) for problem in more], extra="more")
        return super().collect(trainer) + extra * self.keeps


@pytest.mark.nightly
def test_a_lead_bought_with_extra_rollouts_goes_once_the_baseline_has_as_many(reproduced):
    scale = SHORT.with_training(steps=12, lr=4e-4)
    finding = reproduced({"more": Resamples(beta=0, times=3, keeps=True), "grpo": PLAIN}, scale, points=6)
    assert not outcomes(finding)["budget"]
    assert finding.verdict.rivals[-1].effect < 6 < finding.verdict.effect
    assert finding.verdict.rivals[-1].retests[0].change == "with equal rollouts (48 steps for grpo)"
    (check,) = (check for check in finding.checks if check.name == "unmatched-budget")
    assert check.passed is None
    assert "6,144 for more, 1,536 for grpo" in check.value


@pytest.mark.nightly
def test_a_true_gain_survives_equal_rollouts(reproduced):
    finding = reproduced({"more": Resamples(beta=0, times=1, keeps=False), "random": CONTROL})
    assert outcomes(finding) == {"decoding": True, "budget": True}


def test_a_gain_that_one_grader_alone_sees_fails_with_the_other(reproduced, jsonl):
    sums = load("toy-sums").take(range(200))
    # The strict grader takes no roots, so it rejects every answer to these golds.
    file = jsonl(
        {"question": q, "answer": rf"{a}\sqrt{{1}}"} for q, a in zip(sums.questions, sums.golds, strict=True)
    )
    called = []

    def guesser(seed):
        called.append(seed)
        return np.random.default_rng(seed).random(200) < 0.1

    finding = reproduced(
        {"base": Untrained(), "guesser": guesser}, SUMS.with_evaluation(data=file, temperature=1)
    )
    assert outcomes(finding) == {"decoding": True, "grader": False}
    assert "but not with the strict grader (-" in headline(finding)
    assert called == list(range(5))


def test_skipped_rivals_cost_nothing_and_are_named(reproduced, sharpened):
    finding = reproduced({"sharp": sharpened, "base": Untrained()}, SUMS, skip_rivals=True)
    assert outcomes(finding) == {"decoding": None, "grader": None}
    assert headline(finding) == "REPRODUCED at toy scale, but rivals not tested: decoding, grader"


@pytest.mark.nightly
def test_a_rival_that_crashes_is_untested_and_leaves_the_verdict_and_the_others(reproduced):
    finding = reproduced({"new": NEW, "old": SLOWER_CONTROL})
    assert outcomes(finding) == {"decoding": True, "rate": None}
    report = claim_report(finding, "id", "address")
    table = terminal.verdict_table([report], [], {}, 200)
    assert "rivals not tested: rate" in table
    assert "[rate] RuntimeError in test_rivals.py, line" in table
    assert from_json(to_json(report), ClaimReport).verdict == finding.verdict
    assert Verdict.from_json(finding.verdict.to_json()) == finding.verdict


@pytest.mark.nightly
def test_a_claim_that_is_not_reproduced_meets_no_rival(judge, declare):
    finding = judge(declare({"base": Untrained(), "grpo": PLAIN}, SHORT, seeds=range(5), seed_sd=0))
    assert (finding.verdict.verdict, finding.verdict.rivals) == ("not reproduced", ())


@define
class OnStandIns(Trial):
    """Each arm scores what `points` says of its plan, and XRPO draws twice its budget."""

    points: object = field(kw_only=True)

    def _check_probes(self, probes):
        return []

    def _drawn(self, arm):
        return Drawn(0, 256 if isinstance(arm.plan.method, XRPO) else 128)

    def _look(self, count, weight=1.0):
        yield []
        experiment, rng = self.experiment, np.random.default_rng(0)
        scores = {
            name: Scores(
                rng.normal(self.points(arm) / 100, 1e-4, (count, 1)), range(count), [""], True, False
            )
            for name, arm in experiment.arms.items()
        }
        basis = Basis(experiment.claim.criterion, scores, experiment.rule, count, retests=self._retests)
        evidence = {name: ArmEvidence(arm) for name, arm in experiment.arms.items()}
        return Finding(experiment, basis.judge()[0], (), evidence=evidence, basis=basis, count=count)


@pytest.fixture
def on_stand_ins(declare):
    def find(kind, points):
        scale = FIXED.with_evaluation(grader=graders.grade)
        claim = declare({"new": XRPO(), "old": Arm(GRPO(), lr=1e-5)}, scale)
        trial = kind(resolve(claim, Options(device="cpu"), ProblemLoader(Cache())), points=points).conduct()

        def conduct():
            needs = next(trial)
            while True:
                needs = trial.send({need.work.key: Result(None, None, None) for need in needs})

        with pytest.raises(StopIteration) as ended:
            conduct()
        return ended.value.value

    return find


def is_new(arm):
    return isinstance(arm.method, XRPO)


def crashes_at_a_shared_rate(arm):
    return 40 + 10 * is_new(arm) + 0 / (not is_new(arm) or arm.rate > 1e-5)


@pytest.mark.parametrize(
    ("points", "failing"),
    [
        (lambda arm: 40 + 10 * is_new(arm), {}),
        (lambda arm: 40 + 10 * (is_new(arm) and arm.scale.test.temperature > 0), {"decoding": False}),
        (lambda arm: 40 + 10 * (arm.rate > 1e-5), {"rate": False}),
        (lambda arm: 40 + arm.steps * (1 + is_new(arm)) / 4, {"budget": False}),
        (crashes_at_a_shared_rate, {"rate": None}),
    ],
)
def test_each_rival_finds_its_own_cause_of_a_gain_and_no_other(on_stand_ins, points, failing):
    finding = on_stand_ins(OnStandIns, points)
    assert finding.verdict.verdict == "reproduced"
    assert outcomes(finding) == {"decoding": True, "rate": True, "budget": True} | failing


def test_a_retest_that_ran_out_of_time_decides_nothing_and_says_what_it_had_seen(on_stand_ins):
    class StoppedInRetests(OnStandIns):
        def _look(self, count, weight=1.0):
            return super()._look(2 if self._retest else count, weight)

    finding = on_stand_ins(StoppedInRetests, lambda arm: 40 + arm.steps * (1 + is_new(arm)) / 4)
    [budget] = [rival for rival in finding.verdict.rivals if rival.name == "budget"]
    assert (finding.verdict.verdict, budget.holds, budget.tested) == ("reproduced", None, False)
    assert re.match(r"So far, new - old is [-+]0\.0\d points.* stopped after 2 of", budget.weakest.obstacle)


@pytest.fixture
def applying(declare):
    """The retests of the rivals that apply to a claim, found without running it."""

    def applying(arms, scale=FIXED, drawn=(), **fields):
        experiment = resolve(declare(arms, scale, **fields), Options(device="cpu"), ProblemLoader(Cache()))
        tuned = {name: arm.at(arm.settings[-1]) for name, arm in experiment.arms.items() if arm.grid}
        experiment = evolve(experiment, arms={**experiment.arms, **tuned})
        plans = rivals_of(experiment, dict.fromkeys(arms, Drawn(0, 128)) | dict(drawn))
        return {plan.name: list(plan.retests.values()) for plan in plans}

    return applying


TWO = {"a": XRPO(), "b": GRPO()}
LENGTHS = Beats("a", "b", by=1)


@pytest.mark.parametrize(
    ("arms", "fields", "names"),
    [
        (TWO, {}, "decoding grader"),
        (TWO, {"scale": FIXED.with_evaluation(temperature=0)}, "grader"),
        (TWO, {"scale": FIXED.with_evaluation(data=Dataset("toy-sums", task=Calculation()))}, "decoding"),
        (TWO, {"scale": FIXED.with_evaluation(grader=graders.grade)}, "decoding"),
        (TWO, {"metric": PassAt(4)}, "rate grader"),
        (TWO, {"metric": Length(), "criterion": LENGTHS}, "rate"),
        (TWO, {"metric": Logged("entropy"), "criterion": LENGTHS}, "rate"),
        (TWO, {"criterion": Faster("a", "b", times=2)}, "rate"),
        ({"a": Arm(XRPO(), lr=[1e-5, 2e-5]), "b": GRPO()}, {"metric": ConsAt(4)}, "rate grader"),
        (
            {"a": Arm(XRPO(), lr=[1e-5, 2e-5]), "b": Arm(GRPO(), lr=[1e-5, 3e-5])},
            {"metric": ConsAt(4)},
            "grader",
        ),
        (
            {"a": Arm(XRPO(), lr=[1e-6, 1e-5, 2e-5]), "b": Arm(GRPO(), lr=[1e-5, 3e-5])},
            {},
            "decoding rate grader",
        ),
        (TWO, {"drawn": {"a": Drawn(512, 128)}}, "decoding grader"),
        (TWO, {"drawn": {"a": Drawn(513, 128)}}, "decoding budget grader"),
        (TWO, {"drawn": {"b": Drawn(4000, 128)}}, "decoding grader"),
        (
            TWO,
            {"drawn": {"a": Drawn(4000, 128)}, "criterion": Faster("a", "b", times=2, unit="rollouts")},
            "rate",
        ),
        (
            TWO | {"base": Untrained()},
            {
                "metric": PassAt(4),
                "criterion": AllOf(Beats("a", "base", points=1), Beats("b", "base", points=1)),
            },
            "grader",
        ),
    ],
)
def test_a_rival_applies_where_it_could_explain_the_result(applying, arms, fields, names):
    assert " ".join(applying(arms, **fields)) == names


def test_the_baseline_gets_as_many_rollouts_with_its_own_extras_counted(applying):
    drawn = {"a": Drawn(4000, 128), "b": Drawn(1000, 128)}
    (retest,) = applying(TWO, drawn=drawn)["budget"]
    assert retest.arms["b"].scale.train.steps == 64  # (9,120 - 1,000) / 128, rounded up
    assert retest.arms["a"].scale.train == FIXED.train
    (race,) = applying(TWO, drawn=drawn, criterion=Faster("a", "b", times=2))["budget"]
    assert (race.arms["b"].scale.train.steps, race.arms["b"].scale.train.prompts) == (40, 26)


def test_a_ranking_is_retested_with_no_new_difference_down_its_chain(applying):
    arms = {"a": XRPO(), "b": GRPO(), "c": GRPO(beta=0)}
    found = applying(
        arms, drawn={"a": Drawn(0, 512)}, metric=PassAt(4), criterion=Ranking(list(arms), points=1)
    )
    assert [{arm.rate for arm in retest.compared} for retest in found["rate"]] == [{3e-5}, {1e-4}]
    assert [arm.scale.train.steps for arm in found["budget"][0].compared] == [40, 160, 160]


@pytest.mark.parametrize(
    ("criterion", "gets_more"),
    [
        (Beats("a", "b", points=1), ""),
        (AtMost(Gain("a", "b"), points=1), "a"),
        (Equivalent("a", "b", points=1), "a"),
    ],
)
def test_the_winner_is_the_arm_whose_rollouts_help_the_claim(applying, criterion, gets_more):
    retests = applying(TWO, drawn={"b": Drawn(0, 256)}, criterion=criterion).get("budget", [])
    assert (
        "".join(arm.name for each in retests for arm in each.compared if arm.scale.train.steps == 80)
        == gets_more
    )


@pytest.mark.parametrize(
    ("criterion", "worse", "better"),
    [
        (Beats("a", "b", points=3), -20, 3),
        (Beats("a", "b", points=3, lower_is_better=True), -4, -9),
        (NoWorse("a", "b", points=2), -1, 9),
        (Equivalent("a", "b", points=2), 1.9, -0.2),
        (AtMost("a", points=50), 45, 20),
    ],
)
def test_the_retest_that_speaks_for_a_rival_is_the_least_favourable(criterion, worse, better):
    assert criterion.support(Verdict("reproduced", worse)) < criterion.support(Verdict("reproduced", better))


@pytest.mark.parametrize(
    ("interval", "ending"),
    [((2.5, 5.9), "(+4.2 points, real but smaller than claimed)"), ((-1, 5.9), "(+4.2 points)")],
)
def test_a_headline_tells_a_smaller_gain_from_none(interval, ending):
    found = Verdict("not reproduced", 4.2, interval, unit="points", claimed=6, null=0)
    rival = Rival("budget", "with equal rollouts", [Retest("with equal rollouts", found, 5)])
    claim = SimpleNamespace(verdict=Verdict("reproduced", rivals=[rival]), format_gain={})
    assert words.against_rivals(claim) == f", but not with equal rollouts {ending}"
