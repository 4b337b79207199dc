"""Finds the models and data of a claim at one scale, and refuses what could not run."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial

from attrs import evolve, field, frozen

from algorithms import Method
from claimsuite.claim.arm_kinds import Untrained
from claimsuite.claim.arms import Arm
from claimsuite.claim.builtin import with_tuned_settings
from claimsuite.claim.claim import Claim
from claimsuite.claim.metrics import MeanReward, Metric
from claimsuite.claim.scale import Model, Scale
from claimsuite.errors import DeclarationError, unknown
from claimsuite.jobs.result import read
from claimsuite.model.spec import ModelSpec
from claimsuite.study.arm_plan import ArmPlan
from claimsuite.study.elsewhere import check_start, require_folders, script_split
from claimsuite.study.experiment import Experiment
from claimsuite.study.fitting import demand_of, demand_of_arm, may_not_fit, refuse_unfit
from claimsuite.study.idle_settings import check_grader, check_training
from claimsuite.study.options import Options
from claimsuite.study.placing import device_of, model_spec
from claimsuite.study.problems import ProblemLoader, Split
from claimsuite.tasks.data.loading import require_answers
from claimsuite.tasks.problems import ProblemSet
from claimsuite.tasks.rewards import FunctionReward
from claimsuite.tasks.task import with_tools
from claimsuite.usercode.loaded import refuse_changed_graders, refuse_stale_bytecode
from claimsuite.verdicts import At


def resolve(claim: Claim, options: Options, loader: ProblemLoader, *, download: bool = True) -> Experiment:
    refuse_changed_graders()
    refuse_stale_bytecode()
    scale_name = claim.default_scale if options.scale is None else options.scale
    scale = options.applied_to(claim.scale(scale_name))
    seeds, device = options.seeds_of(claim, scale), device_of(claim, scale, options)
    if download:
        _refuse_before_download(claim, scale, device, options)
    sampled = any(arm.kind.sampled for arm in claim.arms.values())
    benchmarks = loader.benchmarks(scale.test) if sampled else ()
    names = [each.name for each in benchmarks]
    for name in (name for reading in claim.criterion.readings.values() for name in reading.on):
        if name not in names:
            raise DeclarationError(f"At {scale_name} scale: {unknown('benchmark', name, names)}")

    find = cache(partial(model_spec, device=device, options=options, download=download))
    planner = _Planner(claim, scale, seeds, benchmarks, loader, find, checks_machine=download)
    arms = {name: planner.declared(name) for name in claim.arms}
    arms |= {
        each.run: _at_step(arms[each.arm], each) for each in claim.criterion.readings.values() if each.step
    }
    for arm in arms.values() if download else ():
        if may_not_fit(arm, options) and not read(arm.work(seeds[0]), loader.lookup):
            refuse_unfit(arm.name, demand_of_arm(arm), options)
    shared = scale.with_evaluation(samples=max(scale.test.samples, claim.metric.samples))
    return Experiment(claim, options, scale_name, shared, seeds, arms, planner.untrained(arms.values()))


@frozen
class _Planner:
    """Makes the plans of one claim's arms. An arm that others start from, or learn from, is planned once."""

    claim: Claim
    scale: Scale
    seeds: tuple[int, ...]
    benchmarks: tuple[ProblemSet, ...]
    loader: ProblemLoader
    find: Callable[[Model], ModelSpec]
    checks_machine: bool
    _planned: dict[str, ArmPlan] = field(factory=dict)

    def declared(self, name: str) -> ArmPlan:
        if name not in self._planned:
            self._planned[name] = self._plan(name, self.claim.arms[name])
        return self._planned[name]

    def untrained(self, arms: Iterable[ArmPlan]) -> ArmPlan | None:
        """Plan the scale's own model, if an arm starts from it."""
        base = self.scale.model
        from_base = any(
            arm.kind.starts_from_model
            and evolve(arm.scale.model, lora_rank=base.lora_rank, trained=base.trained) == base
            for arm in arms
        )
        # A greedy scale may serve a claim whose own arms all sample.
        usable = self.scale.test.temperature > 0 or self.claim.metric.samples == 1
        return self._plan("untrained", Arm(Untrained())) if from_base and usable else None

    def _plan(self, name: str, arm: Arm) -> ArmPlan:
        claim, own, kind = self.claim, arm.applied_to(self.scale), arm.kind
        kind.check_seeds(name, self.seeds)  # Again, since the scale or an option may have added some.
        require_folders(name, kind, self.seeds)
        metrics = [claim.metric, *claim.metrics_of(claim.criterion, name)]
        if kind.sampled:
            own = _with_enough_samples(own, metrics)
            for benchmark in self.benchmarks:
                check_grader(own.test.grader, benchmark)
        start, teacher = (self.declared(each) if each else None for each in (arm.start, arm.teacher))
        if start and start.has_runs:
            check_start(name, arm, own, start)
            own = evolve(own, model=start.scale.model)
        models, split = self._models(arm, own.model, start), self._split(name, arm, own)
        tested = tuple(_equipped(each, arm) for each in self.benchmarks)
        if self.checks_machine and kind.sampled:
            for problems in [*tested, split.train] if split else tested:
                problems.task._check_machine()
        made = ArmPlan(
            name,
            with_tuned_settings(kind.method, own.model) if kind.method else arm.subject,
            own,
            arm.grid,
            models,
            tested,
            split,
            votes=any(metric.needs_votes for metric in metrics),
            lookup=self.loader.lookup,
            start=start,
            teacher=teacher,
            paid_by=self.scale.train.reward if any(isinstance(m, MeanReward) for m in metrics) else None,
        )
        needs_curves = name in claim.criterion.arms and claim.criterion.needs_curves
        for each in list(map(made.at, made.settings)) or [made]:
            check_training(each, arm, needs_curves=needs_curves)
        return made

    def _models(self, arm: Arm, model: Model, start: ArmPlan | None) -> Mapping[int, ModelSpec]:
        if start is None:
            return {seed: self.find(arm.kind.model(model, seed)) for seed in self.seeds if arm.kind.sampled}
        if start.has_runs:
            return start.models
        # Its models are folders, to which this arm may add settings of its own.
        folders = {seed: start.kind.model(start.scale.model, seed) for seed in self.seeds}
        changes = {"lora_rank": model.lora_rank, "trained": model.trained, **arm.model_settings}
        return {seed: self.find(evolve(each, **changes)) for seed, each in folders.items()}

    def _split(self, name: str, arm: Arm, scale: Scale) -> Split | None:
        method, loader = arm.kind.method, self.loader
        split = _training_split(method, scale, loader) if method else script_split(name, arm, scale, loader)
        if split is None or arm.tools is None:
            return split
        return evolve(split, train=_equipped(split.train, arm), validation=_equipped(split.validation, arm))


