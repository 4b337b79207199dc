"""Which arms are tuned without being asked, and which are only named."""

import pytest

from algorithms import GRPO, GSPO, XRPO
from claimsuite import SMALL, TOY, Arm, Beats, Claim, NoWorse, PassAt, RandomReward, Untrained
from claimsuite.cache import Cache
from claimsuite.claim.grid import RATE
from claimsuite.results.findings import claim_report
from claimsuite.study.options import Options
from claimsuite.study.problems import ProblemLoader
from claimsuite.study.rates import with_rate_grids
from claimsuite.study.resolving import resolve
from claimsuite.toy import MODEL_FOLDER

LORA = Arm(GRPO(), lora_rank=8)
RATE_OF_GRPO = TOY.train.rate_for(GRPO())


def around(rate):
    return pytest.approx((rate / 3, rate, 3 * rate), rel=0.05)


AROUND = around(RATE_OF_GRPO)


class New(GRPO):
    pass


@pytest.fixture(scope="module")
def resolved(shared_cache):
    loader = ProblemLoader(Cache())

    def resolved(arms, scale=TOY, name="toy", at=None):
        criterion = Beats("a", "b", points=3)
        claim = Claim("A claim", arms=arms, metric=PassAt(1), criterion=criterion, scales={name: scale})
        return resolve(claim, Options(device="cpu", scale=at or name), loader)

    return resolved


@pytest.mark.parametrize(
    ("a", "rates"),
    [
        (New(), AROUND),
        (Arm(New(), tune={"beta": [0, 1]}), AROUND),
        (LORA, around(10 * RATE_OF_GRPO)),
        (Arm(GRPO(), trained="*.layers.1.*"), around(3 * RATE_OF_GRPO)),
        (Arm(GRPO(), optimizer="sgd"), (0.033, 0.1, 0.3)),
        (Arm(GRPO(), optimizer="muon"), AROUND),
        (Arm(GRPO(), model=MODEL_FOLDER), AROUND),
        (GSPO(), None),
        (XRPO(seeding=False), None),
        (Arm(New(), lr=1e-4), None),
        (Arm(New(), reward=RandomReward()), None),
        (Arm(New(), validation=0), None),
    ],
)
def test_an_untuned_arm_gets_three_rates(resolved, a, rates):
    arms = with_rate_grids(resolved({"a": a, "b": GRPO()})).arms
    assert (arms["a"].grid.get(RATE), arms["b"].grid) == (rates, {})


def test_a_rate_that_came_with_a_built_in_scale_is_tuned(resolved):
    inherited = TOY.with_training(lr=SMALL.train.lr).with_training(steps=9)
    arms = with_rate_grids(resolved({"a": New(), "b": GRPO()}, inherited)).arms
    assert arms["a"].grid[RATE] == around(SMALL.train.lr)


def test_nothing_is_tuned_against_an_untrained_model_at_a_papers_scale_or_at_a_stated_rate(resolved):
    stated = TOY.with_training(lr=1e-4)
    experiments = [
        resolved({"a": New(), "b": Untrained()}),
        resolved({"a": New(), "b": LORA}, name="paper"),
        resolved({"a": New(), "b": GRPO()}, stated),
        resolved({"a": New(), "b": GRPO()}, TOY.with_training(lr=2.5e-6)),  # which is also `small`'s
        resolved({"a": New(), "b": GRPO()}, stated.with_model(lora_rank=4)),
    ]
    assert not any(arm.grid for each in experiments for arm in with_rate_grids(each).arms.values())
    assert with_rate_grids(resolved({"a": LORA, "b": GRPO()}, stated)).arms["a"].grid[RATE][1] == 1e-3


def test_an_arms_model_settings_follow_the_scale_to_its_model(resolved, other_model):
    for model in ("toy", str(other_model)):
        a, b = (
            arm.model() for arm in resolved({"a": LORA, "b": GRPO()}, TOY.with_model(id=model)).arms.values()
        )
        assert (a.files.id, a.lora_rank, b.files.id, b.lora_rank) == (model, 8, model, None)


def test_lora_is_judged_only_at_a_rate_that_was_tuned_for_it(judge, declare):
    arms = {"lora": LORA, "full": GRPO()}
    finding = judge(declare(arms, criterion=NoWorse("lora", "full", points=5)), skip_rivals=True)
    assert list(finding.tunings) == ["lora"]
    assert finding.evidence["lora"].plan.run(0).training.lr == finding.tunings["lora"].search.best[RATE]
    assert "never tuned" not in " ".join(claim_report(finding, "id", "address").notes)


def test_a_failed_check_spares_the_tuning_and_a_control_is_named(judge, declare):
    forced = judge(declare({"a": Arm(GRPO(), lora_rank=8, steps=3), "b": GRPO()}), force=True)
    control = judge(declare({"true": GRPO(), "random": Arm(GRPO(), reward=RandomReward())}))
    for finding, name in ((forced, "a"), (control, "random")):
        assert not finding.tunings
        assert f"rate never tuned for {name}" in claim_report(finding, "id", "address").warnings
