"""What the cache lacks, and the time and disk that making it would take."""

from collections.abc import Callable, Sequence

from attrs import define, field

from claimsuite.cache import Entry
from claimsuite.jobs.costs import SAMPLE_BYTES_A_TOKEN, checkpoint_bytes, weights_bytes
from claimsuite.jobs.lookup import Lookup
from claimsuite.jobs.runs import RunSpec
from claimsuite.jobs.scripts import ScriptSpec
from claimsuite.jobs.spec import Spec
from claimsuite.jobs.work import Work
from claimsuite.study.asking import Need
from claimsuite.study.dispatch import job_for
from claimsuite.study.plan.replay import Needs
from claimsuite.study.plan.timing import Timings
from claimsuite.study.plan.unreachable import is_stand_in
from claimsuite.study.schedule import Study
from claimsuite.train.log import RunLog

_MOST_NAMED = 3
ENTRY_BYTES = 4096
"""An entry's manifest and the frame of its table."""
GRADE_BYTES = 2
LOG_BYTES_A_STEP = 700


class CacheSnapshot:
    """The cache as it was when the plan began."""

    def __init__(self, lookup: Lookup) -> None:
        self._lookup, self._cache, self._runs = lookup, lookup.cache, list(lookup.cache.entries("run"))
        self._entries: dict[str, Entry | None] = {}

    def get(self, spec: Spec) -> Entry | None:
        if spec.key not in self._entries:
            self._entries[spec.key] = self._lookup.stored(spec)
        return self._entries[spec.key]

    def diverged(self, work: Work) -> bool:
        return bool(work.run and (entry := self.get(work.run)) and entry.info["diverged"])

    def is_missing(self, work: Work) -> bool:
        specs: list[Spec] = [*filter(None, [work.run]), *work.grades, *(spec.samples for spec in work.grades)]
        return not self.diverged(work) and not all(map(self.get, specs))

    def must_train(self, work: Work) -> bool:
        if work.run is None or self.diverged(work):
            return False
        entry = self.get(work.run)
        return entry is None or not (entry.has_weights or all(self.get(spec.samples) for spec in work.grades))

    def steps_done(self, run: RunSpec) -> int:
        latest = self._cache.checkpoints(run.key).latest()
        return len(RunLog.load(latest).steps) - 1 if latest else 0

    def state(self, work: Work) -> str:
        """Describe the state of the work's run, with the reason if it is not cached."""
        run = work.run
        assert run is not None
        if self.diverged(work):
            return "cached (it diverged)"
        if not self.is_missing(work):
            return "cached"
        if not self.must_train(work):
            changed = next(filter(None, map(self._changed, work.grades)), None)
            return f"cached; to evaluate: {changed}" if changed else "cached; to evaluate"
        if self.get(run):
            return "to train again: its weights were pruned, and new samples need them"
        if isinstance(run, RunSpec) and (done := self.steps_done(run)):
            return f"to resume from step {done}"
        return f"to train: {self._changed(run) or self._difference(run)}"

    def _changed(self, spec: Spec) -> str | None:
        """Name what has changed since the nearest entry with this key was made."""
        variants = self._cache.variants(spec.kind, spec.key) if spec.records_reads else ()
        names = min((self._lookup.changed(spec, each) for each in variants), key=len, default=[])
        shown = ", ".join(names[:_MOST_NAMED]) + f" and {len(names) - _MOST_NAMED} more" * (
            len(names) > _MOST_NAMED
        )
        return f"{shown} changed" if names else None

    def _difference(self, run: RunSpec | ScriptSpec) -> str:
        differences = (
            [name for name in run.inputs | entry.inputs if run.inputs.get(name) != entry.inputs.get(name)]
            for entry in self._runs
            if entry.label == run.label
        )
        differing = min(differences, key=len, default=None)
        return f"differs from the nearest cached run in {', '.join(differing)}" if differing else "never run"


