"""Finds in an experiment and its results the plain values that `claimsuite.checks` judge."""

from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from statistics import fmean
from typing import Any

import attrs
import numpy as np

import graders
from algorithms import GSPO, Mechanism, Method
from algorithms.delegate import Delegate
from algorithms.method import OFF_POLICY
from claimsuite.checks import design, training
from claimsuite.checks.answers import grader_errors, same_answers, truncated, truncated_in_probe, unparsed
from claimsuite.checks.check import NEEDS, RUNS, Check, not_checked
from claimsuite.claim.builtin import grpo_gain
from claimsuite.claim.claim import Claim
from claimsuite.claim.metrics import Logged
from claimsuite.errors import DeclarationError
from claimsuite.jobs.behaviour import rounded
from claimsuite.jobs.repeating import does_not_repeat
from claimsuite.jobs.result import Result
from claimsuite.rollouts.answers import Answers
from claimsuite.study.arm_plan import ArmPlan
from claimsuite.study.evidence import ArmEvidence
from claimsuite.study.experiment import Experiment
from claimsuite.tasks.episodes import plain_turns
from claimsuite.tasks.marking import Marker
from claimsuite.tasks.problems import ProblemSet
from claimsuite.tasks.rewards import Reward
from claimsuite.tasks.task import has_turns
from claimsuite.usercode.fingerprints import trace

REPEATED_GROUPS = 2
ON_ANSWERS = ("truncated", "unparsed", "grader-errors")


def check_declaration(experiment: Experiment) -> list[Check]:
    """Make the checks that come before anything is spent."""
    claim = experiment.claim
    splits = [each.split for arm in experiment.compared for each in arm.lineage if each.split]

    def identity(name: str) -> Any:
        arm = experiment.arms[name]
        return (arm.grid, [work.key for work in arm.works(experiment.seeds[:1]).values()] or arm.subject)

    def budget(arm: ArmPlan) -> int:
        train, start = arm.scale.train, arm.start
        tokens = train.rollouts * train.max_new_tokens
        task = arm.split.train.task if arm.split else None
        turns = train.rollouts * (task.max_turns if task and has_turns(task) else 1)
        counts = start and start.method and (claim.budget == "steps" or start.method.draws_rollouts)
        own = {"steps": train.steps, "rollouts": train.rollouts, "tokens": tokens, "turns": turns}[
            claim.budget
        ]
        return own + (budget(start) if start and counts else 0)

    budgets = [{arm.name: budget(arm) for arm in pair} for pair in experiment.trained_pairs]
    checks = [
        enough_seeds(experiment, experiment.seeds),
        design.declared_alike(
            {(a, b): identity(a) == identity(b) for a, b in claim.criterion.distinct_pairs}
        ),
        design.ratio_cannot_act(_differences_in_ratios(experiment)),
        design.unmatched_budget(budgets, claim.budget),
        design.contaminated([(split.train.name, *leak) for split in splits for leak in split.leaked.items()]),
    ]
    return list(filter(None, checks))


def enough_seeds(experiment: Experiment, seeds: Sequence[int]) -> Check | None:
    def runs(arm: ArmPlan) -> int:
        if arm.has_runs or not arm.models:
            return len(seeds)
        return len({arm.models[seed].files.fingerprint for seed in seeds})  # Copies of a model are one run.

    return design.too_few_seeds({arm.name: runs(arm) for arm in experiment.compared if arm.kind.trained})


def distinct_runs(evidence: Mapping[str, ArmEvidence], compared: Sequence[str]) -> Check | None:
    """Check that each seed of a script gave weights of its own."""
    seeds: dict[tuple[str, str], list[int]] = {}
    for name in compared:
        for seed, result in evidence[name].results.items():
            if result.run and "weights" in result.run.info:
                seeds.setdefault((name, result.run.info["weights"]), []).append(seed)
    return design.repeated_runs([(name, alike) for (name, _), alike in seeds.items() if len(alike) > 1])


def check_probe(arm: ArmPlan, probe: Result) -> list[Check]:
    """Check the base model's answers to a few training problems."""
    train, answers = arm.scale.train, probe.answers
    assert answers is not None
    cap = min(train.max_new_tokens, arm.scale.test.max_new_tokens)
    checks = [truncated_in_probe(float((answers.truncated_QN | (answers.length_QN > cap)).mean()), cap)]
    if _learns_from_groups(arm):
        given = train.reward, arm.probe().grades[0].problems, answers
        code = trace(train.reward)
        rewards = arm.helper.run(_probe_rewards, *given) if code.foreign else _probe_rewards(*given)
        # A judge may be sure of the standard calls, and sample only on real answers.
        if code.foreign and not code.pinned:
            again = arm.helper.run(_probe_rewards, *given, REPEATED_GROUPS)
            if rounded(again) != rounded(rewards[:REPEATED_GROUPS]):
                raise DeclarationError(does_not_repeat("reward"))
        checks.append(training.no_gradient_in_probe(rewards))
    method: Any = arm.method
    while isinstance(method, Delegate):
        method = method.base
    clip = getattr(method, "clip_low", None), getattr(method, "clip_high", None)
    if (noise := probe.grades[0].info.get("rounding")) and clip[0] and clip[1] and not _is_on_policy(arm):
        own = noise["answer" if isinstance(method, GSPO) else "token"]
        checks.append(training.rounding_noise(arm.name, own, (clip[0], clip[1]), arm.model().precision))
    return checks


