"""A session: its cache, its workers and its claims' trials. Each goes on as soon as its work is done."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from attrs import define, field

from claimsuite.cache import Cache
from claimsuite.claim.claim import Claim
from claimsuite.errors import ClaimsuiteError, RunError
from claimsuite.jobs.lookup import Lookup
from claimsuite.jobs.result import Result
from claimsuite.jobs.work import Work
from claimsuite.study.asking import Asking, Clock, Crashed, MissingWorkError, Outcomes, OutOfTime
from claimsuite.study.dispatch import Dispatcher
from claimsuite.study.experiment import Experiment
from claimsuite.study.options import Options
from claimsuite.study.problems import ProblemLoader
from claimsuite.study.resolving import resolve
from claimsuite.study.trial import Finding, Trial
from claimsuite.usercode import reads
from claimsuite.workers import Pool, Progress, default_device
from claimsuite.workers.helper import HELPER_LOG, HelperProcess

Ending = Finding | Crashed | OutOfTime
_ALTERED = (
    "A function arm changed a value that this claim's method, reward, task or grader reads, so its runs "
    "would not be alike. Give the function arm a copy of its own."
)


@define
class _Open:
    """A claim that has no ending yet."""

    trial: Asking[Finding] = field(init=False)
    wanted: list[Work] | None = None
    results: dict[str, Result] = field(factory=dict)
    is_slow: bool = False
    """Whether it has had to wait for anything, and so is worth watching."""
    collected: tuple[Experiment, str] | None = None
    """Its experiment and the hash of that one's code, if a function arm could change the code."""

    @property
    def is_altered(self) -> bool:
        try:
            return self.collected is not None and self.collected[0].hash_code() != self.collected[1]
        except ClaimsuiteError:  # It now holds something that cannot be hashed.
            return True