@define
class Forecast:
    runs: int = 0
    rollouts: int = 0
    """The rollouts of training and evaluation, without the methods' extra ones."""
    tokens: int = 0
    """If every rollout reached its cap."""
    seconds: float = 0.0
    disk: float = 0.0
    checkpoints: float = 0.0
    """The further bytes that are needed only while training."""
    workers: int = 0
    untimed: int = 0
    """Jobs that `seconds` leaves out."""
    unsized: int = 0
    """Runs that `disk` leaves out."""
    timed: int = 0
    counted: set[str] = field(factory=set, eq=False)

    def add(self, work: Work, awaits_tuning: bool, snapshot: CacheSnapshot, timings: Timings) -> float | None:
        """Count what no earlier need shares. Returns its seconds, or None if it was not timed."""
        seconds = 0.0
        # The rate is not known, so a cached run at the stand-in's rate counts for nothing.
        mark = "untuned " if awaits_tuning else ""

        def is_new(spec: Spec, *, cached: bool) -> bool:
            new = mark + spec.key not in self.counted and (awaits_tuning or not cached)
            self.counted.add(mark + spec.key)
            return new

        training, sampling = timings.of_run(work), timings.of_samples(work)
        known = sampling is not None
        if work.run and is_new(work.run, cached=not snapshot.must_train(work)):
            self.runs += 1
            known &= training is not None
            weights = weights_bytes(work.run)
            self.unsized += weights is None
            self.disk += (weights or 0) + ENTRY_BYTES + LOG_BYTES_A_STEP * work.run.training.steps
            if run := work.own_run:  # What a script draws and how long it takes are unknown.
                train, done = run.training, snapshot.steps_done(run)
                self._count((run.steps - done) * train.prompts * train.group_size, train.max_new_tokens)
                if training:
                    seconds += training.seconds(run, done)
        for spec in work.grades:
            rows = (
                len(spec.samples.problems) * spec.samples.samples * (not is_stand_in(spec.samples.problems))
            )
            if is_new(spec.samples, cached=snapshot.get(spec.samples) is not None):
                self._count(rows, cap := spec.samples.decoding.max_new_tokens)
                seconds += rows * sampling.sampling + sampling.storing if sampling else 0
                self.disk += rows * (sampling.size if sampling else SAMPLE_BYTES_A_TOKEN * cap) + ENTRY_BYTES
            if is_new(spec, cached=snapshot.get(spec) is not None):
                seconds += rows * sampling.grading + sampling.storing if sampling else 0
                self.disk += rows * GRADE_BYTES + ENTRY_BYTES
        return seconds if known else None

    def _count(self, rollouts: int, cap: int) -> None:
        self.rollouts += rollouts
        self.tokens += rollouts * cap


def forecast(
    claims: Sequence[Needs],
    part: Callable[[Needs], list[list[Need]]],
    snapshot: CacheSnapshot,
    timings: Timings,
    study: Study,
    *,
    beyond: Forecast | None = None,
) -> Forecast:
    """Add up a `part` of each claim's rounds. Work that `beyond` has counted is left out."""
    total = Forecast(counted=set(beyond.counted if beyond else ()))
    jobs: dict[tuple[str, bool], tuple[Work, list[float | None]]] = {}
    wanted = [(needs, need) for needs in claims for asked in part(needs) for need in asked]
    for needs, need in wanted:
        if (waits := needs.awaits_tuning(need)) or snapshot.is_missing(need.work):
            _, costs = jobs.setdefault((need.work.job_key, waits), (need.work, []))
            costs.append(total.add(need.work, waits, snapshot, timings))
    total.untimed = sum(None in costs for _, costs in jobs.values())
    timed = {
        work: sum(filter(None, costs)) for work, costs in jobs.values() if None not in costs and any(costs)
    }
    if not timed:
        return total
    total.timed = len(timed)
    queued = (job_for([work], study.lookup, study.options) for work in timed)
    total.workers = 1 if study.options.gpu else study.pool.workers_for(queued)
    # Work streams, so the workers are all busy but for about half a job at the end.
    busy, longest = sum(timed.values()), max(timed.values())
    total.seconds = max((busy + longest * (total.workers - 1) / 2) / total.workers, longest)
    if not (beyond and beyond.timed):
        total.seconds += max(timing.startup for timing in timings.measured.values())
    long = (work for work, seconds in timed.items() if seconds > study.options.checkpoint_seconds)
    saved = sorted(checkpoint_bytes(work.own_run) for work in long if work.own_run)
    total.checkpoints = sum(saved[-total.workers :])
    return total
