"""What a trial asks for: a run, and the grades of its samples."""

from functools import cached_property
from typing import ClassVar

from attrs import frozen

from claimsuite.cache import versions
from claimsuite.jobs.behaviour import UsersCode, by_mark
from claimsuite.jobs.runs import RunSpec
from claimsuite.jobs.samples import SampleSpec, tool_traces
from claimsuite.jobs.scripts import ScriptSpec
from claimsuite.jobs.spec import Spec
from claimsuite.model.spec import ModelSpec
from claimsuite.tasks.graders import Grader, grader_library
from claimsuite.tasks.problems import ProblemSet
from claimsuite.tasks.rewards import Reward
from claimsuite.usercode.fingerprints import Trace, trace


@frozen(slots=False, eq=False)
class GradeSpec(Spec):
    kind: ClassVar[str] = "grades"

    samples: SampleSpec
    grader: Grader
    votes: bool = False
    """Whether to sort the answers into classes of equivalent ones, which can cost more than grading."""
    behaviour: str = ""
    """The hash of what its users' code returns for the standard calls."""
    reward: Reward | None = None
    """With this, each answer is paid too."""

    @property
    def label(self) -> str:
        return self.samples.label

    @property
    def sources(self) -> tuple[Spec]:
        return (self.samples,)

    @property
    def problems(self) -> ProblemSet:
        return self.samples.problems

    @property
    def seed(self) -> int:
        return self.samples.seed

    @cached_property
    def traces(self) -> dict[str, Trace]:
        task, paying = self.problems.task, {"reward": trace(self.reward)} if self.reward else {}
        return {"grader": trace(self.grader), "task": trace(task), **tool_traces(task), **paying}

    @cached_property
    def code(self) -> UsersCode | None:
        return UsersCode(self.grader, by_mark(self.problems), self.reward) if self.is_foreign else None

    @cached_property
    def inputs(self) -> dict[str, str]:
        return {
            "samples": self.samples.key,
            "rows": self.problems.fingerprint,
            **self.code_inputs,
            "behaviour": self.behaviour,
            "votes": repr(self.votes),
            **versions.of("grading"),
            **grader_library(self.grader),
        }


@frozen(eq=False)
class Work:
    """What one worker does in one go: train if need be, then sample and grade."""

    run: RunSpec | ScriptSpec | None
    grades: tuple[GradeSpec, ...]
    """One for each benchmark."""

    @property
    def model(self) -> ModelSpec:
        return self.grades[0].samples.model

    @property
    def own_run(self) -> RunSpec | None:
        """The run, if it is one that our loop makes."""
        return self.run if isinstance(self.run, RunSpec) else None

    @property
    def label(self) -> str:
        return self.run.label if self.run else self.grades[0].label

    @property
    def job_key(self) -> str:
        """Works with one run are done by one job."""
        return (self.run or self.grades[0]).key

    @property
    def source_keys(self) -> set[str]:
        """The keys of the runs that its run builds on."""
        return {spec.key for spec in self.run.lineage} - {self.run.key} if self.run else set()

    @cached_property
    def key(self) -> str:
        return "+".join(spec.key for spec in self.grades)
