"""Checks on what the models did: a probe of the base model before training, and the arms afterwards."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from attrs import evolve

import graders
from claimsuite.cache.fingerprints import trace
from claimsuite.records.answers import Answers
from claimsuite.study.declared import distinct_pairs, distinguishing
from claimsuite.study.evidence import ArmEvidence
from claimsuite.study.experiment import ArmPlan, Experiment
from claimsuite.tasks.rewards import Attempt, Reward, payments
from claimsuite.verdicts.checks import Check, grader_errors, listed, truncated, unparsed

MAX_TRUNCATED_IN_PROBE = 0.50
"""Looser than the limit on trained arms, since training soon teaches a model to finish."""
MIN_ACTIVE_GROUPS = 0.02

ByArm = Mapping[str, ArmEvidence]

_NO_GRADIENT = (
    "A group with equal rewards teaches nothing, so the method has nothing to work with",
    "Train on problems that the model sometimes solves, or raise group_size",
)


def expects_gradient(arm: ArmPlan) -> bool:
    return arm.method is not None and not arm.method.offline and not arm.scale.train.reward.is_control


def check_probe(arm: ArmPlan, answers: Answers) -> list[Check]:
    cap = min(arm.scale.train.max_new_tokens, arm.scale.test.max_new_tokens)
    cut = float((answers.truncated_QN | (answers.length_QN > cap)).mean())
    seen = f"In a probe of the base model, {cut:.0%} of answers were cut off at {cap} tokens"
    checks = [evolve(truncated({arm.name: cut}), passed=cut <= MAX_TRUNCATED_IN_PROBE, value=seen)]
    if expects_gradient(arm) and arm.scale.train.group_size > 1:
        reward = arm.scale.train.reward
        theirs = trace(reward).foreign
        given = reward, arm.probe().grades[0].problems, answers
        groups = arm.helper.run(_probe_rewards, *given) if theirs else _probe_rewards(*given)
        active = sum(len(set(rewards)) > 1 for rewards in groups)
        seen = f"In a probe of the base model, {active} of {len(groups)} groups had unequal rewards"
        checks.append(Check("no-gradient", active > 0, seen, *_NO_GRADIENT))
    return checks


def _probe_rewards(reward: Reward, problems: Any, answers: Answers) -> list[list[float]]:
    rng = np.random.default_rng(0)
    groups = []
    for posed, samples in zip(problems.posed, answers.samples(), strict=True):
        grades = [graders.Grade(each.correct, each.answer, graders.Status(each.status)) for each in samples]
        attempts = [
            Attempt(sample.completion, posed.gold, grade, sample.length, rng.random())
            for sample, grade in zip(samples, grades, strict=True)
        ]
        groups.append([paid for paid in payments(reward, attempts, posed.place) if paid is not None])
    return groups


def check_outputs(experiment: Experiment, evidence: ByArm) -> list[Check]:
    compared = [evidence[arm.name] for arm in experiment.compared]
    sampled = [arm for arm in compared if arm.answers]
    # An untrained model that rambles is a finding, and a control may collapse: neither is a fault.
    judged = [
        arm for arm in sampled if arm.is_trained and not arm.plan.scale.train.reward.is_control
    ] or sampled
    checks = [
        _gradient([arm for arm in compared if expects_gradient(arm.plan) and arm.logs]),
        _mechanisms(experiment, evidence),
        _same_samples(experiment, evidence),
        _finite(compared),
    ]
    if sampled:
        checks += [
            truncated(_shares(judged, lambda answers: answers.truncated_QN)),
            unparsed(_shares(judged, _had_nothing_to_extract)),
            _grader_errors(sampled),
        ]
    return [check for check in checks if check is not None]


def _had_nothing_to_extract(answers: Answers) -> np.ndarray:
    """A user's grader may accept an answer in which our own extraction finds none."""
    return ~(answers.answered_QN | answers.correct_QN | answers.truncated_QN | answers.failed_QN)


def _shares(arms: list[ArmEvidence], marks: Callable[[Answers], np.ndarray]) -> dict[str, float]:
    return {arm.plan.name: float(np.mean([marks(answers).mean() for answers in arm.answers])) for arm in arms}


def _grader_errors(arms: list[ArmEvidence]) -> Check:
    shares = _shares(arms, lambda answers: answers.failed_QN)
    for arm in arms:
        if (in_training := arm.counters.get("grader_errors", 0.0)) > 0:
            shares[f"{arm.plan.name} in training"] = in_training
    return grader_errors(shares)


def _gradient(arms: list[ArmEvidence]) -> Check | None:
    # With one rollout a problem, the baseline lies outside the group (PPO's critic, ReMax's greedy answer).
    shares = {
        arm.plan.name: arm.counters.get("active_groups", 0.0)
        for arm in arms
        if arm.plan.scale.train.group_size > 1
    }
    if not shares:
        return None
    seen = f"Groups with unequal rewards: {listed(shares)} (least {MIN_ACTIVE_GROUPS:.0%})"
    return Check("no-gradient", min(shares.values()) >= MIN_ACTIVE_GROUPS, seen, *_NO_GRADIENT)


def _mechanisms(experiment: Experiment, evidence: ByArm) -> Check | None:
    counts = {
        f"{mechanism.description} in {arm.name}": evidence[arm.name].counters.get(mechanism.counter, 0.0)
        for arm, mechanism in distinguishing(experiment)
        if evidence[arm.name].logs
    }
    if not counts:
        return None
    idle = [what for what, count in counts.items() if not count]
    acted = ", ".join(f"{count:,.6g} {what}" for what, count in counts.items())
    return Check(
        "mechanism-inactive",
        passed=not idle,
        value=f"There were no {', and no '.join(idle)}" if idle else f"In a run, on average: {acted}",
        why="What sets the arm apart never acted, so the method was not put to the test",
        fix="Change the scale until it can act: most mechanisms need problems that are sometimes solved",
    )


def _same_samples(experiment: Experiment, evidence: ByArm) -> Check | None:
    def same(a: Answers, b: Answers) -> bool:
        return np.array_equal(a.length_QN, b.length_QN) and bool(a.completions().equals(b.completions()))

    alike = [
        f"{a.name} and {b.name}"
        for a, b in distinct_pairs(experiment)
        if evidence[a.name].answers and evidence[b.name].answers
        if all(map(same, evidence[a.name].answers, evidence[b.name].answers))
    ]
    if not alike:
        return None
    return Check(
        "identical-arms",
        passed=False,
        value=f"{'; '.join(alike)} gave the same test answers, token for token",
        why="They are one model, so their difference says nothing about either method",
        fix="Make sure that training moves the weights, and that what sets the arms apart takes effect",
    )


def _finite(arms: list[ArmEvidence]) -> Check | None:
    if not any(arm.plan.method for arm in arms):
        return None
    lost = [
        f"{arm.plan.name} at seed {seed}, step {step}" for arm in arms for seed, step in arm.diverged.items()
    ]
    return Check(
        "diverged",
        passed=not lost,
        value=f"Runs that ended in NaN, and whose seeds have no score: {'; '.join(lost) or 'none'}",
        why="Judging the surviving seeds alone would flatter an unstable method",
        fix="Lower the learning rate, or check the loss for a division by zero",
    )
