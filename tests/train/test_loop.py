from itertools import count

import numpy as np
import pytest
import torch
from attrs import evolve

import algorithms
import graders
from algorithms import DAPO, GRPO, GSPO, IGRPO, XRPO, Request
from claimsuite import Dataset, Reward
from claimsuite.errors import RunError
from claimsuite.train import checkpoint
from claimsuite.train.origins import Origin
from claimsuite.train.schedule import learning_rate

METHODS = ["GRPO", "DrGRPO", "DAPO", "GSPO", "RLOO", "ReMax", "PPO", "DPO", "KTO", "ORPO", "XRPO", "IGRPO"]


def flat(tensors):
    return torch.cat([tensor.detach().flatten().cpu() for tensor in tensors])


def first_targets(run):
    run.trainer.begin(1)
    method = run.spec.method
    return [target for group in method.targets(method.collect(run.trainer), run.trainer) for target in group]


def gradient(run, targets):
    run.learner.accumulate(targets, None, run.trainer.log)
    total = flat(parameter.grad for parameter in run.learner.parameters.values())
    run.learner.optimizer.zero_grad()
    return total


def assert_trains(run, steps=2):
    weights = list(run.learner.parameters.values())[-8:]  # A real model's would take 500 MB to copy whole.
    before = flat(weights)
    for _ in range(steps):
        run.advance()
    totals = run.log.totals()
    assert totals["grad_norm"] > 0
    assert not torch.equal(before, flat(weights))
    assert {"kl", "entropy", "ratio", "ratio_spread", "length", "sampler_gap"} <= totals.keys()
    return totals


@pytest.mark.parametrize(
    "method",
    [
        *(getattr(algorithms, name)() for name in METHODS),
        IGRPO(base=DAPO()),
        IGRPO(base=GSPO()),
        XRPO(base=GSPO()),
    ],
    ids=lambda method: type(method).__name__,
)
def test_every_method_trains_and_its_sampler_agrees_with_its_trainer(start_run, method):
    assert assert_trains(start_run(method))["sampler_gap"] < 1e-4


@pytest.mark.hub
@pytest.mark.parametrize(
    "name",
    [name if name in ("GRPO", "XRPO") else pytest.param(name, marks=pytest.mark.nightly) for name in METHODS],
)
def test_every_method_takes_two_steps_on_a_pretrained_model(start_run, brief, tmp_path, hub_model, name):
    sums = tmp_path / "sums.csv"
    sums.write_text("question,answer\n" + "".join(f"What is {a} + 3?,{a + 3}\n" for a in range(5)))

    def even_length(completion, gold):  # So weak a model needs an easy rule if its groups are to be mixed.
        return len(completion) % 2 == 0

    scale = (
        evolve(brief, instruction="")
        .with_model(id=hub_model)
        .with_training(
            data=Dataset(sums, question="question", answer="answer"),
            prompts=1,
            updates=1,
            group_size=6,
            max_new_tokens=5,
            lr=1e-6,
            reward=Reward(grader=even_length),
        )
    )
    method = DAPO(overlong_filter=False) if name == "DAPO" else getattr(algorithms, name)()
    run = start_run(method, scale)
    assert assert_trains(run)["sampler_gap"] < 1e-3
    prompt = run.runtime.chat.decode(run.runtime.chat.encode_prompts(["Hello"]))[0]
    assert ("user\nHello" in prompt) if "Instruct" in hub_model else (prompt == "Hello")


@pytest.mark.parametrize("name", ["GRPO", "DAPO", "GSPO", "PPO", "DPO", "ORPO"])
def test_the_gradient_does_not_depend_on_padding_or_the_micro_batch_size(start_run, monkeypatch, name):
    run = start_run(getattr(algorithms, name)())
    targets = first_targets(run)
    whole = gradient(run, targets)
    monkeypatch.setattr(
        run.runtime.policy,
        "micro_batches",
        lambda rows, together: [
            list(range(start, start + together)) for start in range(0, len(rows), together)
        ],
    )
    assert (gradient(run, targets) - whole).norm() < 1e-4 * whole.norm()


def run_out_of_memory(monkeypatch, policy, *, above):
    """Like a GPU that fails midway: the first micro-batch always fits."""
    score, calls = policy.score, count()

    def limited(rows, **options):
        if next(calls) > 1 and sum(len(completion) for _, completion in rows) > above:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return score(rows, **options)

    monkeypatch.setattr(policy, "micro_batch_tokens", 1024)
    monkeypatch.setattr(policy, "score", limited)


@pytest.mark.parametrize("name", ["GRPO", "PPO"])
def test_running_out_of_memory_shrinks_the_micro_batches_and_changes_no_result(
    start_run, brief, monkeypatch, name
):
    run = start_run(getattr(algorithms, name)(), brief.with_training(prompts=16))
    targets, results = first_targets(run), []
    for short_of_memory in (False, True):
        if short_of_memory:
            run_out_of_memory(monkeypatch, run.runtime.policy, above=300)
        run.trainer.begin(1)
        results.append((gradient(run, 3 * targets), run.trainer.log.values()))
    (whole, counters), (pieced, counters_again) = results
    assert run.runtime.policy.micro_batch_tokens == 256
    assert (pieced - whole).norm() < 1e-4 * whole.norm()
    run.runtime.reset(0)
    assert run.runtime.policy.micro_batch_tokens > 256
    assert counters_again == pytest.approx(counters, rel=1e-4, abs=1e-6)


