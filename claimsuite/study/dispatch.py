"""Turns the work that trials ask for into jobs, and does each piece once."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from attrs import define, evolve, field

from claimsuite.cache import Entry
from claimsuite.errors import FROZEN, ClaimsuiteError
from claimsuite.jobs import costs
from claimsuite.jobs.lookup import Lookup
from claimsuite.jobs.result import Result, read
from claimsuite.jobs.scripts import ScriptSpec
from claimsuite.jobs.stages import Performed, Stages
from claimsuite.jobs.work import Work
from claimsuite.study import disk
from claimsuite.study.asking import Crashed, OutOfTime
from claimsuite.study.options import Options
from claimsuite.workers import Failure, Job, Pool, Progress, Unfinished


def job_for(works: Sequence[Work], lookup: Lookup, options: Options) -> Job:
    """Give the job that does these works, which share a run."""
    stages = Stages(evolve(lookup, helper=None), options.checkpoint_seconds, options.track)
    first, model = works[0], works[0].model
    return Job(
        id=first.job_key,
        label=first.label,
        function=stages.perform,
        args=(works,),
        log=lookup.cache.log_path(first.job_key),
        cost=costs.relative_cost(works, lookup),
        memory_gb=costs.memory_gb(works),
        gpus=model.gpus if model.device == "cuda" else 0,
        fresh=isinstance(first.run, ScriptSpec) and model.device == "cuda",
        call_seconds=options.call_seconds,
    )


@define
class Dispatcher:
    pool: Pool
    lookup: Lookup
    options: Options
    outcomes: dict[str, Result | Crashed | OutOfTime] = field(factory=dict, init=False)
    """What became of each work, by its key."""
    trained: set[str] = field(factory=set, init=False)
    """The keys of the runs that were trained here."""
    _open: dict[str, dict[str, Work]] = field(factory=dict, init=False)
    """The works with no outcome yet, by the key of their job and then by their own."""
    _priorities: dict[str, tuple[float, ...]] = field(factory=dict, init=False)
    _submitted: dict[str, list[Work]] = field(factory=dict, init=False)
    _weights: dict[str, int] = field(factory=dict, init=False)
    """The bytes that each run which is still to be trained will take."""
    _requests: int = field(default=0, init=False)

    def request(self, works: Iterable[Work], weight: float = 1.0) -> None:
        """Read what is cached, and queue the rest in the order given.

        The request whose cost times its `weight` is least goes first, as it should decide most for its cost.
        """
        missing = []
        for work in (work for work in works if work.key not in self.outcomes):
            if work.key not in self._open.get(work.job_key, ()) and (outcome := self._read(work, {})):
                self.outcomes[work.key] = outcome
            else:
                missing.append(work)
        self._reserve_disk(missing)
        for work in missing:
            self._open.setdefault(work.job_key, {})[work.key] = work
        if missing:
            self._thin()
        cost = weight * sum(costs.relative_cost([work], self.lookup) for work in missing)
        for priority, work in (((cost, self._requests, place), work) for place, work in enumerate(missing)):
            # A run that others build on is as urgent as they are.
            for key in (work.job_key, *work.source_keys):
                self._priorities[key] = min(self._priorities.get(key, priority), priority)
        self._requests += 1

    def _reserve_disk(self, works: Sequence[Work]) -> None:
        """Count the weights of every run to come, and the checkpoints of as many as train at once."""
        new = [(work.run, work) for work in works if work.run and not self.lookup.stored(work.run)]
        if not new:
            return
        weights = self._weights | {run.key: costs.weights_bytes(run) or 0 for run, _ in new}
        largest, work = max(new, key=lambda pair: costs.checkpoint_bytes(pair[0]))
        at_once = self.pool.workers_for([job_for([work], self.lookup, self.options)] * len(weights))
        written = sum(self.lookup.cache.checkpoints(key).size for key in weights)  # by runs that will resume
        checkpoints = max(0, at_once * costs.checkpoint_bytes(largest) - written)
        disk.refuse_to_fill(self.lookup.cache, [*weights.values()], checkpoints, self.options.cache_gb)
        self._weights = weights

    def give_up(self) -> None:
        """Stop every job. The work that is not in the cache by then is out of time."""
        self.pool.stop()
        for work in (work for works in self._open.values() for work in works.values()):
            self.outcomes[work.key] = self._read(work, {}) or OutOfTime()
        self._open, self._submitted = {}, {}

    def cancel(self, works: Iterable[Work]) -> None:
        """Start none of these works, whose code is no longer what their keys stand for."""
        for work in works:
            if work.key in self._open.get(work.job_key, ()) and self.pool.withdraw(work.job_key):
                self._submitted.pop(work.job_key, None)
                del self._open[work.job_key][work.key]
                if not self._open[work.job_key]:
                    del self._open[work.job_key]

    def wait(self, on_progress: Callable[[Progress], None] | None = None) -> None:
        """Return once some job has ended."""
        for key, works in self._open.items():
            # A job waits for the runs that it builds on, so that no worker waits for another's.
            waits = not self._open.keys().isdisjoint(next(iter(works.values())).source_keys)
            if not (waits or self.pool.is_running(key) or len(self._submitted.get(key, ())) == len(works)):
                self._submitted[key] = list(works.values())
                self.pool.submit(
                    job_for(self._submitted[key], self.lookup, self.options), self._priorities[key]
                )
        for key, returned in self.pool.wait(on_progress).items():
            if isinstance(returned, Performed):
                self.trained.update(returned.trained)
            for work in self._submitted.pop(key):
                self.outcomes[work.key] = self._outcome(self._open[key].pop(work.key), returned)
            if not self._open[key]:
                del self._open[key], self._priorities[key]
            self._weights.pop(key, None)
            self._thin()

    def _thin(self) -> None:
        if self.options.cache_gb:
            works = (work for each in self._open.values() for work in each.values())
            needed = {key for work in works for key in (work.job_key, *work.source_keys)}
            coming = max(self._weights.values(), default=0)
            disk.thin(self.lookup.cache, self.options.cache_gb, needed, coming)

    def _read(self, work: Work, made: Mapping[str, Entry]) -> Result | Crashed | None:
        try:
            return read(work, self.lookup, made)
        except ClaimsuiteError as error:
            return Crashed.of(error)

    def _outcome(
        self, work: Work, returned: Performed | Failure | Unfinished
    ) -> Result | Crashed | OutOfTime:
        if isinstance(returned, Unfinished):
            return OutOfTime()
        if isinstance(returned, Failure):
            hint = f"\n{FROZEN}" if "FrozenInstanceError" in returned.message else ""
            message = f"{work.label} failed: {returned.message}{hint}\nIts log is {returned.log}"
            return Crashed(message, returned.summary)
        return self._read(work, returned.entries) or Crashed(
            f"{work.label} finished, but is not in the cache at {self.lookup.cache.root}. "
            "Every machine must see that folder.",
            "A run finished, but is not in the cache",
        )
