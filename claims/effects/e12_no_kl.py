"""Effect 12. Both arms had been run on validation problems, to see that the toy is steady."""

from effect_setting import DEPARTURES, MARGIN

from algorithms import GRPO
from claimsuite import Claim, NoWorse, PassAt, Source

claim = Claim(
    "Removing the KL term does not lower pass@1",
    arms={"without": GRPO(beta=0), "with": GRPO()},
    metric=PassAt(1),
    criterion=NoWorse("without", "with", points=MARGIN),
    source=Source("DAPO, arXiv 2503.14476"),
    departures=(*DEPARTURES, "The arms are GRPO. The paper drops the term from DAPO."),
)
