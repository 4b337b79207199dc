"""What DPO, KTO and ORPO share: their data is the base model's own graded samples."""

from __future__ import annotations

from typing import TYPE_CHECKING

from attrs import frozen

from algorithms import settings
from algorithms.maths import sequence_sum
from algorithms.method import Method
from algorithms.types import Batch, Group, Mechanism, Request, Target, Trainer

if TYPE_CHECKING:
    from torch import Tensor


@frozen(kw_only=True)
class Offline(Method):
    """Each step samples the frozen base model, on the same budget as an online method."""

    def collect(self, trainer: Trainer) -> list[Group]:
        return trainer.sample(
            [Request(problem, trainer.group_size) for problem in trainer.problems], base=True
        )

    @property
    def offline(self) -> bool:
        return True


@frozen(kw_only=True)
class Paired(Offline):
    """A loss over pairs. The even rows of a batch are the chosen answers and the odd rows the rejected."""

    def targets(self, groups: list[Group], trainer: Trainer) -> list[list[Target]]:
        targets = [_pairs(group) for group in groups]
        trainer.log.count("pairs", sum(map(len, targets)) // 2)
        return targets

    def mechanisms(self) -> tuple[Mechanism, ...]:
        return (Mechanism("pairs", "pairs of a better and a worse answer"),)

    def check(self, group_size: int) -> None:
        settings.require_pairs(self, group_size)

    @property
    def together(self) -> int:
        return 2


def log_ratio(batch: Batch) -> Tensor:
    """Return log pi - log pi_ref of each answer, (B,). The reference sampled them, so has scored them."""
    return sequence_sum(batch.logprobs_BT - batch.old_logprobs_BT, batch)


def preference_loss(margins: Tensor, batch: Batch) -> Tensor:
    """Return -log sigmoid(margin), with one margin a pair, averaged over the mini-batch's pairs."""
    from torch.nn.functional import logsigmoid

    batch.log.mean("pair_accuracy", int((margins > 0).sum()), len(margins))
    return -logsigmoid(margins).sum() / (batch.rollouts / 2)


def _pairs(group: Group) -> list[Target]:
    """The best with the worst, the second best with the second worst, and so on while rewards differ."""
    ranked = sorted(group, key=lambda rollout: -rollout.reward)
    return [
        target
        for chosen, rejected in zip(ranked, reversed(ranked), strict=True)
        if chosen.reward > rejected.reward
        for target in (Target(chosen, 1.0), Target(rejected, -1.0))
    ]
