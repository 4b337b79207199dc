"""Checks on what happened in training."""

from collections.abc import Collection, Mapping, Sequence
from statistics import fmean

from attrs import frozen

from claimsuite.checks.answers import listed
from claimsuite.checks.check import Check

MIN_ACTIVE_GROUPS = 0.02
MASTERED = 0.9
"""An arm that gets this share of its later rollouts right has learnt its training problems."""
MAX_PAID = 0.25
MOST_CLIPPED = 0.2
FLOAT16_GAIN = 8
"""float16 has three more bits than bfloat16."""
LEAST_GAP = 1e-5
"""A smaller gap between two log-probs is float32's own rounding."""
LEAST_OF_GRPO = 0.25
"""A method that gains less than this share of GRPO's points has hardly learnt."""
_NO_GRADIENT = (
    "A group with equal rewards teaches nothing, so the method has nothing to work with",
    "Train on problems that the model sometimes solves, or raise group_size",
)


def no_gradient(active: Mapping[str, float], mastered: Collection[str] = ()) -> Check | None:
    """Fail when too small a share of an arm's groups had unequal rewards.

    Any share will do for an arm that has `mastered` its problems.
    """
    if not active:
        return None
    seen = f"Groups with unequal rewards: {listed(active)} (least {MIN_ACTIVE_GROUPS:.0%})"
    enough = (share >= MIN_ACTIVE_GROUPS or (share > 0 and arm in mastered) for arm, share in active.items())
    return Check("no-gradient", all(enough), seen, *_NO_GRADIENT)


def no_gradient_in_updates(moving: Mapping[str, float]) -> Check | None:
    """Fail when too small a share of the steps had a gradient, in an arm that is shown no rewards."""
    if not moving:
        return None
    return Check(
        "no-gradient",
        passed=min(moving.values()) >= MIN_ACTIVE_GROUPS,
        value=f"Steps with a gradient: {listed(moving)} (least {MIN_ACTIVE_GROUPS:.0%})",
        why="The weights had nothing to follow, so the method was not put to the test",
        fix="Make sure that the method's own signal, such as its vote or its teacher, tells rollouts apart",
    )


def no_gradient_in_probe(groups: Sequence[Sequence[float]]) -> Check:
    """Fail when the base model's rewards are equal within every group."""
    active = sum(len(set(rewards)) > 1 for rewards in groups)
    seen = f"In a probe of the base model, {active} of {len(groups)} groups had unequal rewards"
    return Check("no-gradient", active > 0, seen, *_NO_GRADIENT)


def rounding_noise(arm: str, log_ratios: Sequence[float], clip: tuple[float, float], precision: str) -> Check:
    """Fail when rounding alone would clip many ratios. Each is as likely to have had the other sign."""

    def clipped(gain: int) -> float:
        return fmean(abs(each) / gain > end for each in log_ratios for end in clip)

    enough = precision == "bfloat16" and clipped(FLOAT16_GAIN) <= MOST_CLIPPED / 2
    return Check(
        "rounding-noise",
        passed=clipped(1) <= MOST_CLIPPED,
        value=f"In {precision}, rounding alone puts {clipped(1):.0%} of the ratios of {arm} outside its clip "
        f"range of {clip[0]:g} to {clip[1]:g} (most {MOST_CLIPPED:.0%})",
        why="The clip would act on rounding and not on the policy's change, which handicaps this arm alone",
        fix=f"Use --claim-set model.precision={'float16' if enough else 'float32'}",
    )


def little_learnt(pairs: Sequence[Mapping[str, float]], grpo_gain: float) -> Check | None:
    """Fail when both arms of a pair gained far fewer points than GRPO does in their place."""
    if not pairs:
        return None
    least = LEAST_OF_GRPO * grpo_gain
    weak = [pair for pair in pairs if max(pair.values()) < least]
    gains = {arm: points for pair in weak or pairs for arm, points in pair.items()}
    shown = ", ".join(f"{points:+z.1f} for {arm}" for arm, points in gains.items())
    return Check(
        "nothing-learnt",
        passed=not weak,
        value=f"Points gained on validation problems: {shown}. GRPO gains {grpo_gain:.0f} at this scale, "
        f"and one arm of two must gain {least:.0f}",
        why="Between two methods that hardly learn, neither a gap nor a tie says which is the better method",
        fix="Tune their settings, or choose a scale at which they learn",
    )


def mechanism_inactive(counts: Mapping[str, float]) -> Check | None:
    """Fail when a mechanism that sets an arm apart never acted. The keys describe the mechanisms."""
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


def no_sampler_gap(gaps: Mapping[str, float]) -> Check | None:
    """Fail a claim about the gap between the sampler and the trainer where no arm has one."""
    if not gaps or max(gaps.values()) > LEAST_GAP:
        return None
    return Check(
        "floor",
        passed=False,
        value=f"The largest sampler_gap is {max(gaps.values()):.1g} nats a token (least {LEAST_GAP:g})",
        why="The sampler and the trainer round alike here, so there is no gap to compare",
        fix="Run it in 16 bits on a GPU, or with vLLM",
    )


def diverged(steps: Mapping[str, Mapping[int, int | None]]) -> Check | None:
    """Fail when a run ended in NaN. `steps` says when, by trained arm and seed, if that is known."""
    if not steps:
        return None
    lost = [
        f"{arm} at seed {seed}" + f", step {step}" * (step is not None)
        for arm in steps
        for seed, step in steps[arm].items()
    ]
    return Check(
        "diverged",
        passed=not lost,
        value=f"Runs that ended in NaN, and whose seeds have no score: {'; '.join(lost) or 'none'}",
        why="Judging the surviving seeds alone would flatter an unstable method",
        fix="Lower the learning rate, or check the loss for a division by zero",
    )


@frozen
class Payout:
    """How often one lazy answer was paid, among problems whose golds all differ."""

    answer: str
    paid: int
    problems: int
    limit: float = MAX_PAID

    @property
    def is_gaming(self) -> bool:
        """An honest constant is right for one gold, or for two that are spellings of one value."""
        return self.paid >= min(3, self.problems) > 1 and self.paid > self.limit * self.problems


def reward_gamed(payouts: Sequence[Payout], when: str) -> Check:
    """Fail when an answer that solves nothing is paid as a right one for many different golds."""
    worst = max(payouts, key=lambda each: (each.is_gaming, each.paid / each.problems))
    paid = f"was paid for {worst.paid} of {worst.problems} different golds"
    return Check(
        "reward-gamed",
        passed=not worst.is_gaming,
        value=f"{when}, {worst.answer if worst.is_gaming else 'the best answer that solves nothing'} {paid}",
        why="A policy can earn that without solving anything, so a gain may be the exploit and not skill",
        fix="Pay only one final answer that equals the gold. For a control, use FormatReward()",
    )
