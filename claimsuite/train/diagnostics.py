"""What is measured at every step, for every method."""

import math

import numpy as np

from algorithms.types import Group, Trainer
from claimsuite.errors import RunError
from claimsuite.model.runtime import DivergedError
from claimsuite.train.update import Learner

PROBED_ROLLOUTS = 4
STALE_GAP = {"float32": 0.02, "bfloat16": 0.2}
"""A mean gap in nats, far above what each precision's rounding gives."""


def log_groups(groups: list[Group], trainer: Trainer) -> None:
    log, rollouts = trainer.log, [rollout for group in groups for rollout in group]
    log.mean(
        "active_groups", sum(len({rollout.reward for rollout in group}) > 1 for group in groups), len(groups)
    )
    log.mean("reward", sum(rollout.reward for rollout in rollouts), len(rollouts))
    log.mean("accuracy", sum(rollout.correct for rollout in rollouts), len(rollouts))
    log.mean("length", sum(rollout.length for rollout in rollouts), len(rollouts))
    log.mean("truncated", sum(rollout.truncated for rollout in rollouts), len(rollouts))


def log_drift(
    groups: list[Group], trainer: Trainer, learner: Learner, *, offline: bool, precision: str
) -> None:
    """Log the KL from the base model, and the gap between sampler and trainer, on a few rollouts."""
    rollouts = [group[0] for group in groups if group][:PROBED_ROLLOUTS]
    if not rollouts:
        return
    sampler_T = np.concatenate([rollout.logprobs_T for rollout in rollouts])
    policy_T, base_T = (
        np.concatenate(learner.logprobs(rollouts, reference=reference)) for reference in (False, True)
    )
    if not np.isfinite(policy_T).all():
        raise DivergedError("The model gives log-probabilities that are not finite.")
    # The k3 estimator, on the policy's own samples. On the base model's it is the KL the other way round.
    log_ratio_T = (policy_T - base_T if offline else base_T - policy_T).astype(np.float64)
    trainer.log.mean("kl", float((np.expm1(log_ratio_T) - log_ratio_T).sum()), len(log_ratio_T))
    gap = float(np.abs((base_T if offline else policy_T) - sampler_T).mean())
    trainer.log.mean("sampler_gap", gap)
    if math.isnan(gap) or gap > STALE_GAP[precision]:
        raise RunError(
            f"The sampler's log-probs differ from the trainer's by {gap:.2f} nats a token, and "
            f"rounding explains "
            f"at most {STALE_GAP[precision]}. The sampler has stale weights, so its rollouts are not "
            f"this policy's."
        )
