"""iGRPO (arXiv 2602.09000): sample drafts, put one of them in the prompt, and train on what follows.

Departures from the paper:
1. The wording around the draft is ours (`prompts.py`), and the answer's format is the scale's.
2. Among drafts of equal reward the first is taken. The paper gives no rule.
3. A draft that would take the prompt past its limit loses its end. With no room at all, the prompt goes bare.
4. "Formatted" means that the grader could extract an answer.
"""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter
from typing import Literal, get_args

from attrs import evolve, field, frozen
from attrs.validators import ge, gt, instance_of, le, optional

from algorithms.grpo import GRPO
from algorithms.maths import has_advantage
from algorithms.method import Method
from algorithms.prompts import with_draft
from algorithms.types import Group, Mechanism, Request, Rollout, Target, Trainer
from algorithms.wrapper import Wrapper, fit_prompt

Draft = Literal["best", "worst-formatted", "worst", "random"]


@frozen(kw_only=True)
class IGRPO(Wrapper):
    """Drafts count toward the budget, but get no gradient and are no part of their group's statistics."""

    base: Method = field(factory=lambda: GRPO(beta=0))
    """The method that trains on the refinements."""
    draft: Draft = "best"
    """Which draft goes in the prompt. With no formatted draft, "worst-formatted" falls back on the worst."""
    drafts: int | None = field(default=None, validator=optional([instance_of(int), ge(1)]))
    """How many of a problem's rollouts are drafts. The default is half."""
    active_share: float | None = field(default=None, validator=optional([gt(0), le(1)]))
    """At most this share of a step's groups, chosen at random, keep their advantages. Not in the paper."""

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.draft not in get_args(Draft):
            raise ValueError(f"IGRPO's draft must be one of {get_args(Draft)}, not {self.draft!r}.")

    def collect(self, trainer: Trainer) -> list[Group]:
        return self.collect_through(
            self._sample, trainer.group_size - self._drafts(trainer.group_size), trainer
        )

    def targets(self, groups: list[Group], trainer: Trainer) -> list[list[Target]]:
        targets = self.base.targets(groups, trainer)
        return targets if self.active_share is None else _cap_active(targets, self.active_share, trainer)

    def mechanisms(self) -> tuple[Mechanism, ...]:
        own = [Mechanism("drafts_injected", "drafts put in a prompt")]
        if self.draft != "best":
            own.append(Mechanism("drafts_below_best", "chosen drafts with less reward than the best"))
        return (*own, *self.base.mechanisms())

    def check(self, group_size: int) -> None:
        drafts = self._drafts(group_size)
        if drafts == 1 and self.draft != "best":
            raise ValueError(
                f"With one draft, draft={self.draft!r} has nothing to choose. Raise drafts or group_size."
            )
        split = f"IGRPO spends {drafts} of a problem's {group_size} rollouts on drafts"
        if drafts >= group_size:
            raise ValueError(f"{split}, which leaves none to train on. Lower drafts or raise group_size.")
        try:
            self.base.check(group_size - drafts)
        except ValueError as error:
            raise ValueError(f"{split}. {error}") from None

    def _drafts(self, group_size: int) -> int:
        return self.drafts or max(group_size // 2, 1)

    def _sample(self, requests: Sequence[Request], trainer: Trainer, extra: str | None) -> list[Group]:
        drafts = self._drafts(trainer.group_size)
        first = trainer.sample(
            [evolve(request, n=drafts if request.n else 0) for request in requests], extra=extra
        )
        second = [
            self._refinement(request, group, trainer) if group else request
            for request, group in zip(requests, first, strict=True)
        ]
        return trainer.sample(second, extra=extra)

    def _refinement(self, request: Request, drafts: Group, trainer: Trainer) -> Request:
        draft = self._choose(drafts, trainer)
        lay_out = request.problem.layout.with_draft if request.problem.layout else with_draft
        prompt = fit_prompt(lambda texts: lay_out(draft.prompt, texts[0]), [draft.text], trainer)
        if prompt is None:
            return request
        trainer.log.count("drafts_injected")
        return evolve(request, prompt=prompt)

    def _choose(self, drafts: Group, trainer: Trainer) -> Rollout:
        reward = attrgetter("reward")
        formatted = [draft for draft in drafts if draft.formatted]
        picks = {
            "best": max(drafts, key=reward),
            "worst-formatted": min(formatted or drafts, key=reward),
            "worst": min(drafts, key=reward),
            "random": drafts[trainer.rng.integers(len(drafts))],
        }
        draft, log = picks[self.draft], trainer.log
        log.count("drafts_below_best", int(draft.reward < picks["best"].reward))
        log.mean("draft_length", draft.length)
        log.mean("draft_truncated", float(draft.truncated))
        log.mean("draft_correct", float(draft.correct))
        log.mean("draft_fallback", float(not formatted))
        log.mean("draft_picks_differ", float(picks["best"].reward != picks["worst-formatted"].reward))
        return draft


def _cap_active(groups: list[list[Target]], share: float, trainer: Trainer) -> list[list[Target]]:
    """Zero the advantages of random groups, until at most `share` of the step's problems have any."""
    problems = len(trainer.problems)
    allowed = int(round(share * problems, 9))  # 0.29 * 100 is a hair under 29
    if allowed == 0:
        raise ValueError(
            f"active_share={share} of {problems} problems a step is less than one group, so nothing would be "
            "learnt. Raise it, or the number of prompts."
        )
    active = [index for index, group in enumerate(groups) if any(map(has_advantage, group))]
    silenced = set(trainer.rng.permutation(active)[allowed:].tolist())
    trainer.log.count("silenced_groups", len(silenced))
    trainer.log.mean("kept_active_groups", len(active) - len(silenced), problems)
    return [
        [evolve(target, advantage=0.0) for target in group] if index in silenced else group
        for index, group in enumerate(groups)
    ]
