import math

import numpy as np
import pytest
import torch
from pytest import approx  # noqa: PT013

from algorithms import DAPO, DPO, GRPO, GSPO, KTO, ORPO, PPO, RLOO, DrGRPO, ReMax, Scored, Target
from algorithms.ppo import gae


def advantages(method, trainer, group):
    return [target.advantage for target in method.targets([group], trainer)[0]]


def leaves(*rows):
    return [torch.tensor(row, dtype=torch.float64, requires_grad=True) for row in rows]


@pytest.mark.parametrize(("method", "first"), [(GRPO(), 1.499997), (DrGRPO(), 0.75), (RLOO(beta=0), 1.0)])
def test_one_success_in_four_has_the_paper_s_advantage(method, first, fake, rollout):
    group = [rollout(reward) for reward in (1, 0, 0, 0)]
    assert advantages(method, fake(), group) == approx([first, *[-first / 3] * 3], abs=1e-7)


@pytest.mark.parametrize("method", [GRPO(beta=0), DrGRPO(), RLOO(beta=0)])
def test_equal_rewards_give_no_gradient_even_when_their_mean_rounds(method, fake, rollout):
    assert np.mean([0.1] * 3) != 0.1
    assert not any(map(method.gives_gradient, method.targets([[rollout(0.1)] * 3], fake())[0]))


def test_a_token_counts_as_clipped_only_where_the_clip_binds(fake, rollout):
    trainer = fake()
    targets = [Target(rollout(logprobs=[-1, -1, -1]), advantage) for advantage in (1.0, -1.0, 0.0)]
    logprobs = leaves(*[np.log([0.5, 1.0, 1.5]) - 1] * 3)
    GRPO(beta=0).loss(trainer.batch(targets, logprobs)).backward()
    assert trainer.log.average("clipped") == approx(2 / 6)
    assert logprobs[0].grad.tolist() == approx([-0.5 / 9, -1 / 9, 0])
    assert logprobs[1].grad.tolist() == approx([0, 1 / 9, 1.5 / 9])


def test_gspo_has_grpo_s_gradient_on_policy(fake):
    trainer = fake()
    targets = [target for group in trainer.step(GSPO())[1] for target in group]
    gradients = []
    for method in (GSPO(), GRPO(beta=0)):
        logprobs = leaves(*[target.rollout.logprobs_T for target in targets])
        gradients.append(torch.autograd.grad(method.loss(trainer.batch(targets, logprobs)), logprobs))
    torch.testing.assert_close(*gradients)


def test_dapo_fills_the_batch_with_groups_of_mixed_correctness_whatever_their_rewards(fake):
    trainer = fake(lambda request, n: 1 if request.problem.index % 3 == 0 and n == 0 else n / 100)
    groups = DAPO().collect(trainer)
    assert [group[0].problem.index for group in groups] == [0, 3, 6, 9]
    assert trainer.spent == {None: 32, "resampling": 64}
    assert trainer.log.counts["dropped_groups"] == 8
    assert trainer.log.counts["short_batches"] == 0


def test_dapo_goes_on_with_a_short_batch_at_its_round_limit(fake):
    trainer = fake(lambda request, n: request.problem.index == 5 and n == 0)
    assert len(DAPO(max_rounds=3).collect(trainer)) == 1
    assert len(trainer.calls) == 3
    assert trainer.log.counts["short_batches"] == 1


def test_dapo_s_penalty_falls_to_minus_one_over_the_last_fifth_of_the_cap(fake, rollout):
    group = [rollout(1, logprobs=[-1] * length) for length in (3, 16, 18, 20)]
    expected = GRPO().advantages([rollout(reward) for reward in (1, 1, 0.5, 0)])
    assert advantages(DAPO(), fake(max_new_tokens=20), group) == approx(expected)


def test_dapo_with_every_change_off_is_grpo(fake):
    plain = DAPO(
        clip_high=0.2,
        dynamic_sampling=False,
        token_level=False,
        overlong_filter=False,
        overlong_penalty=False,
    )
    losses = []
    for method in (plain, GRPO(beta=0)):
        trainer = fake()
        targets = [target for group in trainer.step(method)[1] for target in group]
        losses.append(
            method.loss(trainer.batch(targets, leaves(*[t.rollout.logprobs_T * 0.8 for t in targets])))
        )
    assert losses[0] == losses[1]
    assert plain.mechanisms() == ()


def test_remax_subtracts_the_greedy_reward_and_sums_over_tokens(fake):
    trainer = fake(lambda request, n: 0.25 if request.greedy else n == 0, problems=1, group_size=2)
    _, [targets] = trainer.step(ReMax())
    logprobs = leaves([-1, -2], [-3, -4])
    loss = ReMax().loss(trainer.batch(targets, logprobs))
    assert loss.item() == approx((0.75 * 3 - 0.25 * 7) / 2)
    assert trainer.spent == {None: 2, "greedy": 1}


