"""The sampling stage: what decides a model's answers to a set of questions."""

import json
from functools import cache, cached_property, lru_cache
from inspect import signature
from typing import TYPE_CHECKING, Any, ClassVar

import pyarrow as pa
from attrs import frozen

from claimsuite.cache import versions
from claimsuite.jobs.behaviour import UsersCode, by_mark
from claimsuite.jobs.spec import Spec
from claimsuite.model.spec import ModelSpec
from claimsuite.rollouts.drawing import Decoding, Reply, as_table, evaluate
from claimsuite.tasks.graders import OWN_GRADER
from claimsuite.tasks.grading import ProblemGrader
from claimsuite.tasks.problems import ProblemSet
from claimsuite.tasks.task import Task, has_turns, stop_strings
from claimsuite.tasks.tools import schema
from claimsuite.usercode.fingerprints import Trace, fingerprint, trace

if TYPE_CHECKING:
    from claimsuite.model.runtime import Runtime

MEASURED_ANSWERS = 64


@frozen(slots=False, eq=False)
class SampleSpec(Spec):
    kind: ClassVar[str] = "samples"

    model: ModelSpec
    run: Spec | None
    """With no run, the model is sampled as it is."""
    problems: ProblemSet
    instruction: str
    samples: int
    decoding: Decoding
    seed: int
    behaviour: str = ""
    """For episodes, the hash of what the task returns for the standard calls."""
    measures_rounding: bool = False

    @property
    def label(self) -> str:
        source = self.run.label if self.run else f"{self.model.files.id}, seed {self.seed}"
        return f"{source}, on {self.problems.name}"

    @property
    def sources(self) -> tuple[Spec | None]:
        return (self.run,)

    @cached_property
    def traces(self) -> dict[str, Trace]:
        task = self.problems.task
        return {"task": trace(task), **tool_traces(task)} if has_turns(task) else {}

    @cached_property
    def code(self) -> UsersCode | None:
        return UsersCode(OWN_GRADER, by_mark(self.problems)) if self.is_foreign else None

    @cached_property
    def inputs(self) -> dict[str, str]:
        """Without turns, samples depend on what a task asks and not on its code: a new `grade` draws none."""
        decoding, problems, stop = self.decoding, self.problems, stop_strings(self.problems.task)
        truncation = (float(decoding.top_p), decoding.top_k) if decoding.temperature else ()
        return {
            **self.model.inputs,
            "run": self.run.key if self.run else "",
            "prompts": _prompts_fingerprint(problems, problems.fingerprint, self.instruction, stop),
            "questions": _texts_fingerprint(self.problems.questions),
            "sampling": repr(
                (self.samples, float(decoding.temperature), *truncation, decoding.max_new_tokens)
            ),
            "seed": str(self.seed),
            **self.code_inputs,
            **({"rows": problems.fingerprint, "behaviour": self.behaviour} if self.traces else {}),
            **({"rounding": "measured"} if self.measures_rounding else {}),
            **versions.of("sampling"),
            **(versions.of("grading") if self.traces else {}),  # An episode may be stored with its grade.
        }

    def replies(self, runtime: "Runtime", grader: ProblemGrader) -> list[list[Reply]]:
        return evaluate(
            runtime, grader, self.instruction, self.decoding, samples=self.samples, seed=self.seed
        )

    def draw(self, runtime: "Runtime", grader: ProblemGrader) -> pa.Table:
        return as_table(self.replies(runtime, grader))

    def facts(self, runtime: "Runtime", groups: list[list[Reply]]) -> dict[str, Any]:
        """Give what the entry states beside its samples."""
        facts: dict[str, Any] = {"sampler": runtime.sampler.description}
        if self.measures_rounding:
            from claimsuite.rollouts.noise import noise

            every = [reply for group in groups for reply in group]
            some = every[:: max(1, len(every) // MEASURED_ANSWERS)]
            rows = [(each.prompt_ids, each.completion.ids) for each in some]
            sampled = [each.completion.logprobs for each in some]
            facts["rounding"] = noise(runtime, rows, sampled, self.decoding.temperature)
        return facts


def tool_traces(task: Task) -> dict[str, Trace]:
    """An arm may add tools that its task's hash lacks. A tool's docstring and types act, so they count."""
    tools = task.tools
    types = [each.annotation for tool in tools for each in signature(tool).parameters.values()]
    told = (*tools, json.dumps([*map(schema, tools)]), *(each for each in types if each is not str))
    return {"tools": trace(told)} if tools else {}


@lru_cache(maxsize=64)
def _prompts_fingerprint(problems: ProblemSet, _content: str, instruction: str, stop: tuple[str, ...]) -> str:
    """Every seed asks for this. Sets compare equal whatever their prompts, so `_content` tells them apart."""
    if problems.is_bare_maths:  # The questions are then the prompts.
        return fingerprint(instruction)
    return fingerprint(json.dumps([problems.prompts(instruction), stop]))


@cache
def _texts_fingerprint(texts: tuple[str, ...]) -> str:
    return fingerprint(texts)
