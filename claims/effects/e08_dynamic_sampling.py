"""Effect 8, for each update and not for each rollout. The whole of DAPO had been seen to win at `toy`."""

from effect_setting import DEPARTURES, POINTS

from algorithms import DAPO
from claimsuite import Beats, Claim, PassAt, Source

claim = Claim(
    "Dynamic sampling gains more for each update",
    arms={"dynamic": DAPO(), "plain": DAPO(dynamic_sampling=False)},
    metric=PassAt(1),
    criterion=Beats("dynamic", "plain", points=POINTS),
    source=Source("DAPO, arXiv 2503.14476"),
    budget="steps",
    departures=DEPARTURES,
)
