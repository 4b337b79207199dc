"""Carries out a piece of work through the cache: train, sample and grade whatever is missing."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from attrs import frozen

from claimsuite import execution
from claimsuite.cache import Cache, Entry
from claimsuite.errors import CacheError
from claimsuite.planning.experiment import Work
from claimsuite.planning.specs import GradeSpec, RunSpec, SampleSpec
from claimsuite.scoring.answers import GRADES_FILE, SAMPLES_FILE, Answers, Stored
from claimsuite.scoring.grading import Marker, grade_table
from claimsuite.scoring.sampling import draw
from claimsuite.training.log import RunLog


@frozen(eq=False)
class Result:
    """Finished work. A run that diverged has a log and no answers."""

    run: Entry | None
    log: RunLog | None
    answers: Answers | None
    regraded: Answers | None


def read(work: Work, cache: Cache) -> Result | None:
    """None unless all of it is in the cache."""
    run = log = None
    if work.run is not None:
        if (run := cache.get(work.run.kind, work.run.key)) is None:
            return None
        log = RunLog.load(run.path)
        if log.diverged_at is not None:
            return Result(run, log, None, None)
    answers, regraded = _answers(work.grades, cache), _answers(work.regrades, cache)
    if answers is None or (work.regrades and regraded is None):
        return None
    return Result(run, log, answers, regraded)


def _answers(specs: Sequence[GradeSpec], cache: Cache) -> Answers | None:
    stored = []
    for spec in specs:
        samples, grades = cache.get(spec.samples.kind, spec.samples.key), cache.get(spec.kind, spec.key)
        if samples is None or grades is None:
            return None
        stored.append(Stored(spec.samples.problems, samples.path, grades.path))
    return Answers.read(stored) if stored else None


def _check_readable(run: RunSpec | None, samples: Sequence[SampleSpec]) -> None:
    """A test question that the model cannot read is refused before the training, and not after it."""
    from claimsuite.training.runtime import runtime_for

    sets = [spec.problems for spec in samples] + ([run.problems, run.curve_problems] if run else [])
    for problems in sets:
        runtime_for(samples[0].engine).check_readable(problems, samples[0].instruction)


@frozen
class Worker:
    """Runs in a worker process. It imports torch only if something has to be trained or sampled."""

    cache: Cache
    checkpoint_seconds: float
    track: str | None = None

    def perform(self, works: Sequence[Work]) -> bool:
        """Do works that share one run, and say whether that run was trained."""
        specs = [spec for work in works for spec in (*work.grades, *work.regrades)]
        unsampled = {spec.samples.key: spec.samples for spec in specs if not self._has(spec.samples)}
        if unsampled:
            _check_readable(works[0].run, list(unsampled.values()))
        run, trained = None, False
        if works[0].run is not None:
            run, trained = self._train(works[0].run, needs_weights=bool(unsampled))
            if run.info["diverged"]:
                return trained
        for spec in specs:
            if execution.stop_requested():
                raise execution.Stopped(f"Stopped before sampling {spec.label}.")
            marker = Marker(spec.grader, spec.samples.problems)
            self._grade(spec, self._sample(spec.samples, run, marker), marker)
        return trained

    def _has(self, spec: SampleSpec) -> bool:
        return self.cache.get(spec.kind, spec.key) is not None

    def _ensure(
        self, spec: RunSpec | SampleSpec | GradeSpec, build: Callable[[Path], Any]
    ) -> tuple[Entry, bool]:
        return self.cache.ensure(spec.kind, spec.key, build, label=spec.label, inputs=spec.inputs)

    def _train(self, spec: RunSpec, *, needs_weights: bool) -> tuple[Entry, bool]:
        def build(folder: Path) -> dict[str, Any]:
            from claimsuite.report.tracking import tracked
            from claimsuite.training.loop import train

            with tracked(self.track, spec, self.cache.root) as on_step:
                log = train(
                    spec, self.cache, folder, checkpoint_seconds=self.checkpoint_seconds, on_step=on_step
                )
            return {
                "model": str(spec.engine.weights.folder),
                "lora_rank": spec.engine.lora_rank,
                "method": repr(spec.method),
                "diverged": log.diverged_at is not None,
            }

        entry, trained = self._ensure(spec, build)
        if needs_weights and not entry.has_weights and not entry.info["diverged"]:
            self.cache.discard(spec.kind, spec.key)  # Its weights were pruned, and new samples need them.
            entry, trained = self._ensure(spec, build)
        self.cache.checkpoints(spec.key).clear()
        return entry, trained

    def _sample(self, spec: SampleSpec, run: Entry | None, marker: Marker) -> Entry:
        def build(folder: Path) -> dict[str, Any]:
            from claimsuite.training.runtime import runtime_for

            if run is not None and not run.has_weights:
                raise CacheError(
                    f"The weights of {run.label} were pruned while it was being sampled. Run again."
                )
            runtime = runtime_for(spec.engine)
            runtime.take_up(run)
            pq.write_table(draw(runtime, spec, marker), folder / SAMPLES_FILE, compression="zstd")
            return {"sampler": runtime.sampler.description}

        return self._ensure(spec, build)[0]

    def _grade(self, spec: GradeSpec, samples: Entry, marker: Marker) -> None:
        def build(folder: Path) -> dict[str, Any]:
            table = pq.ParquetFile(samples.path / SAMPLES_FILE).read()
            graded = grade_table(table, marker, votes=spec.votes)
            pq.write_table(graded, folder / GRADES_FILE, compression="zstd")
            return {}

        self._ensure(spec, build)
