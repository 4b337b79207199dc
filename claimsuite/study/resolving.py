"""Finds the models and data of a claim at one scale, and refuses what could not run."""

from functools import cache

from attrs import evolve

from algorithms import Method
from claimsuite.claim.arm_kinds import Untrained
from claimsuite.claim.arms import Arm
from claimsuite.claim.builtin import with_tuned_settings
from claimsuite.claim.claim import Claim
from claimsuite.claim.metrics import MeanReward, Metric
from claimsuite.claim.scale import Model, Scale
from claimsuite.errors import DeclarationError, unknown
from claimsuite.jobs.result import read
from claimsuite.model import NATIVE_FAMILIES
from claimsuite.model.files import ModelFiles, locate
from claimsuite.model.spec import ModelSpec
from claimsuite.study.arm_plan import ArmPlan
from claimsuite.study.elsewhere import check_start, require_folders, script_split
from claimsuite.study.experiment import Experiment
from claimsuite.study.fitting import demand_of, demand_of_arm, may_not_fit, refuse_unfit
from claimsuite.study.options import Options
from claimsuite.study.problems import ProblemLoader, Split
from claimsuite.tasks.data.loading import maths_golds, require_answers
from claimsuite.tasks.graders import OWN_GRADER, Grader
from claimsuite.tasks.maths import grades_as_maths
from claimsuite.tasks.problems import ProblemSet
from claimsuite.tasks.rewards import FunctionReward
from claimsuite.tasks.task import has_turns, with_tools
from claimsuite.usercode.loaded import refuse_changed_graders, refuse_stale_bytecode
from claimsuite.verdicts import At
from claimsuite.workers.devices import cpu_multiplies_bfloat16, default_device, gpus_multiply_bfloat16


def resolve(claim: Claim, options: Options, loader: ProblemLoader, *, download: bool = True) -> Experiment:
    refuse_changed_graders()
    refuse_stale_bytecode()
    scale_name = claim.default_scale if options.scale is None else options.scale
    scale = options.applied_to(claim.scale(scale_name))
    seeds = options.seeds_of(claim, scale)
    device = _device(claim, scale, options)
    if download:
        _refuse_before_download(claim, scale, device, options)
    sampled = any(arm.kind.sampled for arm in claim.arms.values())
    benchmarks = loader.benchmarks(scale.test) if sampled else ()
    names = [each.name for each in benchmarks]
    for name in (name for reading in claim.criterion.readings.values() for name in reading.on):
        if name not in names:
            raise DeclarationError(f"At {scale_name} scale: {unknown('benchmark', name, names)}")

    @cache
    def find(model: Model) -> ModelSpec:
        return _model_spec(model, device, options, download)

    def plan(name: str, arm: Arm) -> ArmPlan:
        own, kind = arm.applied_to(scale), arm.kind
        kind.check_seeds(name, seeds)  # Again, since the scale or an option may have added some.
        require_folders(name, kind, seeds)
        metrics = [claim.metric, *claim.metrics_of(claim.criterion, name)]
        if kind.sampled:
            own = _with_enough_samples(own, metrics)
            for benchmark in benchmarks:
                _check_grader(own.test.grader, benchmark)
        start, teacher = (declared(each) if each else None for each in (arm.start, arm.teacher))
        if start and start.has_runs:
            check_start(name, arm, own, start)
            own, models = evolve(own, model=start.scale.model), start.models
        elif start:  # Its models are folders, to which this arm may add settings of its own.
            folders = {seed: start.kind.model(start.scale.model, seed) for seed in seeds}
            changes = {"lora_rank": own.model.lora_rank, "trained": own.model.trained, **arm.model_settings}
            models = {seed: find(evolve(each, **changes)) for seed, each in folders.items()}
        else:
            models = {seed: find(kind.model(own.model, seed)) for seed in seeds if kind.sampled}
        split = (
            _training_split(kind.method, own, loader) if kind.method else script_split(name, arm, own, loader)
        )
        votes = any(metric.needs_votes for metric in metrics)
        tested = tuple(_equipped(each, arm) for each in benchmarks)
        if split and arm.tools is not None:
            split = evolve(
                split, train=_equipped(split.train, arm), validation=_equipped(split.validation, arm)
            )
        for problems in [*tested, *([split.train] if split else [])] if download and kind.sampled else []:
            problems.task._check_machine()
        paid_by = scale.train.reward if any(isinstance(each, MeanReward) for each in metrics) else None
        given = models, tested, split, votes, loader.lookup, start, teacher
        subject = with_tuned_settings(kind.method, own.model) if kind.method else arm.subject
        made = ArmPlan(name, subject, own, arm.grid, *given, paid_by=paid_by)
        for each in list(map(made.at, made.settings)) or [made]:
            _check_training(
                each, arm, needs_curves=name in claim.criterion.arms and claim.criterion.needs_curves
            )
        return made

    @cache
    def declared(name: str) -> ArmPlan:
        return plan(name, claim.arms[name])

    arms = {name: declared(name) for name in claim.arms}
    arms |= {
        each.run: _at_step(arms[each.arm], each) for each in claim.criterion.readings.values() if each.step
    }
    if download:
        for arm in arms.values():
            if may_not_fit(arm, options) and not read(arm.work(seeds[0]), loader.lookup):
                refuse_unfit(arm.name, demand_of_arm(arm), options)
    from_base = any(
        arm.kind.starts_from_model
        and evolve(arm.scale.model, lora_rank=scale.model.lora_rank, trained=scale.model.trained)
        == scale.model
        for arm in arms.values()
    )
    # A greedy scale may serve a claim whose own arms all sample.
    usable = scale.test.temperature > 0 or claim.metric.samples == 1
    untrained = plan("untrained", Arm(Untrained())) if from_base and usable else None
    shared = scale.with_evaluation(samples=max(scale.test.samples, claim.metric.samples))
    return Experiment(claim, options, scale_name, shared, seeds, arms, untrained)


