"""The three cached stages. Each spec holds everything that decides its result, and hashes it into a key."""

import json
from functools import cache, cached_property
from typing import ClassVar

from attrs import asdict, frozen

from algorithms import XRPO, Method
from algorithms.wrapper import Wrapper
from claimsuite.cache import Cache, Checkpoints, Entry, fingerprint
from claimsuite.cache.fingerprints import Trace, by_value, trace
from claimsuite.data import ProblemSet
from claimsuite.declare.rewards import Grader
from claimsuite.declare.scale import Training
from claimsuite.planning import format1, versions
from claimsuite.planning.weights import Weights, embedder_fingerprint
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
        return {"model": self.weights.fingerprint, **{name: repr(value) for name, value in settings.items()}}


@frozen(slots=False, eq=False)
class Spec:
    kind: ClassVar[str]

    @cached_property
    def inputs(self) -> dict[str, str]:
        """Each input by name, so that a plan can say why something is not cached."""
        raise NotImplementedError

    @cached_property
    def key(self) -> str:
        return fingerprint(self.inputs)

    @cached_property
    def format1_key(self) -> str | None:
        return format1.key(self)

    @property
    def upstream(self) -> "Spec | None":
        """Give the stage whose result this one starts from."""
        return None

    @cached_property
    def traces(self) -> dict[str, Trace]:
        """Give the inputs that hold code which this stage calls."""
        return {}

    @property
    def is_foreign(self) -> bool:
        return any(each.foreign for each in self.traces.values())

    @property
    def records_reads(self) -> bool:
        return self.is_foreign or bool(self.upstream and self.upstream.records_reads)

    def stored(self, cache: Cache) -> Entry | None:
        if self.records_reads:
            return cache.find(self.kind, self.key)
        entry = cache.get(self.kind, self.key)
        return cache.get(self.kind, self.format1_key) if entry is None and self.format1_key else entry


@frozen(slots=False, eq=False)
class RunSpec(Spec):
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
    def traces(self) -> dict[str, Trace]:
        code = {"method": self.method, "reward": self.training.reward, "task": self.problems.task}
        return {name: trace(value) for name, value in code.items()}

    @property
    def embedders(self) -> list[str]:
        """Name those that the method may ask for."""
        seeds = isinstance(self.method, XRPO) and self.method.seeding
        own = self.method.embedder if isinstance(self.method, XRPO) else None
        return [*filter(None, [own]), *[self.embedder] * (self._may_use_anything or (seeds and not own))]

    @property
    def _may_use_anything(self) -> bool:
        return self.traces["method"].foreign or self.traces["method"].edited

    @cached_property
    def inputs(self) -> dict[str, str]:
        builds_prompts = self._may_use_anything or isinstance(self.method, Wrapper)
        left_out = _HASHED_APART | (set() if builds_prompts else {"max_prompt_tokens"})
        settings = asdict(self.training, recurse=False, filter=lambda field, _: field.name not in left_out)
        return {
            **self.engine.inputs,
            **{name: repr(by_value(value)) for name, value in settings.items()},
            **{name: each.digest for name, each in self.traces.items()},
            **({"embedder": " ".join(map(embedder_fingerprint, self.embedders))} if self.embedders else {}),
            "training data": self.problems.fingerprint,
            "validation data": self.curve_problems.fingerprint,
            "instruction": fingerprint(self.instruction),
            "seed": str(self.seed),
            **versions.of("training", "sampling", "grading"),
        }

    def checkpoints(self, cache: Cache) -> Checkpoints:
        earlier = cache.checkpoints(self.format1_key or self.key)
        return earlier if earlier.folder.exists() else cache.checkpoints(self.key)


@frozen(slots=False, eq=False)
class SampleSpec(Spec):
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

    @property
    def upstream(self) -> Spec | None:
        return self.run

    @cached_property
    def inputs(self) -> dict[str, str]:
        """Samples depend on what a task asks and not on its code, so a new `grade` samples nothing."""
        truncation = (float(self.top_p), self.top_k) if self.temperature else ()
        return {
            **self.engine.inputs,
            "run": self.run.key if self.run else "",
            "prompts": _prompts_fingerprint(self.problems, self.instruction),
            "questions": _texts_fingerprint(self.problems.questions),
            "sampling": repr((self.samples, float(self.temperature), *truncation, self.max_new_tokens)),
            "seed": str(self.seed),
            **versions.of("sampling"),
        }


@frozen(slots=False, eq=False)
class GradeSpec(Spec):
    kind: ClassVar[str] = "grades"

    samples: SampleSpec
    grader: Grader
    votes: bool = False
    """Whether to sort the answers into classes of equivalent ones, which can cost more than grading."""

    @property
    def label(self) -> str:
        return self.samples.label

    @property
    def upstream(self) -> Spec:
        return self.samples

    @property
    def problems(self) -> ProblemSet:
        return self.samples.problems

    @property
    def seed(self) -> int:
        return self.samples.seed

    @cached_property
    def traces(self) -> dict[str, Trace]:
        return {"grader": trace(self.grader), "task": trace(self.problems.task)}

    @cached_property
    def inputs(self) -> dict[str, str]:
        return {
            "samples": self.samples.key,
            "rows": self.problems.fingerprint,
            **{name: each.digest for name, each in self.traces.items()},
            "votes": repr(self.votes),
            **versions.of("grading"),
        }


def _prompts_fingerprint(problems: ProblemSet, instruction: str) -> str:
    if problems.is_bare_maths:  # The questions are then the prompts, and are hashed once for all seeds.
        return fingerprint(instruction)
    return fingerprint(json.dumps([problems.prompts(instruction), stop_strings(problems.task)]))


@cache
def _texts_fingerprint(texts: tuple[str, ...]) -> str:
    return fingerprint(texts)
