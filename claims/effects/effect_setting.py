"""What the known effects share. Independent groups agree on their direction in real models.

They exist to score a cheap scale, so their sizes and budgets were fixed before any was run, and must not be
changed. Each asks for the smallest effect that counts, and not for a paper's size.
"""

from departures import OUR_SETTING

from claimsuite import TOY, Logged

POINTS = 2
SHARE = 0.1
"""The smallest relative change in entropy or length that counts."""
MARGIN = 5
"""In points, for a claim that there is little or no loss."""

SMALLEST_SIZE = "Only the direction is the paper's. The size is the smallest that counts."
DEPARTURES = (OUR_SETTING, SMALLEST_SIZE)

EARLY_ENTROPY = Logged("entropy", stop=0.1)
LATE_ENTROPY = Logged("entropy", start=0.75)

# Twenty passes over 320 problems, since diversity is lost only late.
_EPOCHS = TOY.with_training(steps=400, questions=400, validation=80)
MANY_EPOCHS = {"toy": _EPOCHS.with_evaluation(samples=64, questions=200)}
LARGE_GROUPS = {"toy": MANY_EPOCHS["toy"].with_training(steps=200, group_size=16)}
LONG = {"toy": TOY.with_training(steps=400)}