def _equipped(problems: ProblemSet, arm: Arm) -> ProblemSet:
    return problems if arm.tools is None else evolve(problems, task=with_tools(problems.task, arm.tools))


def _refuse_before_download(claim: Claim, scale: Scale, device: str, options: Options) -> None:
    """A model that is not on this disk has no cached runs, so each of its arms would have to fit."""
    # The trained arms come first, since what makes them fit will do for the others.
    for name, arm in sorted(claim.arms.items(), key=lambda pair: pair[1].kind.method is None):
        if arm.kind.takes_model and not arm.start:
            own = arm.applied_to(scale)
            if (model := _model_spec(own.model, device, options, download=False)).files.folder is None:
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


def _check_training(arm: ArmPlan, declared: Arm, *, needs_curves: bool) -> None:
    if arm.method is None or arm.split is None:
        return
    train, method = arm.scale.train, arm.method

    def refuse(why: str) -> None:
        raise DeclarationError(f"Arm {arm.name!r}: {why}")

    try:
        method.check(train.group_size)
    except ValueError as error:
        refuse(str(error))
    if train.optimizer == "sgd" and (
        idle := sorted({"betas", "epsilon", "weight_decay"} & {*declared.training})
    ):
        refuse(f"{idle[0]} cannot take effect, as SGD has none.")
    if (arm.grid or needs_curves) and not arm.split.validation:
        refuse(f"{'a grid' if arm.grid else 'Faster'} needs validation problems with answers, and has none.")
    if not method.uses_labels and (train.length_penalty or train.pass_rates):
        refuse(f"length_penalty and pass_rates read the grades, which {type(method).__name__} must not see.")
    if (method.needs_turns or train.train_on_observations) and not has_turns(arm.split.train.task):
        wanting = type(method).__name__ if method.needs_turns else "train_on_observations"
        refuse(
            f"{wanting} needs a task with an environment or tools, and {arm.split.train.name} has one turn."
        )
    if train.lag and (method.offline or not method.draws_rollouts):
        refuse(f"lag cannot take effect, as {type(method).__name__} does not sample its own policy.")
    if train.pass_rates and not any(
        train.pass_rates[0] <= right / train.group_size <= train.pass_rates[1]
        for right in range(train.group_size + 1)
    ):
        refuse(f"no group of {train.group_size} can have a pass rate in {train.pass_rates}.")
    sees_more = train.added_to(method).uses_entropy or arm.teacher or (arm.start and arm.start.has_runs)
    if arm.model().gpus > 1 and (sees_more or train.lag or train.optimizer == "muon"):
        refuse("start, lag, Muon, a teacher and entropies do not work in a sharded run. Set gpus=1.")


