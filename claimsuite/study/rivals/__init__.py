"""Dull explanations of a reproduced claim. Each is one file, which says when it applies and what changes."""

from collections.abc import Mapping

from claimsuite.study.evidence import Drawn
from claimsuite.study.experiment import Experiment
from claimsuite.study.rivals.budget import budget
from claimsuite.study.rivals.decoding import decoding
from claimsuite.study.rivals.grader import grader
from claimsuite.study.rivals.plans import RivalPlan
from claimsuite.study.rivals.rate import rate

RIVALS = (decoding, rate, budget, grader)


def rivals_of(experiment: Experiment, drawn: Mapping[str, Drawn]) -> list[RivalPlan]:
    """Return the rivals that apply. The experiment's arms must be at their chosen rates."""
    return [plan for rival in RIVALS if (plan := rival(experiment, drawn))]
