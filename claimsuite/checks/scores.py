"""Checks on the arms' scores."""

from collections.abc import Mapping, Sequence
from typing import Literal

from attrs import frozen

from claimsuite.checks.check import Check

EDGE = 5.0
"""A model within this many points of the worse end of the scale is not yet doing the task."""
MOST_HEADROOM = 20.0
"""An arm with this many points still to gain is not at the ceiling, however large the claim."""
LEARNT = 2.0
"""An arm that has moved by this many points has learnt something, however large the claim."""


@frozen
class Levels:
    """The accuracies in one comparison, and the points that its claimed effect needs."""

    by_arm: Mapping[str, float]
    room: float
    gap_shows: bool
    lower_is_better: bool

    def is_cramped(self, end: str) -> bool:
        points = self.by_arm.values()
        distance = round(max(points) if end == "floor" else 100 - min(points), 9)
        better_end = "floor" if self.lower_is_better else "ceiling"
        near = distance < min(self.room, MOST_HEADROOM) if end == better_end else distance <= EDGE
        return near and not self.gap_shows


def at_an_end(end: Literal["floor", "ceiling"], comparisons: Sequence[Levels]) -> Check | None:
    """Fail when the arms of a comparison all lie so near 0, or 100, that the claimed gap cannot show."""
    if not comparisons:
        return None
    cramped = [each for each in comparisons if each.is_cramped(end)]
    shown = {arm: points for each in cramped or comparisons for arm, points in each.by_arm.items()}
    return Check(
        end,
        passed=not cramped,
        value="Scores in points: " + ", ".join(f"{points:.1f} for {arm}" for arm, points in shown.items()),
        why=f"So near the {end}, the claimed effect has no room to show, whether or not it is real",
        fix="Use easier questions, a stronger model or longer answers"
        if end == "floor"
        else "Use harder questions or a weaker model",
    )


@frozen
class Movement:
    """How far the trained arms of one comparison lie from their untrained models, in points."""

    by_arm: Mapping[str, float]
    gap: float
    rests_on_a_tie: bool
    """Whether arms that score alike would have given the same outcome."""

    @property
    def least(self) -> float:
        return min(self.gap, LEARNT)

    @property
    def is_idle(self) -> bool:
        return self.rests_on_a_tie and max(map(abs, self.by_arm.values())) < self.least


def nothing_learnt(comparisons: Sequence[Movement]) -> Check | None:
    """Fail when trained arms tie, and none of them has left the untrained model."""
    if not comparisons:
        return None
    idle = [each for each in comparisons if each.is_idle]
    shown = {arm: points for each in idle or comparisons for arm, points in each.by_arm.items()}
    moved = ", ".join(f"{points:+z.1f} for {arm}" for arm, points in shown.items())
    least = max(each.least for each in idle or comparisons)
    return Check(
        "nothing-learnt",
        passed=not idle,
        value=f"Points from the untrained model: {moved} (least {least:.3g}, either way)",
        why="Any two methods tie while neither has learnt, so the tie says nothing of them",
        fix="Train for more steps, or at a higher learning rate",
    )


def same_scores(alike: Mapping[tuple[str, str], bool]) -> Check | None:
    """Fail when two arms that should differ have the same score at every seed and question."""
    if not alike:
        return None
    pairs = "; ".join(f"{a} and {b}" for (a, b), same in alike.items() if same)
    return Check(
        "identical-arms",
        passed=not pairs,
        value=f"Every score is the same for {pairs}" if pairs else "The compared arms' scores differ",
        why="Arms that differ almost never agree everywhere, so one run was probably compared with itself",
        fix="Make sure that what sets the arms apart took effect, and that each has its own results",
    )