def _check_grader(grader: Grader, problems: ProblemSet) -> None:
    require_answers(problems)
    if callable(grader):
        return
    if grades_as_maths(problems.task):
        maths_golds(problems)
    elif grader != OWN_GRADER:
        raise DeclarationError(
            f"grader={grader!r} cannot take effect: it is for maths, and {problems.name} is graded by "
            f"{type(problems.task).__name__}. Leave it out, or choose a scale of maths, such as toy."
        )


def _training_split(method: Method, scale: Scale, loader: ProblemLoader) -> Split:
    split, reward = loader.split(scale.train, scale.test), scale.train.reward
    if method.uses_labels:
        require_answers(split.train)
    if not (isinstance(reward, FunctionReward) or split.train.unlabelled):
        for problems in (split.train, split.validation):
            _check_grader(reward.grader, problems)
    return split


def _precision(model: Model, files: ModelFiles, device: str, options: Options) -> str:
    if model.precision == "auto":
        able = device == "cuda" and (
            options.ray or options.gpu or gpus_multiply_bfloat16(options.device or device)
        )
        return "bfloat16" if able else "float32"
    if model.precision == "cpu-bfloat16":
        # Only the native code on one CPU rounds the weights without losing small updates.
        dithers = device == "cpu" and model.gpus == 1 and files.architecture in NATIVE_FAMILIES
        return "bfloat16" if dithers and cpu_multiplies_bfloat16() else "float32"
    return model.precision


def _device(claim: Claim, scale: Scale, options: Options) -> str:
    """One core trains the toy as fast as a whole H100 does, so by default it stays on the CPU."""
    if options.gpu or options.device:
        return (options.device or "cuda").partition(":")[0]

    def is_plain_toy(arm: Arm) -> bool:
        model, elsewhere = arm.applied_to(scale).model, arm.kind.trained and not arm.kind.method
        return not elsewhere and (model.id, model.precision, model.gpus) == ("toy", "float32", 1)

    arms = [arm for arm in claim.arms.values() if arm.kind.sampled]
    stays = options.sampler == "native" and not options.ray and all(map(is_plain_toy, arms))
    return "cpu" if stays else default_device()


def _model_spec(declared: Model, device: str, options: Options, download: bool) -> ModelSpec:
    if declared.gpus > 1 and (options.sampler != "native" or (options.ray and device == "cuda")):
        raise DeclarationError(
            f"{declared.id} is declared with gpus={declared.gpus}, which needs the native sampler and the "
            "GPUs of this machine. Leave out --claim-sampler and --claim-ray, or add "
            "--claim-set model.gpus=1."
        )
    files = locate(declared.id, declared.revision, download=download)
    return ModelSpec(
        files=files,
        thinking=declared.thinking,
        precision=_precision(declared, files, device, options),
        lora_rank=declared.lora_rank,
        checkpointing=declared.checkpointing,
        device=device,
        sampler=options.sampler,
        gpus=declared.gpus,
        trained=declared.trained,
    )