def check_outputs(experiment: Experiment, evidence: Mapping[str, ArmEvidence]) -> list[Check]:
    """Check the compared arms' runs and test answers."""
    compared = {arm.name: evidence[arm.name] for arm in experiment.compared}
    active = {
        name: arm.counters.get("active_groups", 0.0)
        for name, arm in compared.items()
        if arm.logs and _learns_from_groups(arm.plan)
    }
    acted = {
        f"{mechanism.description} in {name}": evidence[name].counters.get(mechanism.counter, 0.0)
        for name, mechanism in _distinguishing(experiment)
        if evidence[name].logs
    }
    pairs = experiment.claim.criterion.distinct_pairs
    checks = [
        training.no_gradient(active, mastered=[name for name in active if _has_mastered(compared[name])]),
        training.no_gradient_in_updates(
            {
                name: _moving_steps(arm)
                for name, arm in compared.items()
                if arm.logs and _is_label_free(arm.plan)
            }
        ),
        training.mechanism_inactive(acted),
        training.no_sampler_gap(_claimed_gaps(experiment.claim, compared)),
        _little_learnt(experiment, evidence),
        same_answers([(a, b) for a, b in pairs if _answered_alike(evidence[a], evidence[b])]),
        training.diverged(
            {
                name: arm.diverged if arm.plan.method else dict.fromkeys(arm.diverged)
                for name, arm in compared.items()
                if arm.plan.has_runs
            }
        ),
    ]
    if sampled := [arm for arm in compared.values() if arm.answers]:
        # An untrained model that rambles is a finding, and so is the collapse of a run with no true reward.
        judged = [arm for arm in sampled if arm.plan.kind.trained and not _may_collapse(arm.plan)]
        # If no other arm is compared, the checks fall to the rest, unless those reward themselves.
        judged = judged or [arm for arm in sampled if not _rewards_itself(arm.plan)]
        in_training = {f"{arm.plan.name} in training": arm.counters.get("grader_errors") for arm in sampled}
        failed = _shares(experiment.claim, sampled, lambda answers: answers.failed_QN)
        if judged:
            checks += [
                truncated(_shares(experiment.claim, judged, lambda answers: answers.truncated_QN)),
                unparsed(_shares(experiment.claim, judged, lambda answers: answers.unparsed_QN)),
            ]
        checks.append(grader_errors(failed | {name: share for name, share in in_training.items() if share}))
    return list(filter(None, checks))


def mark_unseen(
    experiment: Experiment, evidence: Mapping[str, ArmEvidence], checks: list[Check]
) -> list[Check]:
    """Mark as not checked what could not be seen of some compared arm."""
    for pair in experiment.trained_pairs if evidence and experiment.claim.budget != "steps" else ():
        drawn = {arm.name: evidence[arm.name].counters.get("rollouts", 0) for arm in pair}
        by_tokens = experiment.claim.budget == "tokens"
        spent = [drawn[arm.name] * (arm.scale.train.max_new_tokens if by_tokens else 1) for arm in pair]
        if min(spent) and not any(arm.until for arm in pair) and design.exceeds(max(spent), min(spent)):
            counts = ", ".join(f"{count:,.0f} for {name}" for name, count in drawn.items())
            why = f"Only declared budgets are matched. With the methods' extras, rollouts were {counts}"
            checks = not_checked(checks, "unmatched-budget", why)
    lineage = [each for arm in experiment.compared for each in arm.lineage]
    elsewhere = list(dict.fromkeys(arm.name for arm in lineage if arm.kind.trained and not arm.method))
    unsampled = [arm.name for arm in experiment.compared if not arm.kind.sampled]
    for name, need in NEEDS.items():
        if need == RUNS and elsewhere:
            checks = not_checked(checks, name, f"Not trained here: {', '.join(elsewhere)}")
        elif name in ON_ANSWERS and unsampled:
            checks = not_checked(checks, name, f"Not sampled here: {', '.join(unsampled)}")
    return checks


def _little_learnt(experiment: Experiment, evidence: Mapping[str, ArmEvidence]) -> Check | None:
    """Hold the pairs that train from the scale's own model, steps and reward against what GRPO gains."""

    logs = {arm: [log for log in evidence[arm.name].logs if log.curve] for arm in experiment.compared}
    known = {arm: grpo_gain(arm.scale) for arm in logs if logs[arm] and not (arm.start or arm.until)}
    pairs = [pair for pair in experiment.trained_pairs if all(map(known.get, pair))]
    gains = [{arm.name: fmean(log.curve_gain for log in logs[arm]) for arm in pair} for pair in pairs]
    return training.little_learnt(gains, min(filter(None, known.values()), default=0))


