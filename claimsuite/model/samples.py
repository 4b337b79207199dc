"""The sampling stage: what decides a model's answers to a set of questions, and how they are drawn."""

import json
from functools import cache, cached_property
from typing import TYPE_CHECKING, ClassVar

import pyarrow as pa
from attrs import frozen

from claimsuite.cache import fingerprint, versions
from claimsuite.cache.spec import Spec
from claimsuite.data import ProblemSet
from claimsuite.model.sampling import Prompt
from claimsuite.model.sampling.keys import sample_keys
from claimsuite.model.spec import ModelSpec
from claimsuite.tasks.grading import ProblemGrader
from claimsuite.tasks.task import stop_strings

if TYPE_CHECKING:
    from claimsuite.model.runtime import Runtime


@frozen(slots=False, eq=False)
class SampleSpec(Spec):
    kind: ClassVar[str] = "samples"

    model: ModelSpec
    run: Spec | None
    """With no run, the model is sampled as it is."""
    problems: ProblemSet
    instruction: str
    samples: int
    temperature: float
    top_p: float
    max_new_tokens: int
    seed: int
    top_k: int | None = None

    @property
    def label(self) -> str:
        source = self.run.label if self.run else f"{self.model.files.id}, seed {self.seed}"
        return f"{source}, on {self.problems.name}"

    @property
    def upstream(self) -> Spec | None:
        return self.run

    @cached_property
    def inputs(self) -> dict[str, str]:
        """Samples depend on what a task asks and not on its code, so a new `grade` samples nothing."""
        truncation = (float(self.top_p), self.top_k) if self.temperature else ()
        return {
            **self.model.inputs,
            "run": self.run.key if self.run else "",
            "prompts": _prompts_fingerprint(self.problems, self.instruction),
            "questions": _texts_fingerprint(self.problems.questions),
            "sampling": repr((self.samples, float(self.temperature), *truncation, self.max_new_tokens)),
            "seed": str(self.seed),
            **versions.of("sampling"),
        }


def _prompts_fingerprint(problems: ProblemSet, instruction: str) -> str:
    if problems.is_bare_maths:  # The questions are then the prompts, and are hashed once for all seeds.
        return fingerprint(instruction)
    return fingerprint(json.dumps([problems.prompts(instruction), stop_strings(problems.task)]))


@cache
def _texts_fingerprint(texts: tuple[str, ...]) -> str:
    return fingerprint(texts)


def draw(runtime: "Runtime", spec: SampleSpec, grader: ProblemGrader | None = None) -> pa.Table:
    """A row for each sample, question by question. The `grader` that will grade them may begin at once.

    The draws follow from the seed and the question alone. Two arms at one seed thus meet the same chance,
    which takes sampling noise out of their difference.
    """
    questions, stop = spec.problems.questions, stop_strings(spec.problems.task)
    encoded = runtime.chat.encode_prompts(spec.problems.prompts(spec.instruction))
    prompts = [
        Prompt(
            ids, sample_keys(spec.seed, "evaluation", question, n=spec.samples), greedy=spec.temperature == 0
        )
        for question, ids in zip(questions, encoded, strict=True)
    ]
    groups = runtime.sample(
        prompts,
        temperature=spec.temperature or 1.0,
        top_p=spec.top_p,
        top_k=spec.top_k,
        stop=stop,
        max_new_tokens=spec.max_new_tokens,
        when_idle=runtime.grade_early(grader, range(len(questions))) if grader else None,
    )
    completions = [completion for group in groups for completion in group]
    distinct = list(dict.fromkeys(completion.ids for completion in completions))
    texts = dict(zip(distinct, runtime.chat.decode(distinct, stop), strict=True))
    return pa.table(
        {
            "question": [index for index, group in enumerate(groups) for _ in group],
            "completion": [texts[completion.ids] for completion in completions],
            "length": [len(completion.ids) for completion in completions],
            "truncated": [completion.truncated for completion in completions],
        }
    )
