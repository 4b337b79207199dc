"""Both arms leave out dynamic sampling, which would draw four times the rollouts."""

from departures import OUR_SETTING

from algorithms import DAPO, HighEntropy
from claimsuite import Claim, NoWorse, PassAt, Source

METHODS = {"fifth": HighEntropy, "all": DAPO}

claim = Claim(
    "The fifth of the tokens with the highest entropy is enough",
    arms={name: kind(dynamic_sampling=False) for name, kind in METHODS.items()},
    metric=PassAt(1),
    criterion=NoWorse("fifth", "all", points=5),
    source=Source("Wang et al., arXiv 2506.01939"),
    departures=(
        OUR_SETTING,
        "Both arms leave out dynamic sampling.",
        "We ask for no loss, as the paper finds at 8B. Its gains are at 14B and 32B.",
    ),
)
