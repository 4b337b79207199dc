import numpy as np
import pytest
from llvmlite.binding import get_host_cpu_name

from algorithms import GRPO, XRPO, Mechanism
from claimsuite import (
    Arm,
    AtLeast,
    Beats,
    Checkpoints,
    ConsAt,
    Dataset,
    FormatReward,
    Length,
    Logged,
    PassAt,
    RandomReward,
    Untrained,
    run_claim,
)
from claimsuite.cache import Cache
from claimsuite.data import load
from claimsuite.report import words
from claimsuite.results.document import ClaimReport, from_json, to_json
from claimsuite.results.findings import claim_report
from claimsuite.study.options import Options
from claimsuite.study.schedule import Study
from claimsuite.toy import MODEL_FOLDER
from claimsuite.verdicts import stages

ARMS = {"grpo": GRPO(), "base": Untrained()}


def noisy(level, spread):
    """A function arm whose runs differ by `spread`, and that notes the seeds it is asked for."""

    def arm(seed):
        arm.seeds.append(seed)
        rng = np.random.default_rng([seed, round(1000 * level)])
        return level + spread * (-1) ** seed + rng.normal(0, 0.01, 400)

    arm.seeds = []
    return arm


@pytest.mark.parametrize(("spread", "seeds"), [(0.0, 5), (0.025, 8), (0.2, 12)])
def test_seeds_are_added_until_the_verdict_is_decided(declare, spread, seeds):
    better = noisy(0.55, spread)
    verdict = run_claim(declare({"a": better, "b": noisy(0.49, 0)}, seeds=range(12)))
    assert better.seeds == list(range(seeds))
    assert verdict.verdict == ("reproduced" if seeds < 12 else "inconclusive")
    assert verdict.level == pytest.approx(1 - dict(stages(12))[seeds])


def test_a_run_names_the_model_of_cpu_that_trained_it(judge, declare):
    run = judge(declare(ARMS)).evidence["grpo"].results[0].run
    assert run.provenance["hardware"]["cpu"] == get_host_cpu_name()


def test_a_new_metric_evaluation_or_grader_trains_nothing(judge, declare, brief):
    judge(declare(ARMS))
    for claim in [
        declare(ARMS, metric=ConsAt(6)),
        declare(ARMS, brief.with_evaluation(data=["toy-codes"], temperature=0)),
        declare(ARMS, brief.with_evaluation(grader="strict")),
    ]:
        assert judge(claim).scores
        assert judge.trained == 0


def test_regrading_samples_nothing_and_says_when_the_verdict_turns_on_the_grader(
    judge, declare, brief, jsonl
):
    sums = load("toy-sums").take(range(40))
    # The strict grader takes no roots, so it rejects every answer to these golds.
    file = jsonl(
        {"question": q, "answer": rf"{a}\sqrt{{1}}"} for q, a in zip(sums.questions, sums.golds, strict=True)
    )
    scale = brief.with_evaluation(data=file, questions=None)
    fields = {"criterion": AtLeast("base", points=10), "waivers": {"floor": "a test"}}
    assert judge(declare({"base": Untrained()}, scale, **fields)).verdict.verdict == "reproduced"
    samples = Cache().stored("samples")
    finding = judge(declare({"base": Untrained()}, scale.with_evaluation(grader="strict"), **fields))
    assert Cache().stored("samples") == samples
    assert "depends on the grader" in " ".join(claim_report(finding, "id", "address").notes)


def test_a_users_metric_sees_each_questions_samples(judge, declare):
    def tokens(samples):
        assert len({sample.question for sample in samples}) == 1
        return np.mean([sample.length for sample in samples])

    criterion = Beats("grpo", "base", by=1)
    own, built_in = (
        judge(declare(ARMS, metric=metric, criterion=criterion)) for metric in (tokens, Length())
    )
    assert own.verdict.effect == pytest.approx(built_in.verdict.effect)


def test_benchmarks_weigh_equally_unless_pooled(judge, declare, brief, tmp_path):
    file = tmp_path / "hard.csv"
    file.write_text("question,answer\nCompute 999*999.,998001\nCompute 888*888.,788544\n")
    scale = brief.with_evaluation(data=["toy-sums", Dataset(file, question="question", answer="answer")])
    macro, pooled = (
        judge(
            declare({"base": Untrained()}, scale, metric=metric, criterion=AtLeast("base", points=10))
        ).scores["base"]
        for metric in (PassAt(1), PassAt(1, pooled=True))
    )
    sums = 100 * macro.values[:, :8].mean()
    assert (macro.mean, pooled.mean) == pytest.approx((sums / 2, sums * 8 / 10))


def test_all_three_of_xrpos_mechanisms_act_and_its_corpus_is_a_cost_beside_the_verdict(judge, declare):
    finding = judge(declare({"xrpo": XRPO(), "grpo": Arm(GRPO(), lr=1e-4)}))
    counters = finding.evidence["xrpo"].counters
    assert all(counters[mechanism.counter] > 0 for mechanism in XRPO().mechanisms())
    assert (
        counters["rollouts"] - counters["extra_rollouts/corpus"]
        == finding.evidence["grpo"].counters["rollouts"]
    )
    notes = " ".join(claim_report(finding, "id", "address").notes)
    assert "for corpus" in notes
    assert "learning rates differ" in notes


