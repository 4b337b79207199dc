"""Two arms' learning curves, timed to a target accuracy.

An arm reaches the target when its mean curve over all seeds does, so a run that never gets there counts
in full. If `b` arrives at cost t, then `a` is k times faster when a(t/k) >= b(t). That is a difference of
scores, which takes the usual interval over seeds and questions. As t is itself uncertain, a speed-up is
shown or ruled out only if it is so for every t that the data allow.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import attrs
import numpy as np

from claimsuite.errors import DataError
from claimsuite.verdicts.interval import Bounds, IntervalRule
from claimsuite.verdicts.scores import POINTS, Curve, Floats, Scores

TARGET_SHARE = 0.5
"""The default target is half of `b`'s gain, where a curve is steep and its timing best measured."""
MOST_SPEEDUP = 100.0


@attrs.frozen(eq=False)
class LearningCurves:
    """One arm's curves against their cost, joined by straight lines."""

    name: str
    seeds: tuple[int, ...]
    costs_ST: Floats
    values_STQ: Floats
    seed_sd: float | None

    @classmethod
    def of(cls, name: str, scores: Scores, unit: str) -> "LearningCurves":
        curve: Curve | None = scores.curve
        if curve is None or len(curve.steps) < 2:
            raise DataError(f"Faster needs learning curves, and {name} has none. Compare arms trained here.")
        costs_ST = (
            curve.rollouts if unit == "rollouts" else np.broadcast_to(curve.steps, curve.rollouts.shape)
        )
        return cls(name, scores.seeds, costs_ST, curve.values, scores.seed_sd)

    @cached_property
    def costs(self) -> Floats:
        return self.costs_ST.mean(axis=0)

    @cached_property
    def means(self) -> Floats:
        runs = zip(self.costs_ST, POINTS * self.values_STQ.mean(axis=2), strict=True)
        return np.mean([np.interp(self.costs, costs_T, means) for costs_T, means in runs], axis=0)

    def at(self, cost: float) -> Scores:
        """Every run's scores once it has spent `cost`, or at its end if it never does."""
        seeds, evaluations, questions = self.values_STQ.shape
        place_S = np.array([np.interp(cost, costs_T, np.arange(evaluations)) for costs_T in self.costs_ST])
        before_S = np.minimum(place_S.astype(int), evaluations - 2)
        before_SQ, after_SQ = (self.values_STQ[np.arange(seeds), before_S + step] for step in (0, 1))
        values_SQ = before_SQ + (place_S - before_S)[:, None] * (after_SQ - before_SQ)
        seed_sd = self.seed_sd if cost else None  # All runs start from one model.
        return Scores(values_SQ, self.seeds, ("validation",) * questions, accuracy=True, seed_sd=seed_sd)

    def arrival(self, level: float) -> float:
        return _crossing(self.costs, lambda index: self.means[index] - level)

    def laggards(self, level: float) -> list[str]:
        never = int((POINTS * self.values_STQ.mean(axis=2).max(axis=1) < level).sum())
        return [f"{never} of {len(self.seeds)} runs of {self.name} never got there"] if never else []


@attrs.frozen(eq=False)
class Race:
    """Two arms and the accuracy that both must reach."""

    a: LearningCurves
    b: LearningCurves
    target: float | None
    look: IntervalRule

    @cached_property
    def level(self) -> float:
        start, end = self.b.means[[0, -1]]
        return float(start + TARGET_SHARE * (end - start)) if self.target is None else self.target

    @cached_property
    def speedup(self) -> float | None:
        """This is None if `a` never arrives. If `b` never does, its whole budget counts as its cost."""
        cost_a, cost_b = self.a.arrival(self.level), min(self.b.arrival(self.level), self.b.costs[-1])
        return float(cost_b / cost_a) if 0 < cost_a < math.inf and cost_b > 0 else None

    @property
    def is_on(self) -> bool:
        """Whether both arms start below the target, and `b` surely so."""
        return self.a.means[0] < self.level and self._window[0] > 0

    @property
    def resolved(self) -> bool:
        """Whether `a` was evaluated on its way: a straight line from step 0 understates a quick start."""
        return bool(self.a.means[1] < self.level)

    def shows(self, speedup: float) -> bool:
        """Whether `a` is surely more than `speedup` times faster."""
        if math.isinf(self._window[1]):
            # `b` may never arrive, and then to be ahead of it is not enough: `a` must arrive.
            last = self.a.at(self.b.costs[-1] / speedup)
            if self.look.bounds([(1, last)]).lo <= self.level:
                return False
        return all(self._lead(speedup, cost).lo > 0 for cost in self._arrivals)

    def rules_out(self, speedup: float) -> bool:
        """Whether `a` is surely less than `speedup` times faster."""
        observed = self.resolved and self._window[1] / speedup <= self.a.costs[-1]
        return observed and all(self._lead(speedup, cost).below(0) for cost in self._arrivals)

    def interval(self, claimed: float) -> tuple[float, float] | None:
        """Return the range from the greatest speed-up shown to the least ruled out, in steps of about 2%."""
        factors = sorted([1.0, claimed, *np.geomspace(1 / MOST_SPEEDUP, MOST_SPEEDUP, 401).tolist()])
        centre = self.speedup or 0.0
        lo = next((k for k in reversed(factors) if k <= centre and self.shows(k)), 0.0)
        hi = next((k for k in factors if k >= centre and self.rules_out(k)), math.inf)
        return None if (lo, hi) == (0.0, math.inf) else (lo, hi)

    def _lead(self, speedup: float, cost: float) -> Bounds:
        return self.look.bounds([(1, self.a.at(cost / speedup)), (-1, self.b.at(cost))])

    @cached_property
    def _window(self) -> tuple[float, float]:
        """The costs at which `b` may first, and must at last, have arrived."""
        costs_T = self.b.costs
        target = []
        if self.target is None:
            target = [(TARGET_SHARE - 1, self.b.at(0)), (-TARGET_SHARE, self.b.at(costs_T[-1]))]
        seen: dict[int, Bounds] = {}

        def excess(index: int) -> Bounds:
            if index not in seen:
                seen[index] = self.look.bounds([(1, self.b.at(costs_T[index])), *target])
            return seen[index]

        fixed = self.target or 0.0
        return (
            _crossing(costs_T, lambda index: excess(index).hi - fixed),
            _crossing(costs_T, lambda index: excess(index).lo - fixed),
        )

    @cached_property
    def _arrivals(self) -> Sequence[float]:
        """The window's ends and the evaluations between them."""
        first, last = (min(end, self.b.costs[-1]) for end in self._window)
        return [first, last, *(cost for cost in self.b.costs if first < cost < last)]


def _crossing(costs_T: Floats, height: Callable[[int], float]) -> float:
    """The cost at which a line through the heights first reaches 0, or infinity."""
    before = height(0)
    if before >= 0:
        return 0.0
    for index in range(1, len(costs_T)):
        after = height(index)
        if after >= 0:
            return float(np.interp(0, [before, after], costs_T[index - 1 : index + 1]))
        before = after
    return math.inf
