"""The loop that every arm goes through. It has no branch on the method."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from accelerate import Accelerator

from claimsuite import execution
from claimsuite.cache import Cache
from claimsuite.cache.entry import WEIGHTS
from claimsuite.planning.specs import RunSpec, SampleSpec
from claimsuite.scoring.grading import Marker
from claimsuite.scoring.sampling import draw
from claimsuite.training import checkpoint, diagnostics
from claimsuite.training.log import CurvePoint, RunLog
from claimsuite.training.runtime import DivergedError, runtime_for
from claimsuite.training.trainer import RunTrainer
from claimsuite.training.update import Learner

TRAINING_SHARE = 0.75
"""Roughly the part of a job that is training and not evaluation, for the progress bar."""


class Run:
    """One arm at one seed, a step at a time."""

    learner_type = Learner

    def __init__(self, spec: RunSpec, cache: Cache) -> None:
        self.spec = spec
        self.runtime = runtime_for(spec.engine)
        self.runtime.reset(spec.seed)
        self.accelerator = Accelerator(cpu=spec.engine.device == "cpu", device_placement=False)
        self.learner = self.learner_type(spec, self.runtime, self.accelerator)
        self.trainer = RunTrainer(spec, self.runtime, self.learner, cache)
        self.log = RunLog(sampler=self.runtime.sampler.description)

    @property
    def next_step(self) -> int:
        """0 is the method's preparation."""
        return len(self.log.steps)

    def advance(self) -> None:
        method, trainer, step = self.learner.method, self.trainer, self.next_step
        trainer.begin(step)
        if step == 0:
            method.prepare(trainer)
        else:
            groups = method.collect(trainer)
            diagnostics.log_groups(groups, trainer)
            log_drift = partial(
                diagnostics.log_drift,
                groups,
                trainer,
                self.learner,
                offline=method.offline,
                precision=self.spec.engine.precision,
            )
            self.learner.learn(method.targets(groups, trainer), trainer, step, inspect=log_drift)
        self.log.steps.append(trainer.log)
        self.runtime.release_memory()

    def validate(self) -> None:
        """Add a point to the learning curve. Every point has the same draws, which steadies the curve."""
        spec, training, problems = self.spec, self.spec.training, self.spec.curve_problems
        sampling = (training.curve_samples, training.temperature, 1.0, training.max_new_tokens)
        samples = SampleSpec(spec.engine, None, problems, spec.instruction, *sampling, spec.seed)
        marker = Marker(training.reward.grader, problems)
        grades = marker.all(draw(self.runtime, samples, marker))
        correct_QN = np.reshape([grade.correct for grade in grades], (len(problems), -1))
        rollouts = sum(step.counts.get("rollouts", 0) for step in self.log.steps)
        self.log.curve.append(CurvePoint(self.next_step - 1, int(rollouts), correct_QN.mean(axis=1).tolist()))

    def weights(self) -> dict[str, Any]:
        return self.runtime.policy.trainable()

    def save(self, folder: Path) -> None:
        checkpoint.save(folder, self.learner, self.trainer.state, self.log)

    def restore(self, folder: Path) -> None:
        self.trainer.state, self.log = checkpoint.restore(folder, self.learner)
        self.runtime.weights_changed()


def start(spec: RunSpec, cache: Cache) -> Run:
    if spec.engine.gpus == 1:
        return Run(spec, cache)
    from claimsuite.training.distributed.run import ShardedRun

    return ShardedRun(spec, cache)


def train(
    spec: RunSpec,
    cache: Cache,
    folder: Path,
    *,
    checkpoint_seconds: float,
    on_step: Callable[[RunLog], None] | None = None,
) -> RunLog:
    """Train from the last checkpoint, if there is one, and leave the weights and the log in `folder`."""
    run, steps = start(spec, cache), spec.training.steps
    checkpoints = spec.checkpoints(cache)
    if latest := checkpoints.resume():
        run.restore(latest)
    curve_steps = set(np.linspace(0, steps, spec.training.curve_points + 1).round().astype(int).tolist())
    saved_at = time.monotonic()
    try:
        while (step := run.next_step) <= steps:
            began = time.monotonic()
            run.advance()
            if step in curve_steps:
                run.validate()
            if step == 1:
                checkpoint.encode_state(run.trainer.state)  # Fail now, not at a checkpoint hours later.
            run.log.seconds += time.monotonic() - began
            if on_step:
                on_step(run.log)
            execution.report(TRAINING_SHARE * step / steps)
            stopping = execution.stop_requested()
            if stopping or time.monotonic() - saved_at >= checkpoint_seconds:
                checkpoints.save(run.save)
                saved_at = time.monotonic()
            if stopping:
                raise execution.Stopped(f"{spec.label} stopped after step {step}.")
    except DivergedError:
        run.log.diverged_at = step
    else:
        checkpoint.save_tensors(run.weights(), folder / WEIGHTS)
    finally:
        run.learner.optimizer.zero_grad()
    run.log.save(folder)
    return run.log
