"""Runs that fall into two groups, such as those that learn to reason at length and those that never do.

If the first few seeds all land in the lower group, they agree closely and seem to refute a true claim.
"""

from collections.abc import Iterable

from claimsuite.verdicts.scores import Scores

RARER_GROUP = 0.3
"""The share of clip-higher's runs that end high in `benchmarks/calibration.py`'s Countdown study."""
ENOUGH_SEEDS = 10
"""So many seeds miss that group 2.8% of the time."""
CLEARANCE = 20.0
"""In standard deviations of its lower group, the mean of that study's runs lies about half as far away."""


def may_have_missed_a_group(arms: Iterable[Scores]) -> int | None:
    """Return the fewest seeds of a trained arm, if they are too few and its spread was not stated."""
    counts = [len(arm.seeds) for arm in arms if arm.trained and arm.seed_sd is None]
    return min(counts) if counts and min(counts) < ENOUGH_SEEDS else None


def assumption(arms: Iterable[Scores]) -> str:
    """Say what a refutation from these arms takes on trust, if anything."""
    if (seeds := may_have_missed_a_group(arms)) is None:
        return ""
    return (
        f"This assumes that the runs do not fall into two groups. One that holds {RARER_GROUP:.0%} of them "
        f"is missed by {seeds} seed{'' if seeds == 1 else 's'} {(1 - RARER_GROUP) ** seeds:.0%} of the time. "
        f"To assume less, use {ENOUGH_SEEDS} seeds or state the spread between seeds."
    )
