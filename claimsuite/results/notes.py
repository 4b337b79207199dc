"""What a reader must know beside a verdict."""

from collections.abc import Iterator
from typing import NamedTuple

from claimsuite.claim.builtin import STANDARD_NAMES
from claimsuite.claim.grid import RATE, in_words
from claimsuite.study.evidence import ArmEvidence
from claimsuite.study.rates import is_tuned, unequal_effort
from claimsuite.study.trial import Finding

EXTRA = "extra_rollouts/"
TOY_CAVEAT = "The toy shows whether a mechanism acts, not what a real model would gain. See docs/scales.md."


class Note(NamedTuple):
    text: str
    gist: str = ""
    """A few words for the table of verdicts, if the note is grave enough to stand there."""


def notes_on(finding: Finding) -> list[Note]:
    samplers = {log.sampler for arm in finding.evidence.values() for log in arm.logs}
    return [
        *_on_the_scale(finding),
        *_on_the_grader(finding),
        *_on_rollouts(finding),
        *_on_tuning(finding),
        *_on_rates(finding),
        *_on_the_spread(finding),
        *(Note(f"Sampler: {sampler}.") for sampler in sorted(samplers) if "general" in sampler),
    ]


def _on_the_scale(finding: Finding) -> Iterator[Note]:
    experiment, own = finding.experiment, finding.experiment.claim.scales
    if own and experiment.scale_name not in own and own.keys().isdisjoint(STANDARD_NAMES):
        yield Note(
            f"This is the built-in scale {experiment.scale_name}, so the claim's own model and data are not "
            f"being used. For those, give --claim-scale {next(iter(own))}.",
            "its own model and data are not being used",
        )
    if any(model.files.id == "toy" for arm in experiment.compared for model in arm.models.values()):
        yield Note(TOY_CAVEAT)


def _on_the_grader(finding: Finding) -> Iterator[Note]:
    other = finding.regraded
    if other and other.verdict != finding.verdict.verdict:
        grader = next(arm.plan.other_grader for arm in finding.evidence.values() if arm.answers)
        yield Note(
            f"The verdict depends on the grader: with the {grader} one it is {other.verdict}. "
            f"{other.statement}",
            f"{other.verdict} with the {grader} grader",
        )


def _on_rollouts(finding: Finding) -> Iterator[Note]:
    for name, arm in finding.evidence.items():
        if arm.plan.teacher and not arm.plan.whole:
            yield Note(f"What it took to train {name}'s teacher is not counted in its budget.")
        if extra := [f"{count:,.0f} for {purpose}" for purpose, count in _beyond_budget(arm).items()]:
            yield Note(f"Each run of {name} sampled rollouts outside the budget: {', '.join(extra)}.")


def _beyond_budget(arm: ArmEvidence) -> dict[str, float]:
    """Return a run's extra rollouts by purpose. A method cannot hide any by leaving out `extra=`."""
    extra = {key.removeprefix(EXTRA): count for key, count in arm.counters.items() if key.startswith(EXTRA)}
    unnamed = arm.counters.get("rollouts", 0) - arm.plan.scale.train.rollouts - sum(extra.values())
    return extra | ({"no stated purpose": unnamed} if unnamed >= 1 else {})


def _on_tuning(finding: Finding) -> Iterator[Note]:
    for name, tuning in finding.tunings.items():
        names = ["rate" if each == RATE else each.partition(".")[2] for each in tuning.search.edges]
        chosen = f"{name} was tuned to {in_words(tuning.search.best)}, on {tuning.metric.describe()}."
        if edges := " and ".join(names):
            edge = f"For the {edges}, that is the edge of its grid: a better value may lie beyond."
            yield Note(f"{chosen} {edge}", f"{edges} at the edge of its grid for {name}")
        else:
            yield Note(chosen)
    for a, b in finding.experiment.trained_pairs if finding.tunings else ():
        if unequal_effort(a, b):
            yield Note(
                f"Tuning tried {len(a.settings)} settings for {a.name} and {len(b.settings)} for {b.name}, "
                "which favours the arm with more. Give them grids of one length.",
                "grids of unequal length",
            )


def _on_rates(finding: Finding) -> Iterator[Note]:
    plans = [plan for plan in finding.experiment.compared if plan.method and finding.scores]
    if len({plan.rate for plan in plans}) > 1:
        listed = ", ".join(f"{plan.rate:g} for {plan.name}" for plan in plans)
        yield Note(f"The learning rates differ ({listed}), which alone can move the metric.")
    contending = [arm for pair in finding.experiment.contending_pairs for arm in pair if finding.scores]
    if untuned := [plan for plan in dict.fromkeys([*plans, *contending]) if not is_tuned(plan)]:
        listed = ", ".join(
            plan.name + (f" ({plan.rate:g})" if plan.kind.takes("lr") else "") for plan in untuned
        )
        advice = " To tune it, give the arm a grid: Arm(..., lr=[...])."
        yield Note(
            f"The learning rate was never tuned at this scale for {listed}."
            + advice * any(plan.kind.takes("lr") for plan in untuned),
            f"rate never tuned for {', '.join(plan.name for plan in untuned)}",
        )


def _on_the_spread(finding: Finding) -> Iterator[Note]:
    if stated := finding.experiment.claim.seed_sd:
        yield Note(f"Intervals allow for a standard deviation of {stated:g} or more between seeds.")
