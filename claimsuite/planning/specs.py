"""The three cached stages. Each spec holds everything that decides its result, and hashes it into a key."""

import json
from functools import cache, cached_property
from typing import ClassVar

from attrs import asdict, frozen

import graders
from algorithms import Method
from claimsuite.cache import fingerprint
from claimsuite.data import ProblemSet
from claimsuite.declare.rewards import FunctionReward, Grader, Reward
from claimsuite.declare.scale import Training
from claimsuite.planning import numerics
from claimsuite.planning.weights import Weights
from claimsuite.tasks.task import stop_strings

# The problems that these select are hashed by content, and the reward with its code.
_HASHED_APART = {"data", "questions", "clean", "validation", "reward"}


@frozen
class Engine:
    """A model, and how it is run."""

    weights: Weights
    thinking: bool | None
    precision: str
    lora_rank: int | None
    checkpointing: bool
    device: str
    """"cpu" or "cuda"."""
    sampler: str
    gpus: int = 1

    @property
    def inputs(self) -> dict[str, str]:
        settings = asdict(self, recurse=False, filter=lambda field, _: field.name != "weights")
        if self.lora_rank is not None and self.precision == "bfloat16":
            settings["LoRA's rounding"] = "unbiased"  # Entries without this lost much of what LoRA learnt.
        if (self.device, self.precision) == ("cpu", "bfloat16"):
            settings["the weights' rounding"] = "unbiased"  # Entries without this lost small updates.
        if self.weights.has_unusual_template:
            settings["chat template"] = "with a fixed date, stopped at the turn's end"
        return {"model": self.weights.fingerprint, **{name: repr(value) for name, value in settings.items()}}


@frozen(slots=False, eq=False)
class _Spec:
    kind: ClassVar[str]

    @cached_property
    def inputs(self) -> dict[str, str]:
        """Each input by name, so that a plan can say why something is not cached."""
        raise NotImplementedError

    @cached_property
    def key(self) -> str:
        return fingerprint(self.inputs)


@frozen(slots=False, eq=False)
class RunSpec(_Spec):
    kind: ClassVar[str] = "run"

    engine: Engine
    method: Method
    training: Training
    """With a single rate for `lr`."""
    problems: ProblemSet
    curve_problems: ProblemSet
    instruction: str
    embedder: str
    seed: int

    @property
    def label(self) -> str:
        return f"{type(self.method).__name__} on {self.engine.weights.id}, seed {self.seed}"

    @cached_property
    def inputs(self) -> dict[str, str]:
        settings = asdict(
            self.training, recurse=False, filter=lambda field, _: field.name not in _HASHED_APART
        )
        return {
            **self.engine.inputs,
            **{name: repr(value) for name, value in settings.items()},
            "method": fingerprint(self.method, numerics.SAME_RESULTS),
            "reward": fingerprint(self.training.reward),
            "tolerance": repr(self.problems.tolerance),
            "training data": self.problems.fingerprint,
            "validation data": self.curve_problems.fingerprint,
            "instruction": fingerprint(self.instruction),
            "embedder": self.embedder,
            "seed": str(self.seed),
            "claimsuite's code": numerics.TRAINING.fingerprint,
            **_task_inputs(self.problems),
            **({"ungraded answers": "paid"} if _pays_ungraded(self.training.reward, self.problems) else {}),
        }


@frozen(slots=False, eq=False)
class SampleSpec(_Spec):
    kind: ClassVar[str] = "samples"

    engine: Engine
    run: RunSpec | None
    """None samples the engine's own weights."""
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
        model = self.run.label if self.run else f"{self.engine.weights.id}, seed {self.seed}"
        return f"{model}, on {self.problems.name}"

    @cached_property
    def inputs(self) -> dict[str, str]:
        optional = {"top_k": str(self.top_k)} if self.top_k else {}
        if not self.problems.is_bare_maths:
            optional["prompts"] = _prompts_fingerprint(self.problems, self.instruction)
        return {
            **self.engine.inputs,
            **optional,
            "run": self.run.key if self.run else "",
            "questions": _texts_fingerprint(self.problems.questions),
            "instruction": fingerprint(self.instruction),
            "sampling": repr((self.samples, float(self.temperature), float(self.top_p), self.max_new_tokens)),
            "seed": str(self.seed),
            "claimsuite's code": numerics.SAMPLING.fingerprint,
        }


@frozen(slots=False, eq=False)
class GradeSpec(_Spec):
    kind: ClassVar[str] = "grades"

    samples: SampleSpec
    grader: Grader
    votes: bool = False
    """Whether to sort the answers into classes of equivalent ones, which can cost more than grading."""

    @property
    def label(self) -> str:
        return self.samples.label

    @cached_property
    def inputs(self) -> dict[str, str]:
        problems = self.samples.problems
        return {
            "samples": self.samples.key,
            "golds": _texts_fingerprint(problems.golds),
            "tolerance": repr(problems.tolerance),
            "grader": fingerprint(self.grader),
            "votes": repr(self.votes),
            "claimsuite's code": numerics.GRADING.fingerprint,
            **_task_inputs(problems),
        }


def _task_inputs(problems: ProblemSet) -> dict[str, str]:
    """Bare maths adds nothing to a key, so that what was stored before there were tasks is still found."""
    return (
        {} if problems.is_bare_maths else {"task": fingerprint(problems.task), "rows": problems.fingerprint}
    )


def _prompts_fingerprint(problems: ProblemSet, instruction: str) -> str:
    """Samples depend on what a task asks and not on its code, so a new `grade` samples nothing."""
    return fingerprint(json.dumps([problems.prompts(instruction), stop_strings(problems.task)]))


def _pays_ungraded(reward: Reward, problems: ProblemSet) -> bool:
    """Runs stored without this input never showed a reward function the golds that maths could not read."""
    return isinstance(reward, FunctionReward) and _has_unreadable_gold(problems.golds)


@cache
def _has_unreadable_gold(golds: tuple[str, ...]) -> bool:
    return any(graders.strict_boxed("", gold).failed for gold in golds)


@cache
def _texts_fingerprint(texts: tuple[str, ...]) -> str:
    return fingerprint(texts)