def _claimed_gaps(claim: Claim, arms: Mapping[str, ArmEvidence]) -> dict[str, float]:
    """Give the `sampler_gap` of each arm whose gap the criterion reads."""
    return {
        name: fmean(map(metric.score, arm.logs))
        for name, arm in arms.items()
        for metric in claim.metrics_of(claim.criterion, name)
        if isinstance(metric, Logged) and metric.name == "sampler_gap" and arm.logs
    }


def _distinguishing(experiment: Experiment) -> list[tuple[str, Mechanism]]:
    """Return each mechanism that an arm has and an arm compared with it lacks, with the arm's name."""
    found = (
        (arm.name, mechanism)
        for pair in experiment.trained_pairs
        for arm, other in (pair, pair[::-1])
        for mechanism in arm.mechanisms
        if mechanism not in other.mechanisms
    )
    return list(dict.fromkeys(found))


def _differences_in_ratios(experiment: Experiment) -> list[str]:
    """Describe what sets apart arms with one update a batch, but acts only on a ratio other than 1."""
    by_mechanism = [
        f"{name} differs by its {mechanism.description}"
        for name, mechanism in _distinguishing(experiment)
        if mechanism.needs_updates and _is_on_policy(experiment.arms[name])
    ]
    return by_mechanism + [
        f"{a.name} and {b.name} differ only in their clipping"
        for a, b in experiment.trained_pairs
        if _is_on_policy(a) and (a.scale, a.start) == (b.scale, b.start) and a.method != b.method
        if _on_policy(a.method) == _on_policy(b.method)
    ]


def _is_on_policy(arm: ArmPlan) -> bool:
    return arm.scale.train.updates == 1 and not arm.scale.train.lag


def _on_policy(value: Any) -> Any:
    """Return a method's type and settings, without those that need a ratio other than 1."""
    if not isinstance(value, Method):
        return value
    acting = [
        field for field in attrs.fields(type(value)) if not OFF_POLICY.items() <= field.metadata.items()
    ]
    return type(value), [_on_policy(getattr(value, field.name)) for field in acting]


def _probe_rewards(
    reward: Reward, problems: ProblemSet, answers: Answers, most: int | None = None
) -> list[list[float]]:
    rng, groups = np.random.default_rng(0), answers.samples()[:most]
    asked = [
        (
            each.turns[-1].reply if each.turns else each.completion,
            problem,
            graders.Grade(each.correct, each.answer, graders.Status(each.status)),
            each.length,
            rng.random(),
            plain_turns(each.turns),
        )
        for problem, group in enumerate(groups)
        for each in group
    ]
    paid = iter(Marker(reward.grader, problems, reward).pay_all(asked))
    return [[each for each in islice(paid, len(group)) if each is not None] for group in groups]


def _shares(
    claim: Claim, arms: list[ArmEvidence], marks: Callable[[Answers], np.ndarray]
) -> dict[str, float]:
    """Give the marked share of each arm's answers, with benchmarks weighed as in its score."""

    def share(arm: ArmEvidence) -> float:
        marked_Q = np.mean([marks(answers).mean(axis=1) for answers in arm.answers], axis=0)
        names_Q = np.array([each.name for each in arm.plan.benchmarks for _ in each.golds])
        shares = []
        for reading in (each for each in claim.criterion.readings.values() if each.run == arm.plan.name):
            parts = [marked_Q[names_Q == name] for name in reading.on or dict.fromkeys(names_Q)]
            is_pooled = getattr(claim.metric_of(reading), "pooled", False)
            shares.append(
                np.concatenate(parts).mean() if is_pooled else np.mean([part.mean() for part in parts])
            )
        return float(max(shares))

    return {arm.plan.name: share(arm) for arm in arms}


def _learns_from_groups(arm: ArmPlan) -> bool:
    """With one rollout a problem the baseline lies outside the group, as PPO's critic does."""
    train = arm.scale.train
    by_rewards = arm.method and arm.method.uses_labels and not (arm.method.offline or train.reward.is_control)
    return bool(by_rewards and train.group_size > 1)


def _is_label_free(arm: ArmPlan) -> bool:
    return arm.method is not None and not arm.method.uses_labels


def _rewards_itself(arm: ArmPlan) -> bool:
    return bool(arm.method and _is_label_free(arm) and arm.method.draws_rollouts and not arm.teacher)


def _may_collapse(arm: ArmPlan) -> bool:
    return arm.scale.train.reward.is_control or _rewards_itself(arm)


def _has_mastered(arm: ArmEvidence) -> bool:
    """A few problems are soon all solved. Their groups are then equal because training has worked."""
    return all(log.value("accuracy", start=0.5) >= training.MASTERED for log in arm.logs)


def _moving_steps(arm: ArmEvidence) -> float:
    return float(
        np.mean([step.values().get("grad_norm", 0) > 0 for log in arm.logs for step in log.steps[1:]])
    )


def _answered_alike(first: ArmEvidence, second: ArmEvidence) -> bool:
    pairs = list(zip(first.answers, second.answers, strict=False))
    return bool(pairs) and all(
        np.array_equal(a.length_QN, b.length_QN) and a.completions().equals(b.completions()) for a, b in pairs
    )
