"""Runs that fall into two groups, such as those that learn to reason at length and those that never do.

If the first few seeds all land in the lower group, they agree closely and seem to refute a true claim.
"""

from collections.abc import Iterable

from claimsuite.verdicts.scores import Scores

RARER_GROUP = 0.3
"""The share of clip-higher's runs that end high in the Countdown study of docs/verdicts.md."""
ENOUGH_SEEDS = 10
"""So many seeds miss that group 2.8% of the time."""
CLEARANCE = 20.0
"""A refutation is clear, and need not wait, if the claim lies this many standard deviations of the runs away.

Five runs from that study's lower group put its true mean about ten away.
"""
LATER_CLEARANCE = 2.0
"""The same from ten seeds on, where a lone run from the upper group still skews the interval."""


def too_few_to_see_a_group(arms: Iterable[Scores]) -> Scores | None:
    """Return the trained arm with the fewest seeds, if they are too few to reveal a second group."""
    few = [arm for arm in arms if arm.trained and len(arm.seeds) < ENOUGH_SEEDS]
    return min(few, key=lambda arm: len(arm.seeds), default=None)


def assumption(arms: Iterable[Scores]) -> str:
    """Say what a refutation from these arms takes on trust, if anything."""
    if (arm := too_few_to_see_a_group(arms)) is None:
        return ""
    count = len(arm.seeds)
    seeds = f"{count} seed{'' if count == 1 else 's'}"
    if arm.seed_sd and count > 1:
        return (
            f"This assumes that the runs differ by no more than {seeds} show, or than the stated standard "
            f"deviation of {arm.seed_sd:g}."
        )
    return (
        f"This assumes that the runs do not fall into two groups. One that holds {RARER_GROUP:.0%} of them "
        f"is missed by {seeds} {(1 - RARER_GROUP) ** count:.0%} of the time. To assume less, use "
        f"{ENOUGH_SEEDS} seeds, or state as seed_sd how far apart you know runs to lie."
    )