@define(slots=False)
class Study:
    """Owns the cache and the workers of a session. Use it as a context manager."""

    options: Options
    cache: Cache = field(factory=Cache)
    on_progress: Callable[[Progress], None] | None = None
    on_look: Callable[[str, Finding, str | None], None] | None = None
    """This is given a claim's id, each of its looks and that look's retest."""
    clock: Clock = field(init=False)
    runs: dict[str, set[str]] = field(factory=dict, init=False)
    """Keys of the finished runs that each claim used, tuning and rivals included."""
    loader: ProblemLoader = field(init=False)
    pool: Pool = field(init=False)

    def __attrs_post_init__(self) -> None:
        options = self.options
        deadline = None if options.time_budget is None else time.monotonic() + 60 * options.time_budget
        self.clock = Clock(deadline)
        helper = HelperProcess(self.cache.log_path(HELPER_LOG), options.call_seconds, deadline)
        self.loader = ProblemLoader(self.cache, helper=helper)
        self.pool = Pool(
            options.device or default_device(),
            workers=options.workers,
            ray_address=options.ray,
            deadline=deadline,
        )

    def __enter__(self) -> "Study":
        self.loader.helper.dismiss()
        self.pool.__enter__()
        return self

    def __exit__(self, *error: object) -> None:
        self.pool.__exit__(*error)

    @property
    def lookup(self) -> Lookup:
        return self.loader.lookup

    @cached_property
    def _dispatcher(self) -> Dispatcher:
        return Dispatcher(self.pool, self.lookup, self.options)

    @property
    def trained(self) -> set[str]:
        """Keys of the runs trained here."""
        return self._dispatcher.trained

    def judge(self, claims: Mapping[str, Claim]) -> dict[str, Ending]:
        """Take each claim to its ending. After Ctrl-C, that is what has finished, and `clock` says so."""
        # A function arm runs in this process, where it could change the code that workers are sent.
        has_functions = any(not arm.kind.sampled for claim in claims.values() for arm in claim.arms.values())
        open_claims = {claim_id: _Open() for claim_id in claims}
        for claim_id, each in open_claims.items():
            each.trial = self._conduct(claim_id, claims[claim_id], each, has_functions)
        endings: dict[str, Ending] = {}
        while open_claims := {name: each for name, each in open_claims.items() if name not in endings}:
            with self.clock.stopped_by_a_signal():
                self._turn(open_claims, endings)
        return {claim_id: endings[claim_id] for claim_id in claims}

    def _turn(self, open_claims: Mapping[str, _Open], endings: dict[str, Ending]) -> None:
        """Advance the claims that have what they asked for. If none has, wait for a job."""
        if self.clock.interruption:
            self._dispatcher.give_up()
        ready = [name for name, each in open_claims.items() if self._has_all(each.wanted or ())]
        if not ready:
            for each in open_claims.values():
                each.is_slow = True
            self._dispatcher.wait(self.on_progress)
        for claim_id in ready:
            endings[claim_id] = OutOfTime()  # A signal inside a trial ends it for good.
            if ending := self._advance(claim_id, open_claims[claim_id]):
                endings[claim_id] = ending
            else:
                del endings[claim_id]
        for claim_id in (name for name, each in open_claims.items() if ready and each.is_altered):
            endings.setdefault(claim_id, Crashed(_ALTERED, _ALTERED))
            self._dispatcher.cancel(open_claims[claim_id].wanted or ())

    def results(self, works: Sequence[Work]) -> list[Result]:
        """Do work outside any claim, as the benchmarks need."""
        self._dispatcher.request(works)
        while not self._has_all(works):
            self._dispatcher.wait(self.on_progress)
        outcomes = [self._dispatcher.outcomes[work.key] for work in works]
        results = [outcome for outcome in outcomes if isinstance(outcome, Result)]
        missing = (outcome for outcome in outcomes if not isinstance(outcome, Result))
        if fault := next(missing, None) or _changed_input(results):
            raise RunError(fault.message)
        return results

    def _has_all(self, works: Sequence[Work]) -> bool:
        return all(work.key in self._dispatcher.outcomes for work in works)

    def _conduct(self, claim_id: str, claim: Claim, state: _Open, has_functions: bool) -> Asking[Finding]:
        def on_look(finding: Finding, retest: str | None) -> None:
            if self.on_look and (state.is_slow or (has_functions and time.monotonic() - began > 5)):
                self.on_look(claim_id, finding, retest)

        began = time.monotonic()
        experiment = resolve(claim, self.options, self.loader)
        state.collected = (experiment, experiment.hash_code()) if has_functions else None
        return (yield from Trial(experiment, self.clock, on_look).conduct())

    def _advance(self, claim_id: str, state: _Open) -> Ending | None:
        """Give the trial what it asked for, and ask for what it wants next."""
        outcomes: Outcomes = {work.key: self._dispatcher.outcomes[work.key] for work in state.wanted or ()}
        state.results |= {key: each for key, each in outcomes.items() if isinstance(each, Result)}
        self.runs[claim_id] = {each.run.key for each in state.results.values() if each.run}
        try:
            needs = next(state.trial) if state.wanted is None else state.trial.send(outcomes)
            state.wanted = [need.work for need in needs]
            self._dispatcher.request(state.wanted, max((need.weight for need in needs), default=1.0))
        except StopIteration as finished:
            finding: Finding = finished.value
            return _changed_input(list(state.results.values())) or finding
        except MissingWorkError as missing:
            return missing.ending
        except (Exception, SystemExit) as error:  # Often a user's metric or arm; the other claims go on.
            return Crashed.of(error)
        return None


def _changed_input(results: Sequence[Result]) -> Crashed | None:
    """All of a claim's runs must rest on the same content of each file."""
    entries = [entry for result in results for entry in (result.run, *result.grades) if entry and entry.reads]
    for entry in {str(sorted(entry.reads.items())): entry for entry in entries}.values():
        if changed := next(reads.changed(entry.reads, reads.OPENED), None):
            return Crashed(
                f"{entry.label} read {changed}, which changed while the claim was running, so its runs "
                "may not be alike. Run again. If it is no input, name it in depends_on(ignore=...), or in "
                "the Script's ignore=.",
                "An input changed while the claim was running",
            )
    return None
