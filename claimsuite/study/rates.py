"""Which arms' learning rates count as tuned, and the rates to try for those that do not."""

from collections.abc import Mapping

from attrs import evolve

from claimsuite.claim.builtin import SCALES, has_tuned_rate
from claimsuite.claim.claim import Claim
from claimsuite.claim.grid import RATE
from claimsuite.claim.metrics import PassAt
from claimsuite.claim.scale import FULL_ADAMW, Optimisation, Scale
from claimsuite.study.arm_plan import ArmPlan
from claimsuite.study.experiment import Experiment
from claimsuite.study.tuning import objective
from claimsuite.train.training import DEFAULT_RATE

SGD_RATE = 0.1
LORA_FACTOR, SUBSET_FACTOR = 10, 3
"""A search starts from the scale's rate times these, as fewer weights must move further."""


def is_tuned(arm: ArmPlan) -> bool:
    if RATE in arm.grid:
        return True
    is_control = arm.scale.train.reward.is_control
    return arm.method is not None and not is_control and has_tuned_rate(arm.scale, arm.method)


def is_tuned_for(arm: ArmPlan, claim: Claim) -> bool:
    """Say whether the arm's rate was chosen for what the claim measures, which for `Faster` it never is."""
    if claim.criterion.needs_curves:
        return False
    metrics = claim.metrics_of(claim.criterion, arm.name)
    if RATE in arm.grid:
        return metrics == [objective(arm, claim)[0]]
    at_one = all(isinstance(metric, PassAt) and metric.k == 1 for metric in metrics)
    return at_one and arm.method is not None and has_tuned_rate(arm.scale, arm.method)


def unequal_effort(a: ArmPlan, b: ArmPlan) -> bool:
    return bool(a.grid and b.grid) and len(a.settings) != len(b.settings)


def with_rate_grids(experiment: Experiment) -> Experiment:
    """Give three rates to each untuned arm that is compared with another trained one."""
    if experiment.scale_name == "paper":
        return experiment
    wanting = {
        arm.whole or arm.name
        for pair in experiment.contending_pairs
        if not any(each.scale.train.reward.is_control for each in pair)
        for arm in pair
        if not is_tuned(arm) and _can_be_tuned(arm, experiment) and not _is_fixed(arm, experiment)
    }
    arms = {
        name: evolve(arm, grid={RATE: _three_rates(arm, experiment.scale), **arm.grid})
        for name, arm in experiment.arms.items()
        if (arm.whole or name) in wanting
    }
    return evolve(experiment, arms={**experiment.arms, **arms})


def _can_be_tuned(arm: ArmPlan, experiment: Experiment) -> bool:
    sources = {name for each in experiment.claim.arms.values() for name in (each.start, each.teacher)}
    has_validation = arm.split is not None and bool(arm.split.validation)
    return arm.kind.takes("lr") and has_validation and (arm.whole or arm.name) not in sources


def _is_fixed(arm: ArmPlan, experiment: Experiment) -> bool:
    """The arm fixes its rate, or the claim's own scale states one that is meant for such an arm."""
    if "lr" in experiment.claim.arms[arm.whole or arm.name].training:
        return True
    scale = experiment.scale
    is_listed = not isinstance(scale.train.lr, Mapping) or type(arm.method).__name__ in scale.train.lr
    is_alike = (arm.scale.model.id, arm.scale.optimisation) == (scale.model.id, scale.optimisation)
    return _states_a_rate(scale) and is_listed and is_alike


def _states_a_rate(scale: Scale) -> bool:
    """A rate that the user gave counts even if it equals a built-in one, as it is another object."""
    rate, built_in = scale.train.lr, [DEFAULT_RATE, *(each.train.lr for each in SCALES.values())]
    return rate not in built_in if isinstance(rate, Mapping) else all(rate is not each for each in built_in)


def _three_rates(arm: ArmPlan, scale: Scale) -> tuple[float, ...]:
    """Centre them on the scale's rate, moved for what the arm changes."""
    meant_for = scale.optimisation if _states_a_rate(scale) else FULL_ADAMW
    middle = arm.rate * _factor(arm.scale.optimisation) / _factor(meant_for)
    if (is_sgd := arm.scale.train.optimizer == "sgd") != (meant_for.optimizer == "sgd"):
        middle = (SGD_RATE if is_sgd else DEFAULT_RATE) * _factor(arm.scale.optimisation)
    return float(f"{middle / 3:.2g}"), float(f"{middle:.6g}"), float(f"{middle * 3:.2g}")


def _factor(optimisation: Optimisation) -> int:
    return LORA_FACTOR if optimisation.lora else SUBSET_FACTOR if optimisation.trained else 1