def _equipped(problems: ProblemSet, arm: Arm) -> ProblemSet:
    return problems if arm.tools is None else evolve(problems, task=with_tools(problems.task, arm.tools))


def _refuse_before_download(claim: Claim, scale: Scale, device: str, options: Options) -> None:
    """A model that is not on this disk has no cached runs, so each of its arms would have to fit."""
    # The trained arms come first, since what makes them fit will do for the others.
    for name, arm in sorted(claim.arms.items(), key=lambda pair: pair[1].kind.method is None):
        if arm.kind.takes_model and not arm.start:
            own = arm.applied_to(scale)
            if (model := model_spec(own.model, device, options, download=False)).files.folder is None:
                refuse_unfit(name, demand_of(model, own, trains=arm.kind.method is not None), options)


def _with_enough_samples(scale: Scale, metrics: list[Metric]) -> Scale:
    most = max(metrics, key=lambda metric: metric.samples)
    if most.samples > 1 and scale.test.temperature == 0:
        raise DeclarationError(
            f"{most.describe()} cannot take effect at test temperature 0, where all samples are the "
            "same. Raise the temperature, or use PassAt(1)."
        )
    return scale.with_evaluation(samples=max(scale.test.samples, most.samples))


def _at_step(arm: ArmPlan, reading: At) -> ArmPlan:
    step, steps = reading.step or 0, arm.scale.train.steps
    if step > steps:
        raise DeclarationError(f"The claim reads {reading.run}, but that arm has only {steps} steps.")
    return evolve(arm, name=reading.run, until=step if step < steps else None, whole=arm.name)


def _training_split(method: Method, scale: Scale, loader: ProblemLoader) -> Split:
    split, reward = loader.split(scale.train, scale.test), scale.train.reward
    if method.uses_labels:
        require_answers(split.train)
    if not (isinstance(reward, FunctionReward) or split.train.unlabelled):
        for problems in (split.train, split.validation):
            check_grader(reward.grader, problems)
    return split