def test_no_memory_for_one_rollout_is_an_error_that_says_what_to_change(start_run, monkeypatch):
    run = start_run(GRPO())
    run_out_of_memory(monkeypatch, run.runtime.policy, above=0)
    with pytest.raises(RunError, match="checkpointing=True"):
        run.advance()


def test_skipping_rollouts_without_an_advantage_leaves_the_gradient_as_it_was(start_run, monkeypatch):
    run = start_run(GRPO(beta=0))
    targets = first_targets(run)
    skipping = gradient(run, targets)
    assert 0 < run.trainer.log.counts["trained_rollouts"] < len(targets)
    monkeypatch.setattr(GRPO, "gives_gradient", lambda self, target: True)
    assert (gradient(run, targets) - skipping).norm() < 1e-4 * skipping.norm()


def test_a_seed_gives_every_method_the_same_problems(start_run):
    def order(method, seed):
        run = start_run(method, seed=seed)
        run.advance()
        run.advance()
        return [problem.index for problem in run.trainer.problems]

    assert order(GRPO(), 0) == order(DAPO(), 0) != order(GRPO(), 1)


def test_samples_of_a_problem_are_the_same_however_they_are_split_into_rounds(start_run):
    trainer = start_run(GRPO()).trainer

    def texts(*sizes):
        trainer.begin(1)
        groups = [trainer.sample([Request(problem, size) for problem in trainer.problems]) for size in sizes]
        return [
            [rollout.text for group in rounds for rollout in group] for rounds in zip(*groups, strict=True)
        ]

    assert texts(8) == texts(3, 5)
    assert any(len(set(group)) > 1 for group in texts(8))


def test_an_answer_that_could_not_be_graded_gets_its_groups_mean_reward(start_run, brief):
    def fails_on_odd_lengths(completion, gold):
        if len(completion) % 2:
            return graders.Grade(False, None, graders.Status.TIMEOUT)
        return graders.grade(completion, gold)

    run = start_run(GRPO(), brief.with_training(prompts=24, reward=Reward(grader=fails_on_odd_lengths)))
    run.trainer.begin(1)
    seen = []
    for group in GRPO().collect(run.trainer):
        graded = [rollout.reward for rollout in group if len(rollout.text) % 2 == 0] or [0.5]
        seen += [(rollout.reward, np.mean(graded)) for rollout in group if len(rollout.text) % 2]
    assert any(0 < mean < 1 and mean != 0.5 for _, mean in seen)
    assert all(reward == pytest.approx(mean) for reward, mean in seen)


def test_a_sampler_left_with_old_weights_stops_the_run(start_run):
    run = start_run(GRPO())
    run.trainer.begin(1)
    sampled = run.spec.method.collect(run.trainer)
    with torch.no_grad():
        for parameter in run.learner.parameters.values():
            parameter.mul_(0.7)
    run.runtime.weights_changed()

    def stale_sampler(requests):
        run.learner.origins.add((each for group in sampled for each in group), Origin.POLICY)
        return sampled

    run.trainer.sample = stale_sampler
    with pytest.raises(RunError, match="stale weights"):
        run.advance()


def test_the_cosine_schedule_warms_up_and_ends_at_a_tenth(brief):
    training = brief.with_training(steps=13, warmup=0.15, schedule="cosine", lr=1.0).train
    rates = [learning_rate(training, GRPO(), step) for step in (1, 2, 3, 8, 13)]
    assert rates == pytest.approx([0.5, 1, 1, 0.55, 0.1])


@pytest.mark.parametrize("state", [{1: "a number as a key"}, {"a": {1, 2}}, {"a": (1, 2)}])
def test_a_state_that_a_checkpoint_would_change_is_refused(state):
    with pytest.raises(RunError, match="string keys"):
        checkpoint.encode_state(state)


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("name", METHODS)
def test_every_method_trains_on_a_gpu(start_run, brief, name, precision):
    run = start_run(getattr(algorithms, name)(), brief.with_model(precision=precision), device="cuda")
    assert assert_trains(run)["sampler_gap"] < 0.05


def test_the_reference_scores_a_step_in_one_pass_and_gives_each_update_its_own_rows(start_run, monkeypatch):
    given, asked = [], []

    class Watched(GRPO):
        def loss(self, batch):
            given.append(batch)
            return super().loss(batch)

    run = start_run(Watched())
    score = run.runtime.policy.score
    monkeypatch.setattr(
        run.runtime.policy, "score", lambda rows, **wanted: asked.append(wanted) or score(rows, **wanted)
    )
    run.advance()
    assert [each["reference"] for each in asked].count(True) == 1
    assert len(given) == 2
    for batch in given:  # The first step's rollouts come from the reference itself.
        torch.testing.assert_close(batch.ref_logprobs_BT, batch.old_logprobs_BT, atol=1e-4, rtol=0)
