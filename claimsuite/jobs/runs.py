"""Everything that decides the result of a training run, and so its cache key."""

from functools import cached_property
from typing import ClassVar

from attrs import asdict, frozen

from algorithms import XRPO
from algorithms.wrapper import Wrapper
from claimsuite.cache import versions
from claimsuite.jobs.behaviour import UsersCode, by_mark
from claimsuite.jobs.samples import tool_traces
from claimsuite.jobs.scripts import ScriptSpec
from claimsuite.jobs.spec import Spec
from claimsuite.model.files import embedder_fingerprint
from claimsuite.tasks.graders import grader_library
from claimsuite.train.setup import Setup
from claimsuite.usercode.fingerprints import Trace, by_value, fingerprint, trace

# The problems that these select are hashed by content, and the reward with its code.
_HASHED_APART = {"data", "questions", "clean", "validation", "reward"}


@frozen(slots=False, eq=False)
class RunSpec(Setup, Spec):
    kind: ClassVar[str] = "run"

    start: "RunSpec | ScriptSpec | None" = None
    teacher: "RunSpec | ScriptSpec | None" = None
    behaviour: str = ""
    """The hash of what its users' code returns for the standard calls."""

    @property
    def sources(self) -> tuple["RunSpec | ScriptSpec | None", ...]:
        return self.start, self.teacher

    @cached_property
    def traces(self) -> dict[str, Trace]:
        code = {"method": self.method, "reward": self.training.reward, "task": self.problems.task}
        return {name: trace(value) for name, value in code.items()} | tool_traces(self.problems.task)

    @cached_property
    def code(self) -> UsersCode | None:
        if not self.is_foreign:
            return None
        reward, sets = self.training.reward, by_mark(self.problems, self.curve_problems)
        paying = reward if self.method.uses_labels else None
        return UsersCode(reward.grader, sets, paying, self.method, training=self.training)

    @property
    def embedders(self) -> list[str]:
        """Name those that the method may ask for."""
        seeds = isinstance(self.method, XRPO) and self.method.seeding
        own = self.method.embedder if isinstance(self.method, XRPO) else None
        shared = self.embedder if self._may_use_anything or (seeds and not own) else None
        return list(filter(None, [own, shared]))

    @property
    def _may_use_anything(self) -> bool:
        return self.traces["method"].foreign or self.traces["method"].edited

    @cached_property
    def inputs(self) -> dict[str, str]:
        teacher = self.teacher_model
        builds_prompts = self._may_use_anything or isinstance(self.method, Wrapper)
        left_out = _HASHED_APART | (set() if builds_prompts else {"max_prompt_tokens"})
        settings = asdict(self.training, recurse=False, filter=lambda field, _: field.name not in left_out)
        return {
            **self.model.inputs,
            **{name: repr(by_value(value)) for name, value in settings.items()},
            **self.code_inputs,
            "behaviour": self.behaviour,
            **({"embedder": " ".join(map(embedder_fingerprint, self.embedders))} if self.embedders else {}),
            "training data": self.problems.fingerprint,
            "other columns": self.problems.others_fingerprint if self._may_use_anything else "",
            "validation data": self.curve_problems.fingerprint,
            "instruction": fingerprint(self.instruction),
            "seed": str(self.seed),
            **versions.of("training", "sampling", "grading"),
            **grader_library(self.training.reward.grader),
            "start": self.start.key if self.start else "",
            "teacher": (self.teacher.key if self.teacher else "") + fingerprint(teacher and teacher.inputs),
            "until": repr(self.until),
        }
