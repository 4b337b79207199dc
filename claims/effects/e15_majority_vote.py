"""Effect 15, against one greedy answer, as in the paper. The toy's sums were designed to show it."""

from effect_setting import DEPARTURES, POINTS

from claimsuite import Arm, At, Beats, Claim, ConsAt, PassAt, Source, Untrained

claim = Claim(
    "A majority vote beats a single answer",
    arms={"sampled": Untrained(), "greedy": Arm(Untrained(), test={"temperature": 0})},
    metric=PassAt(1),
    criterion=Beats(At("sampled", metric=ConsAt(32)), "greedy", points=POINTS),
    source=Source("Wang et al., arXiv 2203.11171"),
    departures=DEPARTURES,
)
