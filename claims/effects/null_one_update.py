"""A null control. With one update a batch every ratio is 1, and these losses have the same gradient."""

from effect_setting import DEPARTURES, MARGIN

from algorithms import GRPO, SAPO
from claimsuite import Arm, Claim, Equivalent, PassAt, Source

METHODS = {"sapo": SAPO(), "grpo": GRPO(beta=0)}

claim = Claim(
    "On-policy, a smooth gate and a clip train alike",
    arms={name: Arm(method, updates=1) for name, method in METHODS.items()},
    metric=PassAt(1),
    criterion=Equivalent("sapo", "grpo", points=MARGIN),
    waivers={"mechanism-inactive": "That the gate cannot act is the point of this control."},
    source=Source("SAPO, arXiv 2511.20347"),
    departures=(*DEPARTURES, "The paper makes no such claim. It follows from its loss."),
)
