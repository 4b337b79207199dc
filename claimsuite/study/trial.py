"""One claim's way from its checks to its verdict, and on to its rivals."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise, takewhile
from typing import Self

import numpy as np
from attrs import define, evolve, field, frozen
from numpy.typing import NDArray

from claimsuite.jobs.result import Result
from claimsuite.study.arm_plan import ArmPlan
from claimsuite.study.asking import Asking, Clock, Crashed, MissingWorkError, Need, OutOfTime, ask, together
from claimsuite.study.checking import (
    check_declaration,
    check_outputs,
    check_probe,
    distinct_runs,
    enough_seeds,
    mark_unseen,
)
from claimsuite.study.evidence import ArmEvidence, Drawn
from claimsuite.study.experiment import Experiment
from claimsuite.study.gaming import check_after_training, check_before_training
from claimsuite.study.rates import with_rate_grids
from claimsuite.study.rivals import rivals_of
from claimsuite.study.rivals.plans import RivalPlan
from claimsuite.study.tuning import Tuning, tune
from claimsuite.verdicts import Check, Outcome, Reason, Retest, Rival, Scores, Verdict
from claimsuite.verdicts.basis import Basis, reasons_of, weakest_first
from claimsuite.verdicts.verdict import SKIPPED
from claimsuite.workers.jobs import say_once


@frozen(eq=False)
class Finding:
    """A verdict with all that it rests on."""

    experiment: Experiment
    """Once tuning is done, its arms are at their chosen settings."""
    verdict: Verdict
    checks: tuple[Check, ...]
    seeds: tuple[int, ...] = ()
    """The seeds that were scored. There are none if a check stopped the claim before training."""
    evidence: Mapping[str, ArmEvidence] = field(factory=dict)
    scores: Mapping[str, Scores] = field(factory=dict)
    regraded: Verdict | None = None
    """The verdict under the other built-in grader."""
    untrained: ArmEvidence | None = None
    tunings: Mapping[str, Tuning] = field(factory=dict)
    basis: Basis | None = None
    """This is None if there were no scores to judge."""
    starts: Mapping[str, ArmEvidence] = field(factory=dict)
    """The untrained models behind the basis."""
    count: int = 0
    """How many seeds were run, those that diverged included."""
    rivals: Sequence[RivalPlan] = ()
    """The rivals that apply, whatever the verdict."""
    retested: Mapping[str, "Finding"] = field(factory=dict)
    """The retests that were made, by their changes."""


@define
class Trial:
    """`conduct` yields the work it needs next and is sent the results, so that trials can share a pool.

    A plan replays it. There, a subclass stands in for each method that would look at a missing result.
    """

    experiment: Experiment
    clock: Clock = field(factory=Clock)
    on_look: Callable[[Finding, str | None], None] | None = None
    """This is told of each look, and of the retest that it belongs to."""
    _retest: str | None = None
    """In a retest, this is the change that its rival makes."""
    _retests: int = 0
    """In a retest, this is the number that its rival makes. They share the error budget for refuting."""
    _given: dict[str, dict[int, NDArray[np.float64]]] = field(factory=dict)
    """What function arms gave. Retests share it, since such a function may train."""
    _early: list[Check] = field(factory=list)

    def conduct(self) -> Asking[Finding]:
        self._early = check_declaration(self.experiment)
        if not self._must_stop():
            probes = {arm: arm.probe() for arm in self.experiment.probed}
            results = yield from ask(Need(work, arm.name, "probe") for arm, work in probes.items())
            self._early += self._check_probes({arm: results[work.key] for arm, work in probes.items()})
        tunings = {} if self._must_stop() else (yield from self._tune())
        if self._must_stop():
            statement = f"Nothing was trained{' after tuning' * bool(tunings)}, as a check failed."
            stopped = Verdict(Outcome.INCONCLUSIVE, reasons=self._reasons(self._early), statement=statement)
            checks = tuple(mark_unseen(self.experiment, {}, self._early))
            return Finding(self.experiment, stopped, checks, tunings=tunings)
        finding = yield from self._add_seeds()
        return evolve((yield from self._test_rivals(finding)), tunings=tunings)

    def _reasons(self, checks: Iterable[Check]) -> list[Reason]:
        return reasons_of(checks, self.experiment.claim.waivers)

    def _must_stop(self) -> bool:
        return self.experiment.fails(self._early) and not self.experiment.options.force

    def _check_probes(self, probes: Mapping[ArmPlan, Result]) -> list[Check]:
        """A probe has no answers if the run that its arm starts from has diverged."""
        made = (check for arm, each in probes.items() if each.answers for check in check_probe(arm, each))
        return [*dict.fromkeys(made), *check_before_training(self.experiment)]

    def _tune(self) -> Asking[dict[str, Tuning]]:
        """Put each arm that has a grid, or needs one, at its best setting."""
        experiment = (
            self.experiment if self.experiment.fails(self._early) else with_rate_grids(self.experiment)
        )
        arms = {name: arm for name, arm in experiment.arms.items() if arm.grid}
        if not arms:
            return {}
        tunings = dict(zip(arms, (yield from together(list(map(self._tuning, arms.values())))), strict=True))
        tuned = {name: arm.at(tunings[name].search.best) for name, arm in arms.items()}
        self.experiment = evolve(experiment, arms={**experiment.arms, **tuned})
        # The settings that were chosen may spend another budget, or make two arms alike.
        again = {check.name: check for check in check_declaration(self.experiment)}
        self._early = [*(check for check in self._early if check.name not in again), *again.values()]
        return tunings

    def _tuning(self, arm: ArmPlan) -> Asking[Tuning]:
        return tune(arm, self.experiment.claim)

    def _add_seeds(self) -> Asking[Finding]:
        """Look after each stage of seeds, until the rule ends it or time runs out."""
        counts, weight = self.experiment.rule.counts, 1.0
        for count, following in pairwise([*counts, None]):
            assert count is not None
            finding = yield from self._look(count, weight)
            if self.on_look and finding.basis and finding.count == count:
                self.on_look(finding, self._retest)
            if following is None or finding.count < count or self._is_final(finding):
                break
            if finding.basis:
                weight = (finding.basis.seeds_to_decide() - count) / (following - count)
        return finding

    def _look(self, count: int, weight: float = 1.0) -> Asking[Finding]:
        """Judge the first `count` seeds, or as many of them as there was time for."""
        experiment, seeds = self.experiment, self.experiment.seeds[:count]
        starts, base = experiment.starts, experiment.untrained
        arms = dict.fromkeys([*experiment.compared, *experiment.arms.values(), *starts.values()], seeds)
        works = {arm: arm.works(own) for arm, own in (arms | ({base: seeds[:1]} if base else {})).items()}
        # Work is asked for seed by seed, so that whole pairs of runs are the first to end.
        needs = (
            Need(works[arm][seed], arm.name, retest=self._retest, place=place, weight=weight)
            for place, seed in enumerate(seeds)
            for arm in works
            if seed in works[arm]
        )
        results = yield from ask(needs, whole=False)

        def is_done(arm: ArmPlan, seed: int) -> bool:
            return works[arm][seed].key in results if seed in works[arm] else self._has_own_scores(arm, seed)

        def evidence_of(arm: ArmPlan) -> ArmEvidence:
            own, given = works[arm], {} if arm.kind.sampled else self._given.get(arm.name, {})
            made = {seed: results[own[seed].key] for seed in done if seed in own and is_done(arm, seed)}
            return ArmEvidence(arm, made, {seed: given[seed] for seed in done if seed in given})

        # Seeds count in their order, since a run that collapses may end sooner.
        done = list(takewhile(lambda seed: all(is_done(arm, seed) for arm in experiment.compared), seeds))
        if not all(is_done(arm, seed) for seed in done for arm in arms):
            del done[count - 1 :]  # A look that lacks something decides nothing.
        if not done:
            raise MissingWorkError(OutOfTime())
        whole = {name: arm for name, arm in starts.items() if all(is_done(arm, seed) for seed in done)}
        evidence, before = (
            {name: evidence_of(arm) for name, arm in each.items()} for each in (experiment.arms, whole)
        )
        reference = evidence_of(base) if base and is_done(base, seeds[0]) else None
        return evolve(self._judge(done, evidence, before), count=len(done), untrained=reference)

    def _has_own_scores(self, arm: ArmPlan, seed: int) -> bool:
        """Call a function arm, if there is time. Beside sampled arms, it keeps up with their runs."""
        given, keeps_up = (
            self._given.setdefault(arm.name, {}),
            any(a.kind.sampled for a in self.experiment.compared),
        )
        if seed not in given and not self.clock.interruption and (keeps_up or not self.clock.has_run_out):
            with self.clock.stopped_by_a_signal():
                given |= arm.kind.scores(arm.name, [seed])
        return seed in given

    def _is_final(self, finding: Finding) -> bool:
        if finding.basis is None:
            return finding.verdict.verdict == Outcome.INCONCLUSIVE and bool(self._reasons(finding.checks))
        return not finding.verdict.is_unfinished

    def _judge(
        self, seeds: Sequence[int], evidence: Mapping[str, ArmEvidence], starts: Mapping[str, ArmEvidence]
    ) -> Finding:
        experiment, claim, criterion = self.experiment, self.experiment.claim, self.experiment.claim.criterion
        checks = [
            *self._early,
            *check_outputs(experiment, evidence),
            *check_after_training(experiment, evidence),
        ]
        # Seeds are paired, so one that diverged in a compared arm leaves them all. The check names it.
        kept = tuple(
            seed for seed in seeds if not any(seed in evidence[name].diverged for name in criterion.arms)
        )
        if not kept:
            lost = [check.reason("no seed is left to judge") for check in checks if check.name == "diverged"]
            verdict = Verdict(
                Outcome.INCONCLUSIVE, reasons=self._reasons(checks) or lost, statement="Every seed diverged."
            )
            checks = mark_unseen(experiment, evidence, checks)
            return Finding(experiment, verdict, tuple(checks), tuple(seeds), evidence)
        counted = kept if len(seeds) in experiment.rule.counts else experiment.seeds  # More are to come.
        if judged := distinct_runs(evidence, criterion.arms) or enough_seeds(experiment, counted):
            checks = [judged, *(check for check in checks if check.name != judged.name)]

        scores = {
            name: evolve(
                evidence[each.run].scores(claim.metric_of(each), kept, on=each.on), seed_sd=claim.seed_sd
            )
            for name, each in criterion.readings.items()
        }
        untrained = {
            name: starts[each.run].scores(claim.metric_of(each), kept, on=each.on)
            for name, each in criterion.readings.items()
            if each.run in starts and claim.metric_of(each).accuracy
        }
        basis = Basis(
            criterion,
            scores,
            experiment.rule,
            len(seeds),
            untrained,
            mark_unseen(experiment, evidence, checks),
            tuple(claim.waivers),
            answers_compared=all(arm.kind.sampled for arm in experiment.compared),
            retests=self._retests,
        )
        verdict, checks = basis.judge()
        return Finding(experiment, verdict, tuple(checks), kept, evidence, scores, basis=basis, starts=starts)

    def _drawn(self, arm: ArmEvidence) -> Drawn | None:
        return arm.drawn

    def _test_rivals(self, finding: Finding) -> Asking[Finding]:
        reproduced = finding.verdict.verdict == Outcome.REPRODUCED
        if (finding.basis is None and not reproduced) or finding.verdict.is_unfinished:
            return finding
        drawn = {name: each for name, arm in finding.evidence.items() if (each := self._drawn(arm))}
        plans = rivals_of(self.experiment, drawn)
        # Explicit seeds may be reproduced only once they are pooled with others, and then need their retests.
        if not (reproduced or self.experiment.options.has_explicit_seeds):
            return evolve(finding, rivals=plans, regraded=(yield from self._second_opinion(finding, plans)))
        asked = [(*each, len(plan.retests)) for plan in plans for each in plan.retests.items()]
        endings = yield from together([self._judge_again(*each) for each in asked])
        ended = {change: ending for (change, *_), ending in zip(asked, endings, strict=True)}

        def retest(change: str) -> Retest:
            if isinstance(ending := ended[change], Finding):
                return Retest(change, ending.verdict, len(ending.seeds))
            return Retest(change, obstacle=ending)

        criterion = self.experiment.claim.criterion
        rivals = [
            Rival(plan.name, plan.change, weakest_first(criterion, map(retest, plan.retests)))
            for plan in plans
        ]
        return evolve(
            finding,
            verdict=evolve(finding.verdict, rivals=rivals if reproduced else []),
            rivals=plans,
            retested={change: each for change, each in ended.items() if isinstance(each, Finding)},
        )

    def _second_opinion(self, finding: Finding, plans: Sequence[RivalPlan]) -> Asking[Verdict | None]:
        """Judge the same answers under the other grader, on which any verdict may turn."""
        retests = [pair for plan in plans if plan.name == "grader" for pair in plan.retests.items()]
        if not retests or self._reasons(finding.checks):
            return None
        change, experiment = retests[0]
        try:
            regraded = yield from self._for_retest(change, experiment, 1)._look(finding.count)
        except MissingWorkError:
            return None
        return regraded.verdict if regraded.count == finding.count else None

    def _for_retest(self, change: str, experiment: Experiment, retests: int) -> Self:
        return evolve(self, experiment=experiment, retest=change, retests=retests, early=[])

    def _judge_again(self, change: str, experiment: Experiment, retests: int) -> Asking[Finding | str]:
        """Judge the claim again, or say what was in the way. A crash here leaves the verdict standing."""
        if experiment.options.skip_rivals:
            return SKIPPED
        try:
            finding = yield from self._for_retest(change, experiment, retests)._add_seeds()
            if (verdict := finding.verdict).is_unfinished:
                return f"So far, {verdict.evidence_by_part}. {verdict.reasons[0].message}"
            return finding
        except MissingWorkError as missing:
            ending = missing.ending
        except (Exception, SystemExit) as error:  # Often a user's metric, on answers of a new kind.
            ending = Crashed.of(error)
        if isinstance(ending, Crashed):
            say_once(f"A rival could not be tested. {ending.message}")
        return ending.summary