class LooselyTyped(GRPO):
    def mechanisms(self):
        return (Mechanism("rollouts", "rollouts drawn", needs_updates=0.5),)


def test_a_mechanism_with_a_truthy_value_can_be_reported(judge, declare):
    finding = judge(declare({"loose": LooselyTyped(), "grpo": GRPO()}, seeds=[0]))
    report = from_json(to_json(claim_report(finding, "id", "address")), ClaimReport)
    assert report.arms["loose"].mechanisms[0].needs_updates is True


class SamplesTwice(GRPO):
    def collect(self, trainer):
        return [a + b for a, b in zip(super().collect(trainer), super().collect(trainer), strict=True)]


def test_rollouts_beyond_the_budget_are_printed_even_if_the_method_does_not_name_them(judge, declare):
    notes = claim_report(judge(declare({"twice": SamplesTwice(), "grpo": GRPO()})), "id", "address").notes
    assert "Each run of twice sampled rollouts outside the budget: 96 for no stated purpose." in notes


class CountsOnItself(GRPO):
    def prepare(self, trainer):
        self.steps = 0


def test_a_method_that_keeps_state_on_itself_is_told_where_to_keep_it(judge, declare):
    claim = declare({"mine": CountsOnItself(), "base": Untrained()}, seeds=[0])
    assert "trainer.state" in judge(claim, force=True).message


def test_a_misspelt_counter_gets_the_nearest_name(judge, declare):
    ending = judge(declare({"grpo": GRPO()}, metric=Logged("entrpy"), criterion=AtLeast("grpo", value=1)))
    assert "Did you mean 'entropy'" in ending.message


def test_control_rewards_are_blind_to_correctness(judge, declare):
    arms = {"random": Arm(GRPO(), reward=RandomReward()), "format": Arm(GRPO(), reward=FormatReward())}
    finding = judge(declare(arms))
    random, formatted = (finding.evidence[name].counters for name in arms)
    assert random["reward"] == pytest.approx(0.5, abs=0.1)
    assert random["active_groups"] > 0.9
    assert formatted["reward"] > 0.95 > formatted["accuracy"]
    assert {check.name for check in finding.checks if not check.passed} <= {"nothing-learnt"}


def test_a_reward_that_raises_is_an_error_and_not_a_zero(judge, declare):
    ending = judge(declare({"grpo": Arm(GRPO(), reward=lambda completion, gold: 1 / 0), "base": Untrained()}))
    assert "ZeroDivisionError" in ending.message


def test_a_single_checkpoint_is_judged_only_with_a_waiver_and_says_so(judge, declare):
    fields = {"seeds": [0], "criterion": AtLeast("mine", points=10)}
    arms = {"mine": Checkpoints({0: MODEL_FOLDER})}
    assert [reason.check for reason in judge(declare(arms, **fields)).verdict.reasons] == ["too-few-seeds"]
    waived = judge(declare(arms, waivers={"too-few-seeds": "only one was kept"}, **fields))
    assert "these checkpoints only" in waived.verdict.statement


def test_a_sharded_checkpoint_gets_the_command_that_merges_it(judge, declare, tmp_path):
    (tmp_path / "__0_0.distcp").touch()
    ending = judge(declare({"mine": Checkpoints({0: tmp_path}), "base": Untrained()}, seeds=[0]))
    assert "accelerate merge-weights" in ending.message


def test_a_test_file_with_half_a_character_fails_its_own_claim_alone(declare, brief, jsonl):
    file = jsonl([{"question": "Compute 1+1. \ud83d", "answer": "2"}])
    claims = {"good": declare(ARMS), "bad": declare(ARMS, brief.with_evaluation(data=file))}
    with Study(Options(workers=1, device="cpu")) as study:
        endings = study.judge(claims)
    assert "rows.jsonl, row 1" in str(endings["bad"])
    assert endings["good"].verdict.effect is not None


def test_a_verdict_says_which_rates_were_never_tuned_at_its_scale(judge, declare):
    def notes(arms):
        return " ".join(claim_report(judge(declare(arms)), "claim", "claim").notes)

    assert "never tuned" not in notes(ARMS)
    assert "never tuned at this scale for own (0.0002)" in notes(
        {"own": Arm(GRPO(), lr=2e-4), "grpo": GRPO()}
    )


def test_a_claim_about_a_sampler_gap_that_is_not_there_gets_no_verdict(judge, declare):
    claim = declare({"grpo": GRPO()}, metric=Logged("sampler_gap"), criterion=AtLeast("grpo", value=0.01))
    verdict = judge(claim).verdict
    assert (verdict.verdict, verdict.reasons[0].check) == ("inconclusive", "floor")


def test_a_verdict_on_a_training_counter_says_nothing_of_questions(judge, declare):
    finding = judge(
        declare({"grpo": GRPO()}, metric=Logged("entropy"), criterion=AtLeast("grpo", value=0.01))
    )
    assert finding.verdict.scope == ()
    assert "question" not in finding.verdict.statement + words.reach(claim_report(finding, "id", "address"))
