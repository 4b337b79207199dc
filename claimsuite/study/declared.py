"""Checks on what the declaration shows. They run before anything is spent."""

from collections.abc import Sequence
from typing import Any

import attrs

from algorithms import Mechanism, Method
from algorithms.method import OFF_POLICY
from claimsuite.claim.arms import Checkpoints, Untrained
from claimsuite.study.experiment import ArmPlan, Experiment
from claimsuite.verdicts.checks import Check, too_few_seeds

BUDGET_TOLERANCE = 0.10


def check_declaration(experiment: Experiment) -> list[Check]:
    checks = [
        enough_seeds(experiment, experiment.seeds),
        _declared_alike(experiment),
        _ratio_can_act(experiment),
        _matched_budget(experiment),
        _uncontaminated(experiment),
    ]
    return [check for check in checks if check is not None]


def enough_seeds(experiment: Experiment, seeds: Sequence[int]) -> Check | None:
    def runs(arm: ArmPlan) -> int:
        if isinstance(arm.subject, Checkpoints):  # Copies of one model are one run.
            return len({arm.models[seed].files.fingerprint for seed in seeds})
        return len(seeds)

    return too_few_seeds(
        {arm.name: runs(arm) for arm in experiment.compared if not isinstance(arm.subject, Untrained)}
    )


def trained_pairs(experiment: Experiment) -> list[tuple[ArmPlan, ArmPlan]]:
    return [(a, b) for a, b in experiment.pairs if a.method and b.method]


def distinct_pairs(experiment: Experiment) -> list[tuple[ArmPlan, ArmPlan]]:
    """The compared arms that the claim does not hold to be equivalent."""
    pairs = [
        pair for leaf in experiment.claim.criterion.leaves if not leaf.claims_equality for pair in leaf.pairs
    ]
    return [(experiment.arms[a], experiment.arms[b]) for a, b in dict.fromkeys(pairs)]


def distinguishing(experiment: Experiment) -> list[tuple[ArmPlan, Mechanism]]:
    """The mechanisms that an arm has and an arm compared with it lacks."""
    found = {
        (arm.name, mechanism): arm
        for pair in trained_pairs(experiment)
        for arm, other in (pair, pair[::-1])
        if arm.method and other.method
        for mechanism in arm.method.mechanisms()
        if mechanism not in other.method.mechanisms()
    }
    return [(arm, mechanism) for (_, mechanism), arm in found.items()]


def _declared_alike(experiment: Experiment) -> Check | None:
    def identity(arm: ArmPlan) -> Any:
        return arm.subject if arm.is_function else (arm.grid, arm.work(experiment.seeds[0]).key)

    if not (pairs := distinct_pairs(experiment)):
        return None
    alike = [f"{a.name} and {b.name}" for a, b in pairs if identity(a) == identity(b)]
    return Check(
        "identical-arms",
        passed=not alike,
        value=f"{'; '.join(alike)} are declared alike"
        if alike
        else "The compared arms are declared differently",
        why="They would be the same runs, so their difference is zero by construction",
        fix="Give one of them the setting that the claim is about",
    )


def _ratio_can_act(experiment: Experiment) -> Check | None:
    idle = [
        f"{arm.name} differs by its {mechanism.description}"
        for arm, mechanism in distinguishing(experiment)
        if mechanism.needs_updates and arm.scale.train.updates == 1
    ]
    idle += [
        f"{a.name} and {b.name} differ only in their clipping"
        for a, b in trained_pairs(experiment)
        if a.scale.train.updates == 1 and a.scale == b.scale and a.method != b.method
        if _on_policy(a.method) == _on_policy(b.method)
    ]
    if not idle:
        return None
    return Check(
        "mechanism-inactive",
        passed=False,
        value=f"{'; '.join(idle)}, but with one update per batch every ratio is 1",
        why="What sets the arms apart cannot act, so the comparison would be empty",
        fix="Train with updates=2 or more",
    )


def _on_policy(value: Any) -> Any:
    """A method's type and settings, without those that need a ratio other than 1."""
    if not isinstance(value, Method):
        return value
    acting = [
        field for field in attrs.fields(type(value)) if not OFF_POLICY.items() <= field.metadata.items()
    ]
    return type(value), [_on_policy(getattr(value, field.name)) for field in acting]


def _matched_budget(experiment: Experiment) -> Check | None:
    unit = experiment.claim.budget

    def budget(arm: ArmPlan) -> int:
        train = arm.scale.train
        tokens = train.rollouts * train.max_new_tokens
        return {"steps": train.steps, "rollouts": train.rollouts, "tokens": tokens}[unit]

    if not (pairs := trained_pairs(experiment)):
        return None
    uneven = [
        pair for pair in pairs if max(map(budget, pair)) > (1 + BUDGET_TOLERANCE) * min(map(budget, pair))
    ]
    shown = {arm.name: budget(arm) for pair in uneven or pairs for arm in pair}
    return Check(
        "unmatched-budget",
        passed=not uneven,
        value=f"Budgets in {unit}: " + ", ".join(f"{amount:,} for {name}" for name, amount in shown.items()),
        why="The arm with the larger budget may win for that reason alone",
        fix=f"Bring them within {BUDGET_TOLERANCE:.0%}, "
        'or say what is matched with budget="steps" or "tokens"',
    )


def _uncontaminated(experiment: Experiment) -> Check | None:
    splits = [arm.split for arm in experiment.compared if arm.split]
    if not splits:
        return None
    leaks = dict.fromkeys(
        f"{len(questions)} of {benchmark} (the first is number {questions[0] + 1}) in {split.train.name}"
        for split in splits
        for benchmark, questions in split.leaked.items()
        if questions
    )
    return Check(
        "contaminated",
        passed=not leaks,
        value=f"Test questions in the training set: {'; '.join(leaks) or 'none'}",
        why="A gain on them may be memory and not skill",
        fix="Remove them from the training set with Training(..., clean=True)",
    )
