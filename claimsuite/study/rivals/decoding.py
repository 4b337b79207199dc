"""Training may only have sharpened the model, which a lower temperature does for nothing."""

from collections.abc import Mapping

from claimsuite.claim.metrics import ConsAt, PassAt
from claimsuite.study.evidence import Drawn
from claimsuite.study.experiment import Experiment
from claimsuite.study.rivals.plans import RivalPlan, retest


def decoding(experiment: Experiment, _drawn: Mapping[str, Drawn]) -> RivalPlan | None:
    metric, leaves = experiment.claim.metric, experiment.claim.criterion.leaves
    # A user's metric may need several samples, and curves are sampled during training.
    if not isinstance(metric, PassAt | ConsAt) or metric.k > 1 or all(leaf.needs_curves for leaf in leaves):
        return None
    greedy = [
        arm.tested_with(temperature=0, samples=1)
        for arm in experiment.compared
        if arm.kind.sampled and arm.scale.test.temperature > 0
    ]
    if not greedy:
        return None
    return RivalPlan.single("decoding", "under greedy decoding", retest(experiment, greedy))
