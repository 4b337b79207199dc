"""Training may only have taught the form of answer that one grader accepts."""

from collections.abc import Mapping

from claimsuite.claim.metrics import Length, Logged
from claimsuite.study.evidence import Drawn
from claimsuite.study.experiment import Experiment
from claimsuite.study.rivals.plans import RivalPlan, retest


def grader(experiment: Experiment, _drawn: Mapping[str, Drawn]) -> RivalPlan | None:
    metric, leaves = experiment.claim.metric, experiment.claim.criterion.leaves
    ignores_grades = isinstance(metric, Logged) or (isinstance(metric, Length) and metric.of == "all")
    if ignores_grades or all(leaf.needs_curves for leaf in leaves):
        return None
    regraded = [
        arm.tested_with(grader=arm.other_grader)
        for arm in experiment.compared
        if arm.kind.sampled and arm.other_grader
    ]
    if not regraded:
        return None
    change = f"with the {regraded[0].scale.test.grader} grader"
    return RivalPlan.single("grader", change, retest(experiment, regraded))
