"""The interval for a weighted sum of arms, which covers both training seeds and test questions.

With D[s, q] the sum at seed s and question q:

    v_s = var(seed means) / S      v_q = var(question means) / Q      v_e = residual mean square / (S Q)
    half-width = sqrt(t(S - 1)^2 max(v_s, v_e) + t(Q - 1)^2 max(v_q - v_e, 0))

Arms that share their seeds are summed first; each such group then brings its own seed term and its own t.
A stated spread between seeds is a floor under that term. It is not an estimate, so it takes z and not t.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from statistics import NormalDist

import attrs
import numpy as np

from claimsuite.errors import DataError
from claimsuite.verdicts.scores import POINTS, Floats, Scores, Stratum

ALPHA = 0.05
UNSEEN_QUESTIONS = 3.7
"""A kind of question that makes up 3.7/Q of all is missing from a sample of Q 2.5% of the time."""
LIKELY = 0.8
"""The power at which an effect counts as detectable."""

Terms = Sequence[tuple[float, Scores]]
Seeds = tuple[int, ...]


@attrs.frozen
class Bounds:
    """An estimate with its interval, which is the whole line when nothing was repeated."""

    mean: float
    half_width: float
    unseen: float
    """How far questions of a kind that the sample missed could move an accuracy: 370/Q points at 95%."""

    @property
    def lo(self) -> float:
        return self.mean - self.half_width

    @property
    def hi(self) -> float:
        return self.mean + self.half_width

    @property
    def interval(self) -> tuple[float, float] | None:
        return (self.lo, self.hi) if math.isfinite(self.half_width) else None

    def below(self, value: float) -> bool:
        """Whether `value` and all above it are ruled out."""
        return self.mean + max(self.half_width, self.unseen) < value

    def above(self, value: float) -> bool:
        """Whether `value` and all below it are ruled out."""
        return self.mean - max(self.half_width, self.unseen) > value


@attrs.frozen
class IntervalRule:
    """How one look at the data computes intervals: its error budget, and any growth to project."""

    alpha: float = ALPHA
    seeds: int = 0
    """Project every arm with several seeds to at least this many."""
    question_factor: float = 1.0
    """Project every benchmark to this many times its questions."""
    clearance: float = 0.0
    """Make the half-width at least this many standard deviations of the runs."""

    def shared(self, ways: int) -> "IntervalRule":
        """Split the error budget between several chances to err."""
        return attrs.evolve(self, alpha=self.alpha / ways)

    def margin(self, half_width: float) -> float:
        """Return how far past a bound the truth must lie for the estimate to be likely to pass it too."""
        return half_width * NormalDist().inv_cdf(LIKELY) / NormalDist().inv_cdf(1 - self.alpha / 2)

    def bounds(self, terms: Terms) -> Bounds:
        """The interval for the sum of weight x scores."""
        mean = sum(weight * scores.mean for weight, scores in terms)
        if not all(scores.samples_questions for _, scores in terms):
            return self._per_run(terms, mean)
        first = terms[0][1]
        if any(scores.benchmarks != first.benchmarks for _, scores in terms[1:]):
            raise DataError("The arms were not scored on the same questions, so they cannot be compared.")

        groups = _paired_sums([(weight * scores.shown, scores.seeds) for weight, scores in terms])
        square, residual = 0.0, 0.0
        for seeds, sum_SQ in groups.items():
            if len(sum_SQ) > 1:
                v_s, v_e = _seed_variances(sum_SQ, first.strata)
                square += self._seed_term(terms, seeds, v_s, v_e)
                residual += v_e
        means_Q = np.sum([sum_SQ.mean(axis=0) for sum_SQ in groups.values()], axis=0)
        v_q, freedom = _question_variance(means_Q, first.strata)
        t_q = student(round((freedom + 1) * self.question_factor) - 1, self.alpha)
        square += t_q**2 * max(v_q - residual, 0) / self.question_factor
        return Bounds(mean, math.sqrt(square), self._unseen(terms))

    def _per_run(self, terms: Terms, mean: float) -> Bounds:
        groups = _paired_sums([(weight * scores.run_means, scores.seeds) for weight, scores in terms])
        squares = [
            self._seed_term(terms, seeds, _variance(sum_S) / len(seeds), 0.0)
            for seeds, sum_S in groups.items()
            if len(seeds) > 1
        ]
        return Bounds(mean, math.sqrt(sum(squares)) if squares else math.inf, 0.0)

    def _seed_term(self, terms: Terms, seeds: Seeds, v_s: float, v_e: float) -> float:
        projected = max(len(seeds), self.seeds)
        of_a_run = (max(v_s - v_e, 0) + v_e / self.question_factor) * len(seeds)
        seen = max(student(projected - 1, self.alpha) ** 2 / projected, self.clearance**2) * of_a_run
        stated = sum(
            (weight * scores.seed_sd) ** 2
            for weight, scores in terms
            if scores.seed_sd and scores.trained and set(scores.seeds) == set(seeds)
        )
        return max(seen, student(math.inf, self.alpha) ** 2 * stated / projected)

    def _unseen(self, terms: Terms) -> float:
        first = terms[0][1]
        if not first.accuracy:
            return 0.0
        # The missed questions weigh most if they belong to the smallest benchmark.
        questions = len(first.strata) * min(first.values[0, columns].size for columns in first.strata)
        reach = max(sum(w for w, _ in terms if w > 0), -sum(w for w, _ in terms if w < 0))
        missed = UNSEEN_QUESTIONS * math.log(self.alpha / 2) / math.log(ALPHA / 2)
        return POINTS * reach * missed / (questions * self.question_factor)


@lru_cache(maxsize=4096)
def student(freedom: float, alpha: float) -> float:
    """The two-sided Student quantile."""
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 1 - alpha / 2))


def _paired_sums(weighted: Sequence[tuple[Floats, Seeds]]) -> dict[Seeds, Floats]:
    """Add up, seed by seed, the arrays that have the same seeds."""
    sums: dict[Seeds, Floats] = {}
    for values, seeds in weighted:
        ordered = tuple(sorted(seeds))
        if ordered != seeds:
            values = values[np.argsort(seeds)]
        sums[ordered] = sums[ordered] + values if ordered in sums else values
    return sums


def _seed_variances(sum_SQ: Floats, strata: Sequence[Stratum]) -> tuple[float, float]:
    """v_s and v_e of the macro-average."""
    seeds = len(sum_SQ)
    means_S, v_e = np.zeros(seeds), 0.0
    for columns in strata:
        centred_SQ = sum_SQ[:, columns] - sum_SQ[:, columns].mean(axis=0)
        questions = centred_SQ.shape[1]
        effects_S = centred_SQ.mean(axis=1)
        residual_SQ = centred_SQ - effects_S[:, None]
        mean_square = float(np.vdot(residual_SQ, residual_SQ)) / ((seeds - 1) * (questions - 1))
        v_e += mean_square / (seeds * questions)
        means_S += effects_S
    return _variance(means_S) / seeds / len(strata) ** 2, v_e / len(strata) ** 2


def _question_variance(means_Q: Floats, strata: Sequence[Stratum]) -> tuple[float, float]:
    """v_q of the macro-average, and its degrees of freedom (Satterthwaite's; Q - 1 for one benchmark)."""
    blocks = [means_Q[columns] for columns in strata]
    variances = [_variance(block) / len(block) for block in blocks]
    spread = sum(v**2 / (len(block) - 1) for v, block in zip(variances, blocks, strict=True))
    freedom = sum(variances) ** 2 / spread if spread else len(means_Q) - len(strata)
    return sum(variances) / len(strata) ** 2, freedom


def _variance(values: Floats) -> float:
    centred = values - values.sum() / len(values)
    return float(centred @ centred) / (len(values) - 1)
