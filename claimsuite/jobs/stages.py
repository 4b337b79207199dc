"""Carries out a piece of work through the cache: train, sample and grade whatever is missing."""

import gc
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from attrs import define, field, frozen

from claimsuite import workers
from claimsuite.cache import Cache, Entry
from claimsuite.cache.store import Built
from claimsuite.errors import CacheError, DeclarationError, RunError
from claimsuite.jobs.behaviour import signature
from claimsuite.jobs.lookup import Lookup
from claimsuite.jobs.repeating import does_not_repeat
from claimsuite.jobs.runs import RunSpec
from claimsuite.jobs.samples import SampleSpec
from claimsuite.jobs.scripts import ScriptSpec
from claimsuite.jobs.spec import Spec
from claimsuite.jobs.work import GradeSpec, Work
from claimsuite.model.spec import ModelSpec
from claimsuite.rollouts.answers import GRADES_FILE, SAMPLES_FILE
from claimsuite.rollouts.drawing import as_table
from claimsuite.rollouts.readable import check_readable
from claimsuite.tasks.episodes import own_chance
from claimsuite.tasks.grading import grade_table
from claimsuite.tasks.marking import Call, Marker, episodes_apart
from claimsuite.train.script.run import model_left, run_script
from claimsuite.train.setup import Sources
from claimsuite.usercode import recording
from claimsuite.usercode.calls import call
from claimsuite.usercode.describe import describe
from claimsuite.usercode.fingerprints import trace
from claimsuite.usercode.packing import Packed
from claimsuite.usercode.reads import OPENED, Reads, changed
from claimsuite.workers.jobs import say_once


@frozen
class Performed:
    trained: list[str]
    """The keys of the runs that had to be trained."""
    entries: dict[str, Entry]
    """The entries, by their specs' keys. A lookup might miss them if a Ray node has other variables."""


def _check_readable(run: RunSpec | None, samples: Sequence[SampleSpec]) -> None:
    """A test question that the model cannot read is refused before the training, and not after it."""
    from claimsuite.model.runtime import runtime_for

    sets = [spec.problems for spec in samples] + ([run.problems, run.curve_problems] if run else [])
    for problems in sets:
        check_readable(runtime_for(samples[0].model), problems, samples[0].instruction)


def _check_unpatched(run: RunSpec) -> None:
    held, sent = trace(run.method).methods, run.traces["method"].methods
    if differing := [name for name in sent if sent[name] != held.get(name)]:
        raise DeclarationError(
            f"{differing[-1]} is not in this worker as it was when the claim was collected. A change that a "
            "claim file makes to `algorithms` cannot take effect: write a subclass. If you edited its file "
            "since, run again."
        )


def _template_thinks(model: ModelSpec) -> bool:
    if not model.files.may_think or model.files.folder is None:  # Grading alone then needs no torch.
        return False
    from claimsuite.model.chat import Chat

    return Chat(model.files.folder, thinking=model.thinking).opens_thinking


def _tested_model(spec: SampleSpec, run: Entry | None) -> ModelSpec:
    return model_left(run, spec.model) if run and isinstance(spec.run, ScriptSpec) else spec.model


def _check_sources(spec: RunSpec, sources: Sources) -> None:
    if changed := [each for each in sources if each and each.info.get("own_tokenizer")]:
        raise DeclarationError(
            f"{changed[0].label} left another tokenizer or chat template than that of {spec.model.files.id}, "
            "so no arm can start from it or be taught by it. Export it, and use Checkpoints."
        )


def _inherited(*upstream: Entry | None) -> Reads:
    return {name: read for each in upstream if each for name, read in each.reads.items()}


