"""At `toy` the lag is about a tenth of the run's 600 updates."""

from departures import OUR_SETTING

from algorithms import GRPO, M2PO
from claimsuite import AllOf, Arm, Beats, Claim, NoWorse, PassAt, Source

claim = Claim(
    "Stale rollouts hurt GRPO and not M2PO",
    arms={"fresh": GRPO(), "stale": Arm(GRPO(), lag=64), "m2po": Arm(M2PO(), lag=64)},
    metric=PassAt(1),
    criterion=AllOf(Beats("fresh", "stale", points=2), NoWorse("m2po", "fresh", points=5)),
    source=Source("Zheng et al., arXiv 2510.01161"),
    departures=(
        OUR_SETTING,
        "The lag is 64 updates, where the paper's is 256.",
        "The last checkpoint is tested, where the paper takes the best.",
    ),
)
