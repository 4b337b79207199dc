"""One claim's way from its checks to its verdict."""

from collections.abc import Generator, Iterable, Mapping, Sequence

from attrs import define, evolve, field, frozen

from claimsuite.checks.check import blocking
from claimsuite.study.checking import check_declaration, check_outputs, check_probe, enough_seeds
from claimsuite.study.evidence import ArmEvidence, Tuning
from claimsuite.study.experiment import Experiment
from claimsuite.study.job import Result
from claimsuite.study.work import Work
from claimsuite.verdicts import Check, Outcome, Reason, Scores, Verdict
from claimsuite.verdicts.checking import floor_and_ceiling, identical

Results = Mapping[str, Result]
"""Finished work, by `Work.key`."""


@frozen(eq=False)
class Finding:
    """A verdict with all that it rests on."""

    experiment: Experiment
    verdict: Verdict
    checks: tuple[Check, ...]
    seeds: tuple[int, ...] = ()
    """The seeds that were scored. There are none if a check stopped the claim before training."""
    evidence: Mapping[str, ArmEvidence] = field(factory=dict)
    scores: Mapping[str, Scores] = field(factory=dict)
    untrained: ArmEvidence | None = None
    regraded: Verdict | None = None
    """The verdict under the other built-in grader."""


@define
class Trial:
    """`conduct` yields the work it needs next and is sent the results, so that trials can share a pool."""

    experiment: Experiment
    _early: list[Check] = field(factory=list)
    _evidence: dict[str, ArmEvidence] = field(factory=dict)
    _seeds_done: int = 0

    def conduct(self) -> Generator[list[Work], Results, Finding]:
        experiment = self.experiment
        self._early = check_declaration(experiment)
        if not self._must_stop():
            yield from self._probe()
        if self._must_stop():
            stopped = Verdict(Outcome.INCONCLUSIVE, statement="Nothing was trained, as a check failed.")
            return Finding(
                experiment, evolve(stopped, reasons=self._reasons(self._early)), tuple(self._early)
            )
        yield from self._tune()
        for count, alpha in experiment.stages:
            untrained = yield from self._gather(experiment.seeds[:count])
            finding = self._judge(experiment.seeds[:count], alpha, untrained)
            if finding.verdict.verdict != Outcome.INCONCLUSIVE or self._reasons(finding.checks):
                break
        return finding

    def _reasons(self, checks: Iterable[Check]) -> list[Reason]:
        failed = blocking(checks, self.experiment.claim.waivers)
        return [
            check.reason(f'add waivers={{"{check.name}": "the reason"}} to the claim') for check in failed
        ]

    def _must_stop(self) -> bool:
        return bool(self._reasons(self._early)) and not self.experiment.options.force

    def _probe(self) -> Generator[list[Work], Results, None]:
        probes = [(arm, arm.probe()) for arm in self.experiment.compared if arm.method]
        results = yield [work for _, work in probes]
        for arm, work in probes:
            answers = results[work.key].answers
            assert answers is not None
            self._early += [check for check in check_probe(arm, answers) if check not in self._early]

    def _tune(self) -> Generator[list[Work], Results, None]:
        arms = self.experiment.arms
        grids = {name: {lr: arm.tuning(lr) for lr in arm.grid} for name, arm in arms.items()}
        results = yield [work for grid in grids.values() for works in grid.values() for work in works]
        for name, grid in grids.items():
            self._evidence[name] = ArmEvidence(arms[name])
            if grid:
                tuning = Tuning.of({lr: [results[work.key] for work in works] for lr, works in grid.items()})
                self._evidence[name] = ArmEvidence(arms[name].at_rate(tuning.best), tuning=tuning)

    def _gather(self, seeds: Sequence[int]) -> Generator[list[Work], Results, ArmEvidence | None]:
        """Add the seeds that are new to every arm. Return the untrained model, at the first seed."""
        new = seeds[self._seeds_done :]
        works = {name: arm.plan.works(new) for name, arm in self._evidence.items()}
        base = self.experiment.untrained
        reference = [base.work(seeds[0])] if base else []
        results = yield [*(work for by_seed in works.values() for work in by_seed.values()), *reference]
        for name, arm in self._evidence.items():
            done = {seed: results[work.key] for seed, work in works[name].items()}
            given = arm.plan.kind.scores(name, new)
            self._evidence[name] = evolve(arm, results={**arm.results, **done}, given={**arm.given, **given})
        self._seeds_done = len(seeds)
        return ArmEvidence(base, {seeds[0]: results[reference[0].key]}) if base else None

    def _judge(self, seeds: Sequence[int], alpha: float, untrained: ArmEvidence | None) -> Finding:
        experiment, evidence = self.experiment, dict(self._evidence)
        metric, criterion = experiment.claim.metric, experiment.claim.criterion
        checks = [*self._early, *check_outputs(experiment, evidence)]
        # Seeds are paired, so one that diverged in a compared arm leaves them all. The check names it.
        kept = tuple(
            seed for seed in seeds if not any(seed in evidence[name].diverged for name in criterion.arms)
        )
        if not kept:
            lost = [check.reason("no seed is left to judge") for check in checks if check.name == "diverged"]
            verdict = Verdict(
                Outcome.INCONCLUSIVE, reasons=self._reasons(checks) or lost, statement="Every seed diverged."
            )
            return Finding(experiment, verdict, tuple(checks), tuple(seeds), evidence)
        if len(kept) < len(seeds) and (left := enough_seeds(experiment, kept)):
            checks = [left if check.name == left.name else check for check in checks]

        scores = {name: evidence[name].scores(metric, kept) for name in criterion.arms}
        on_scores = floor_and_ceiling(criterion, scores)
        if not all(arm.kind.sampled for arm in experiment.compared):  # Otherwise the answers were compared.
            on_scores.append(identical(criterion, scores))
        checks += filter(None, on_scores)
        reasons = self._reasons(checks)
        verdict = criterion.judge(scores, alpha=alpha).blocked(reasons)
        regraded = None
        second_opinion = any(arm.answers and arm.plan.other_grader for arm in evidence.values())
        if second_opinion and not reasons and not criterion.needs_curves:
            others = {name: evidence[name].scores(metric, kept, regraded=True) for name in criterion.arms}
            regraded = criterion.judge(others, alpha=alpha)
        return Finding(experiment, verdict, tuple(checks), kept, evidence, scores, untrained, regraded)
