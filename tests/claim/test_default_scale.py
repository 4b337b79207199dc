import pytest

from algorithms import GRPO
from claimsuite import SMALL, Beats, Claim, PassAt, Untrained


@pytest.mark.parametrize(
    ("declared", "on_record", "chosen"),
    [
        ([], [], "toy"),
        (["paper", "small", "laptop"], ["laptop"], "toy"),
        (["tiny", "toy"], ["tiny"], "toy"),
        (["mine", "tiny"], ["toy"], "tiny"),
        (["mine"], ["tiny"], "tiny"),
        ([], ["tiny", "toy"], "toy"),
        (["paper", "mine", "other"], [], "mine"),
    ],
)
def test_the_default_scale_follows_what_a_claim_declares_and_has_on_record(declared, on_record, chosen):
    arms, scales = {"a": GRPO(), "b": Untrained()}, dict.fromkeys(declared, SMALL)
    claim = Claim("", arms=arms, seeds=[0], metric=PassAt(1), criterion=Beats(*arms, points=1), scales=scales)
    assert claim.default_scale(on_record) == chosen
