"""Effect 14. If random rewards did as well as true ones, no comparison of methods here would mean much.

The toy was designed to show this, and had been seen to.
"""

from effect_setting import POINTS, SMALLEST_SIZE
from grpo_setting import SCALES

from algorithms import GRPO
from claimsuite import Arm, Beats, Claim, PassAt, RandomReward, Source

claim = Claim(
    "True rewards beat random ones on a clean task",
    arms={"true": GRPO(), "random": Arm(GRPO(), reward=RandomReward())},
    metric=PassAt(1),
    criterion=Beats("true", "random", points=POINTS),
    source=Source("Wu et al., arXiv 2507.10532"),
    scales=SCALES,
    departures=(
        SMALLEST_SIZE,
        "The paper scale is that of the GRPO paper. Wu et al. train on arithmetic that they generate.",
    ),
)
