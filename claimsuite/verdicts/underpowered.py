"""How many more seeds or questions would settle an underpowered verdict."""

import math
from collections.abc import Callable

from claimsuite.checks.check import Reason
from claimsuite.verdicts.interval import IntervalRule

MOST_GROWTH = 1000
"""Nobody is helped by advice to run more than this many times the experiment."""


def underpowered(
    decided: Callable[[IntervalRule], bool], alpha: float, seeds: int, questions: int | None
) -> Reason:
    """Grow the experiment on paper, keeping its estimates, until the criterion's own rule decides.

    `questions` is None for per-run scores.
    """

    def least(more_seeds: bool, more_questions: bool) -> float | None:
        def enough(factor: float) -> bool:
            grown = math.ceil(seeds * factor) if more_seeds else 0
            return decided(IntervalRule(alpha, grown, factor if more_questions else 1.0))

        return _least_factor(enough)

    def seed_count(factor: float) -> str:
        return f"{math.ceil(seeds * factor):,} seeds (now {seeds})"

    def question_count(factor: float) -> str:
        return f"{math.ceil((questions or 0) * factor):,} questions (now {questions:,})"

    by_seeds = least(True, False) if seeds > 1 else None
    by_questions = least(False, True) if questions else None
    if by_seeds and by_questions and by_seeds <= by_questions:
        limit, need = "Seeds are", f"{seed_count(by_seeds)}, or else {question_count(by_questions)},"
    elif by_seeds and by_questions:
        limit, need = "Questions are", f"{question_count(by_questions)}, or else {seed_count(by_seeds)},"
    elif by_seeds:
        limit, need = "Seeds are", seed_count(by_seeds)
    elif by_questions:
        limit, need = "Questions are", question_count(by_questions)
    elif seeds > 1 and questions and (by_both := least(True, True)):
        limit, need = "Seeds and questions are both", f"{seed_count(by_both)} with {question_count(by_both)}"
    else:
        return Reason("underpowered", _beyond_reach(seeds, questions))
    return Reason(
        "underpowered",
        f"The data neither confirm the claim nor rule it out. {limit} the limit: "
        f"if the estimate holds, about {need} would settle it.",
    )


def _beyond_reach(seeds: int, questions: int | None) -> str:
    if seeds == 1 and not questions:
        return "One number for each arm gives no interval. Add seeds, or give a score for each question."
    return (
        "The data neither confirm the claim nor rule it out, and the estimate lies so near the boundary "
        f"that {MOST_GROWTH:,} times the seeds and questions would not settle it."
    )


def _least_factor(enough: Callable[[float], bool]) -> float | None:
    """The least growth that is enough, to within 1%."""
    low, high = 1.0, float(MOST_GROWTH)
    if not enough(high):
        return None
    while high > 1.01 * low:
        middle = math.sqrt(low * high)
        low, high = (low, middle) if enough(middle) else (middle, high)
    return high
