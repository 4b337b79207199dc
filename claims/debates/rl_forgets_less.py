"""Both arms train on one family of problems, and are tested on another."""

from departures import OUR_SETTING

from algorithms import GRPO, SFT
from claimsuite import TOY, Beats, Claim, Dataset, PassAt, Source
from claimsuite.toy import Toy

MOVES = Dataset("moves", task=Toy("train", families="moves", size=2000))

claim = Claim(
    "RL forgets less than SFT",
    arms={"rl": GRPO(), "sft": SFT()},
    metric=PassAt(1),
    criterion=Beats("rl", "sft", points=2, on="toy-codes"),
    source=Source("Shenfeld et al., arXiv 2509.04259"),
    scales={"toy": TOY.with_training(data=MOVES)},
    departures=(OUR_SETTING, "The arms' gains on the new task are not matched, as they are in the paper."),
)
