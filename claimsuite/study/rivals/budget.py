"""The winner may have won by drawing more rollouts, which the baseline could have drawn too."""

import math
from collections.abc import Mapping

from attrs import evolve

from claimsuite.checks.design import exceeds
from claimsuite.study.evidence import Drawn
from claimsuite.study.experiment import ArmPlan, Experiment
from claimsuite.study.rivals.plans import RivalPlan, retest
from claimsuite.verdicts import Faster


def budget(experiment: Experiment, drawn: Mapping[str, Drawn]) -> RivalPlan | None:
    leaves = experiment.claim.criterion.leaves
    races = [leaf for leaf in leaves if isinstance(leaf, Faster)]
    if len(races) == len(leaves) and all(race.unit == "rollouts" for race in races):
        return None

    def total(arm: ArmPlan) -> float:
        return drawn[arm.name].after(arm.scale.train.steps)

    owed: dict[str, float] = {}
    for winner, baseline in experiment.trained_pairs:
        if exceeds(total(winner), total(baseline)) and drawn[baseline.name].a_step:
            owed[baseline.name] = max(total(winner), owed.get(baseline.name, 0))
    if not owed:
        return None

    # More steps would not bring a baseline to a target in fewer of them, so in a race its steps grow.
    setting = "prompts" if races else "steps"

    def matched(arm: ArmPlan) -> ArmPlan:
        own, train = drawn[arm.name], arm.scale.train
        factor = (owed[arm.name] - own.preparation) / (total(arm) - own.preparation)
        grown = math.ceil(round(factor * getattr(train, setting), 6))
        return evolve(arm, scale=arm.scale.with_training(**{setting: grown}))

    arms = [matched(experiment.arms[name]) for name in owed]
    sizes = ", ".join(f"{getattr(arm.scale.train, setting):,} {setting} for {arm.name}" for arm in arms)
    return RivalPlan(
        "budget", "with equal rollouts", {f"with equal rollouts ({sizes})": retest(experiment, arms)}
    )