@define
class Stages:
    """Trains, samples and grades in a worker process. It imports torch only to train or sample."""

    lookup: Lookup
    checkpoint_seconds: float
    track: str | None = None
    _entries: dict[str, Entry] = field(factory=dict, init=False)
    _trained: list[str] = field(factory=list, init=False)

    @property
    def cache(self) -> Cache:
        return self.lookup.cache

    def perform(self, works: Sequence[Work]) -> Performed:
        """Do works that share one run."""
        run, specs = works[0].run, [spec for work in works for spec in work.grades]
        unsampled = {spec.samples.key: spec.samples for spec in specs if not self._stored(spec.samples)}
        if unsampled and not isinstance(run, ScriptSpec):  # A script must find no model on its device.
            _check_readable(run, list(unsampled.values()))
        entry = self._run(run, needs_weights=bool(unsampled)) if run else None
        for spec in () if entry and entry.info["diverged"] else specs:
            if workers.stop_requested():
                raise workers.Stopped(f"Stopped before sampling {spec.label}.")
            if not self._stored(spec.samples) and self._stored(
                spec
            ):  # Grades must be of the samples beside them.
                self.cache.discard(spec.kind, self._entries.pop(spec.key).key)
            self._ensure(spec, partial(self._grade, spec, entry))
        return Performed(self._trained, self._entries)

    def _stored(self, spec: Spec) -> Entry | None:
        if spec.key not in self._entries and (entry := self.lookup.stored(spec)):
            self._entries[spec.key] = entry
        return self._entries.get(spec.key)

    def _ensure(self, spec: Spec, build: Callable[[Path], Built]) -> tuple[Entry, bool]:
        entry, is_new = self._stored(spec), False
        if entry is None:
            entry, is_new = self.cache.ensure(
                spec.kind,
                spec.key,
                build,
                label=spec.label,
                inputs=spec.inputs,
                is_current=lambda each: not self.lookup.changed(spec, each),
            )
        self._entries[spec.key] = entry
        return entry, is_new

    def _isolated(self, spec: RunSpec | GradeSpec, stage: Callable[[Any, list[Call] | None], Built]) -> Built:
        """Give the stage a copy of any users' code, so that its result is the same whatever ran before.

        What that code reads and returns goes into the stage's reads.
        """
        if spec.code is None:
            return stage(spec, None)
        journal: list[Call] = []
        with (
            Packed.pack(spec).unpacked(spec.seed) as load,
            recording.recorded(*spec.traces.values()) as record,
        ):
            info, inherited = stage(call("Loading your code", load), journal)
        if record.outputs:
            gc.collect()  # which closes the copy's files and connections, and so frees their locks
        read = record.result()
        if spec.code.traces and signature(spec.code.standard().afresh()) != spec.behaviour:
            cause = next(changed(read, OPENED), "something that it reads")
            raise RunError(
                f"Your code now gives other results than when the claim began, so its runs may not be alike. "
                f"If {cause} changed while the claim was running, run again. If it does not repeat, as a "
                'sampling judge does not, give it a version: @depends_on("judge-1").'
            )
        return Built(info, {**read, **inherited, **self.lookup.keep_calls(spec, journal)})

    def _run(self, spec: RunSpec | ScriptSpec, *, needs_weights: bool) -> Entry:
        """Find or train a run."""
        build = partial(self._call_script if isinstance(spec, ScriptSpec) else self._train, spec)
        entry, is_new = self._ensure(spec, build)
        if needs_weights and not entry.has_weights and not entry.info["diverged"]:
            # Its weights were pruned, and new samples need them.
            self.cache.discard(spec.kind, self._entries.pop(spec.key).key)
            entry, is_new = self._ensure(spec, build)
        self.cache.checkpoints(spec.key).clear()
        if is_new:
            self._trained.append(entry.key)
        return entry

    def _call_script(self, spec: Any, folder: Path) -> Built:
        return Built(*run_script(spec, self.cache.checkpoints(spec.key).scratch, folder))

    def _train(self, spec: Any, folder: Path) -> Built:
        from claimsuite.train.loop import train
        from claimsuite.train.tracking import tracked
        from claimsuite.train.users_state import CannotResumeError

        sources = Sources(*(self._run(each, needs_weights=True) if each else None for each in spec.sources))
        _check_sources(spec, sources)
        checkpoints = self.cache.checkpoints(spec.key)

        def stage(copy: RunSpec, journal: list[Call] | None) -> Built:
            _check_unpatched(copy)
            with tracked(self.track, copy, spec.key, self.cache.root) as on_step:
                log = train(
                    copy,
                    self.cache,
                    folder,
                    checkpoints=checkpoints,
                    checkpoint_seconds=self.checkpoint_seconds,
                    sources=sources,
                    journal=journal,
                    on_step=on_step,
                )
            info = {
                "model": str(spec.model.files.folder),
                "lora_rank": spec.model.lora_rank,
                "trained": spec.model.trained,
                "method": describe(spec.method),
                "reward": describe(spec.training.reward),
                "diverged": log.diverged_at is not None,
            }
            return Built(info, _inherited(*sources))

        try:
            return self._isolated(spec, stage)
        except CannotResumeError as error:
            say_once(f"A run of {spec.name} starts again, as {error}.")
            checkpoints.clear()
            return self._isolated(spec, stage)

    def _marker(self, spec: GradeSpec, run: Entry | None, journal: list[Call] | None = None) -> Marker:
        thinks = _template_thinks(_tested_model(spec.samples, run))
        return Marker(spec.grader, spec.problems, spec.reward, template_thinks=thinks, journal=journal)

    def _sample(self, spec: SampleSpec, run: Entry | None, marker: Marker, folder: Path) -> Built:
        from claimsuite.model.runtime import runtime_for

        if run is not None and not run.has_weights:
            raise CacheError(f"The weights of {run.label} were pruned while it was being sampled. Run again.")
        runtime = runtime_for(_tested_model(spec, run))
        check_readable(runtime, spec.problems, spec.instruction)
        runtime.load_run(None if isinstance(spec.run, ScriptSpec) else run)
        groups = spec.replies(runtime, marker)
        pq.write_table(as_table(groups), folder / SAMPLES_FILE, compression="zstd")
        read = recording.active.result() if spec.is_foreign and recording.active else {}  # by environments
        journal = marker.journal or []
        played, journal[:] = episodes_apart(journal)  # The grades inherit the episodes' check.
        with own_chance():
            kept = self._keep_episodes(spec, played)
        return Built(spec.facts(runtime, groups), {**read, **_inherited(run), **kept})

    def _keep_episodes(self, spec: SampleSpec, played: Sequence[Call]) -> Reads:
        """An untrained model is sampled first, so what does not repeat is refused before any training."""
        if spec.code and not spec.run and (calls := spec.code.worth_keeping(played)):
            replay = spec.code.again(calls)
            if replay.afresh() != replay.afresh():
                raise DeclarationError(does_not_repeat("tool" if spec.problems.task.tools else "environment"))
        return self.lookup.keep_calls(spec, played)

    def _grade(self, spec: GradeSpec, run: Entry | None, folder: Path) -> Built:
        """Samples that are missing are drawn in here, so that grading can begin while they are."""

        def stage(copy: GradeSpec, journal: list[Call] | None) -> Built:
            marker = self._marker(copy, run, journal)
            samples, _ = self._ensure(spec.samples, partial(self._sample, spec.samples, run, marker))
            table = pq.ParquetFile(samples.path / SAMPLES_FILE).read()
            graded = grade_table(table, marker, votes=spec.votes)
            if spec.reward:
                graded = graded.append_column("reward", pa.array(marker.pay_table(table), pa.float64()))
            pq.write_table(graded, folder / GRADES_FILE, compression="zstd")
            return Built(
                {key: each for key, each in samples.info.items() if key == "rounding"}, _inherited(samples)
            )

        return self._isolated(spec, stage)
