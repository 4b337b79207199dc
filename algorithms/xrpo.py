"""XRPO (arXiv 2510.06672): rollout allocation, in-context seeding and novelty sharpening.

It follows the authors' code (github.com/UIUC-MLSys/XRPO at 0b4070b) and its settings for Qwen3-1.7B.

Departures from that code:
1. The base phase takes 4 rollouts a problem as there, but half the group (at least 2) if it has fewer than 8.
2. The rounds add up to the budget exactly, where the code rounds each one up.
3. "Solved" means that the grader found the answer correct, not that the reward is 1, so any reward will do.
4. The seeded prompt has the same layout in our wording (`prompts.py`). Solutions are cut only when the whole
   prompt, its tags included, would pass the limit.
5. The bonus is never negative. That matters only if the base gives a correct answer a negative advantage.
6. The reward and the updates per batch are the scale's. The code pays 0.1 for a wrong boxed answer, and its
   one update per batch means that clipping never acts.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from itertools import islice

import numpy as np
from attrs import evolve, field, frozen
from attrs.validators import ge, instance_of, optional

from algorithms import settings
from algorithms.grpo import GRPO
from algorithms.maths import centred, flatten
from algorithms.method import Method
from algorithms.prompts import with_exemplars
from algorithms.types import Floats, Group, Mechanism, Request, Rollout, Target, Trainer
from algorithms.wrapper import Wrapper, fit_prompt

CORPUS_CHUNK = 1024
"""Problems sampled at a time for the corpus, so that its rollouts are never all in memory at once."""


@frozen(kw_only=True)
class XRPO(Wrapper):
    """The step's budget is the base method's, but groups end up of unequal size."""

    base: Method = field(factory=lambda: GRPO(beta=0.001, clip_high=0.28))
    """The method that gives the advantages and the loss."""

    allocate: bool = settings.switch(True)
    """Give further rollouts to the problems whose mean reward they pin down most. If False, evenly."""
    base_rollouts: int | None = field(default=None, validator=optional([instance_of(int), ge(2)]))
    """The rollouts that every problem gets first, on its bare prompt."""
    rounds: int = settings.count(2)
    """The rounds over which the rest of the budget is spent."""
    exploration: float = settings.weight(0.1)
    """The weight, lambda, of a problem's priority for having few rollouts."""

    seeding: bool = settings.switch(True)
    """Show solved neighbours to a problem that has no correct rollout yet."""
    exemplars: int = settings.count(2)
    neighbours: int = settings.count(14)
    """Exemplars are drawn at random from this many nearest training problems."""
    embedder: str | None = field(default=None, validator=optional(instance_of(str)))
    """A sentence-transformers model that finds them. The default is the scale's."""
    corpus_samples: int = settings.count(2, least=0)
    """Base-model samples on every training problem, which fill the corpus first: an extra cost."""

    sharpening: bool = settings.switch(True)
    """Raise the advantage of a correct answer that the policy found less likely than its group's."""
    novelty_weight: float = settings.positive(2.5)
    novelty_cap: float = settings.positive(0.5)
    """The largest bonus, as a share of the advantage."""

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if not self.allocate:
            settings.refuse_unused(self, "exploration", because="allocate=False")
        if not self.seeding:
            unused = ("exemplars", "neighbours", "embedder", "corpus_samples")
            settings.refuse_unused(self, *unused, because="seeding=False")
        if not self._in_rounds:
            settings.refuse_unused(
                self, "base_rollouts", "rounds", because="allocate=False and seeding=False"
            )
        if not self.sharpening:
            settings.refuse_unused(self, "novelty_weight", "novelty_cap", because="sharpening=False")
        if self.exemplars > self.neighbours:
            raise ValueError(
                f"XRPO cannot draw {self.exemplars} exemplars from {self.neighbours} neighbours."
            )

    def prepare(self, trainer: Trainer) -> None:
        self.base.prepare(trainer)
        if self.seeding and self.corpus_samples:
            requests = [Request(problem, self.corpus_samples) for problem in trainer.training_set]
            for start in range(0, len(requests), CORPUS_CHUNK):
                groups = trainer.sample(requests[start : start + CORPUS_CHUNK], base=True, extra="corpus")
                _remember(flatten(groups), trainer)

    def collect(self, trainer: Trainer) -> list[Group]:
        if not self._in_rounds:
            return self.base.collect(trainer)
        return self.collect_through(self._sample, trainer.group_size, trainer)

    def targets(self, groups: list[Group], trainer: Trainer) -> list[list[Target]]:
        targets = self.base.targets(groups, trainer)
        if not self.sharpening:
            return targets
        return [self._sharpen(*pair, trainer) for pair in zip(targets, groups, strict=True)]

    def mechanisms(self) -> tuple[Mechanism, ...]:
        parts = [
            (self.allocate, Mechanism("reallocated_rollouts", "rollouts moved between problems")),
            (self.seeding, Mechanism("exemplars_injected", "exemplars injected")),
            (self.sharpening, Mechanism("novelty_bonuses", "novelty bonuses paid")),
        ]
        return (*(mechanism for enabled, mechanism in parts if enabled), *self.base.mechanisms())

    def check(self, group_size: int) -> None:
        self.base.check(group_size)
        first = self._base_rollouts(group_size)
        if self._in_rounds and first >= group_size:
            raise ValueError(
                f"XRPO's base phase takes {first} rollouts a problem, which leaves none of {group_size} to "
                f"allocate or seed. Raise group_size above {first}."
            )

    @property
    def _in_rounds(self) -> bool:
        return self.allocate or self.seeding

    def _base_rollouts(self, group_size: int) -> int:
        return self.base_rollouts or min(max(group_size // 2, 2), 4)

    def _sample(self, requests: Sequence[Request], trainer: Trainer, extra: str | None) -> list[Group]:
        first = self._base_rollouts(trainer.group_size)
        base_phase = trainer.sample(
            [evolve(request, n=min(request.n, first)) for request in requests], extra=extra
        )
        groups = [list(group) for group in base_phase]
        spare = [request.n - len(group) for request, group in zip(requests, groups, strict=True)]
        for turn in range(self.rounds):
            shares = [len(range(turn, count, self.rounds)) for count in spare]
            if self.allocate:
                rewards = [[rollout.reward for rollout in group] for group in groups]
                shares = allocate(rewards, len(range(turn, sum(spare), self.rounds)), self.exploration)
            self._extend(groups, requests, shares, trainer, extra)
        for request, group in zip(requests, groups, strict=True):
            trainer.log.count("reallocated_rollouts", max(len(group) - request.n, 0))
            if self.seeding:
                seeded = [rollout for rollout in group if rollout.prompt != _bare(request)]
                trainer.log.count("seeded_rollouts", len(seeded))
                trainer.log.count("seeded_correct", sum(rollout.correct for rollout in seeded))
                _remember([rollout for rollout in group if rollout.prompt == _bare(request)], trainer)
        return groups

    def _extend(
        self,
        groups: list[Group],
        requests: Sequence[Request],
        shares: list[int],
        trainer: Trainer,
        extra: str | None,
    ) -> None:
        """One round: add each problem's share to its group."""
        orders: list[tuple[Group, Request]] = []
        for group, request, share in zip(groups, requests, shares, strict=True):
            if self.seeding and not any(rollout.correct for rollout in group):
                orders += [(group, self._seeded(request, trainer)) for _ in range(share)]
            elif share:
                orders.append((group, evolve(request, n=share)))
        if orders:
            sampled = trainer.sample([order for _, order in orders], extra=extra)
            for (group, _), rollouts in zip(orders, sampled, strict=True):
                group.extend(rollouts)

    def _seeded(self, request: Request, trainer: Trainer) -> Request:
        """A request for one rollout, with exemplars drawn afresh. With none, its prompt stays bare."""
        corpus, rng = _corpus(trainer), trainer.rng
        nearest_K = trainer.neighbours(self.neighbours, self.embedder)[request.problem.index]
        solved = (index for index in rng.permutation(nearest_K).tolist() if str(index) in corpus)
        questions, solutions = [], []
        for index in islice(solved, self.exemplars):
            questions.append(trainer.training_set[index].question)
            solutions.append(corpus[str(index)][rng.integers(len(corpus[str(index)]))])

        lay_out = request.problem.layout.with_exemplars if request.problem.layout else with_exemplars

        def build(texts: Sequence[str]) -> str:
            return lay_out(_bare(request), list(zip(questions, texts, strict=True)))

        prompt = fit_prompt(build, solutions, trainer) if solutions else None
        if prompt is None:
            return evolve(request, n=1)
        trainer.log.count("exemplars_injected", len(solutions))
        return evolve(request, n=1, prompt=prompt)

    def _sharpen(self, targets: list[Target], group: Group, trainer: Trainer) -> list[Target]:
        if not any(target.rollout.correct and np.any(target.advantage > 0) for target in targets):
            return targets
        # eta: an answer's likelihood per token, relative to its whole group's, wrong answers included.
        eta_G = np.exp(centred(np.array([rollout.logprobs_T.mean(dtype=np.float64) for rollout in group])))
        novelty = dict(zip(group, self.novelty_weight * (1 - eta_G), strict=True))
        sharpened = []
        for target in targets:
            if target.rollout.correct and novelty[target.rollout] > 0:
                bonus = np.clip(self.novelty_cap * target.advantage, 0, novelty[target.rollout])
                trainer.log.count("novelty_bonuses", int(bonus.any()))
                target = evolve(target, advantage=target.advantage + bonus)
            sharpened.append(target)
        return sharpened


def allocate(rewards: Sequence[Sequence[float]], budget: int, exploration: float) -> list[int]:
    """Deal a round's rollouts one at a time to the problem of highest priority; on a tie, to the first."""
    before_P = np.array([len(group) for group in rewards])
    # Sorted, so that equal rewards in another order tie exactly.
    spreads_P = np.array([np.std(sorted(group), ddof=1) if len(group) > 1 else 0.0 for group in rewards])
    counts_P = before_P.copy()
    for dealt in range(budget):
        counts_P[priorities(counts_P, spreads_P, dealt, exploration).argmax()] += 1
    return (counts_P - before_P).tolist()


def priorities(counts_P: np.ndarray, spreads_P: Floats, dealt: int, exploration: float) -> Floats:
    """How much one more rollout narrows the 95% interval of each mean reward, plus a bonus for having few."""
    sizes_P = np.maximum(counts_P, 2)
    narrowing_P = spreads_P * _narrowing(int(sizes_P.max()))[sizes_P - 2]
    bonus_P = exploration * np.sqrt(np.log(1 + max(dealt, 1)) / sizes_P)
    return np.where(counts_P < 2, np.inf, narrowing_P + bonus_P)


@cache
def _narrowing(largest: int) -> Floats:
    """h(n) - h(n + 1) for n from 2 to `largest`, where h is Student's half-width at unit spread."""
    from scipy.special import stdtrit

    sizes = np.arange(2, largest + 2)
    return -np.diff(stdtrit(sizes - 1, 0.975) / np.sqrt(sizes))


def _bare(request: Request) -> str:
    return request.prompt or request.problem.prompt


def _corpus(trainer: Trainer) -> dict[str, list[str]]:
    """Correct solutions, by their problem's index."""
    return trainer.state.setdefault("xrpo_corpus", {})


def _remember(rollouts: list[Rollout], trainer: Trainer) -> None:
    """Store the correct ones without their thinking. One that never stops thinking has nothing to store."""
    corpus = _corpus(trainer)
    for rollout in rollouts:
        solution = rollout.text.rpartition("</think>")[2].strip()
        if rollout.correct and solution and "<think>" not in solution:
            corpus.setdefault(str(rollout.problem.index), []).append(solution)
            trainer.log.count("corpus_solutions")