def test_remax_discounts_back_from_the_end_and_pays_the_kl_token_by_token(fake):
    trainer = fake(lambda request, n: not request.greedy, problems=1, group_size=1)
    _, [[target]] = trainer.step(ReMax(gamma=0.5, beta=0.1))
    assert target.advantage == approx([0.25 - 0.01, 0.5 - 0.02])


@pytest.mark.parametrize(
    ("gamma", "lam", "expected"),
    [(1, 1, [0.8, 0.5, 0.1]), (1, 0, [0.3, 0.4, 0.1]), (0.9, 0.5, [0.40975, 0.355, 0.1])],
)
def test_gae_matches_worked_values(gamma, lam, expected):
    assert gae(np.array([0, 0, 1.0]), np.array([0.2, 0.5, 0.9]), gamma, lam) == approx(expected)


def test_ppo_takes_its_returns_before_it_whitens_the_advantages(fake, rollout):
    # Token rewards are (-0.005, 0.99) and (-0.005), and every value is 0.5.
    raw = np.array([-0.005 + 0.95 * 0.49, 0.49, -0.505])
    [[right, wrong]] = PPO().targets([[rollout(1), rollout(0, logprobs=[-1])]], fake())
    assert [*right.extras["returns"], *wrong.extras["returns"]] == approx(raw + 0.5)
    assert [*right.advantage, *wrong.advantage] == approx((raw - raw.mean()) / raw.std(ddof=1))


def test_ppo_clips_both_the_ratio_and_the_value(fake, rollout):
    target = Target(rollout(), np.array([2.0, -1.0]), {"old_values": 0.5, "returns": np.array([1.0, 0.0])})
    [logprobs, values] = leaves(np.log([1.5, 1.1]) - 1, [0.9, 0.6])
    loss = PPO().loss(fake().batch([target], [logprobs], values=[values]))
    loss.backward()
    assert loss.item() == approx((-1.2 * 2 + 1.1) / 2 + 0.1 * 0.5 * (0.3**2 + 0.6**2) / 2)
    assert logprobs.grad.tolist() == approx([0, 1.1 / 2])
    assert values.grad.tolist() == approx([0, 0.1 * 0.6 / 2])


def test_ppo_s_critic_starts_at_zero():
    assert PPO().head(4)(torch.ones(2, 3, 4)).tolist() == [[[0]] * 3] * 2


def test_pairs_match_the_best_with_the_worst_and_use_no_answer_twice(fake, rollout):
    group = [rollout(reward) for reward in (0.1, 1, 0, 0.1, 1, 0.1)]
    [targets] = DPO().targets([group], fake())
    assert [target.rollout.reward for target in targets] == [1, 0, 1, 0.1]
    assert len({target.rollout for target in targets}) == 4


@pytest.mark.parametrize(("method", "start"), [(DPO(), math.log(2)), (KTO(balance=False), 0.5)])
def test_a_preference_loss_starts_at_its_known_value(method, start, fake, rollout):
    trainer = fake()
    targets = method.before_update(method.targets([[rollout(1), rollout(0)]], trainer)[0], trainer)
    assert method.loss(trainer.batch(targets, leaves([-1, -1], [-1, -1]))).item() == approx(start)


@pytest.mark.parametrize("method", [DPO(), ORPO()])
def test_pair_accuracy_is_the_share_of_pairs_whose_better_answer_is_ahead(method, fake, rollout):
    trainer = fake()
    [targets] = method.targets([[rollout(reward) for reward in (1, 0) * 4]], trainer)
    ahead, behind, level = ([-0.5, -0.5], [-1, -1]), ([-2, -2], [-1, -1]), ([-1, -1], [-1, -1])
    method.loss(trainer.batch(targets, leaves(*ahead, *ahead, *behind, *level)))
    assert trainer.log.average("pair_accuracy") == 0.5


def test_orpo_is_finite_for_an_answer_of_probability_one(fake, rollout):
    [targets] = ORPO().targets([[rollout(1), rollout(0)]], fake())
    logprobs = [torch.zeros(2, requires_grad=True) for _ in targets]
    gradients = torch.autograd.grad(ORPO().loss(fake().batch(targets, logprobs)), logprobs)
    assert torch.cat(gradients).isfinite().all()


def test_kto_s_reference_point_never_scores_an_answer_after_its_own_problem(fake, rollout):
    trainer, seen = fake(), []
    trainer.score = lambda rollouts, reference=False: [
        seen.append(one) or Scored(np.array([-1.0 - 0.3 * reference])) for one in rollouts
    ]
    targets = [Target(rollout(problem=index), 1.0) for index in (0, 0, 0, 1, 1, 1)]
    assert KTO().before_update(targets, trainer)[0].extras["reference_point"] == approx(0.3)
    assert {(one.problem.index, one.text) for one in seen} == {(0, "solution to 1"), (1, "solution to 0")}


def test_balanced_kto_weighs_the_two_classes_alike(fake, rollout):
    group = [rollout(reward) for reward in (1, 0, 0, 0)]
    assert advantages(KTO(), fake(), group) == [3, -1, -1, -1]
