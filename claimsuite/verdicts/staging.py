"""When to look at the data while seeds are being added, and when to stop."""

from collections.abc import Callable, Iterable

from claimsuite.errors import DeclarationError
from claimsuite.verdicts.interval import ALPHA, IntervalRule
from claimsuite.verdicts.scores import Scores
from claimsuite.verdicts.seed_groups import CLEARANCE, ENOUGH_SEEDS, LATER_CLEARANCE, too_few_to_see_a_group
from claimsuite.verdicts.verdict import Outcome

FIRST_STAGE = 5


def stages(max_seeds: int) -> list[tuple[int, float]]:
    """The seeds at each look (5, 8, 12, 18, ..., `max_seeds`) and its equal share of the error budget."""
    if max_seeds < 1:
        raise DeclarationError(f"A claim needs at least one seed, not {max_seeds}.")
    counts = [min(FIRST_STAGE, max_seeds)]
    while counts[-1] < max_seeds:
        counts.append(min((3 * counts[-1] + 1) // 2, max_seeds))
    return [(seeds, ALPHA / len(counts)) for seeds in counts]


def refuted_too_soon(
    decide: Callable[[IntervalRule], Outcome], arms: Iterable[Scores], alpha: float, max_seeds: int
) -> bool:
    """Say whether a refutation must wait for the next stage, if there is one.

    It waits only where enough seeds are declared to reveal a second group of runs, and not if it is clear.
    """
    trained = [arm for arm in arms if arm.trained]
    if max_seeds < ENOUGH_SEEDS or not trained:
        return False
    clearance = CLEARANCE if too_few_to_see_a_group(trained) else LATER_CLEARANCE
    return decide(IntervalRule(alpha, clearance=clearance)) != Outcome.NOT_REPRODUCED
