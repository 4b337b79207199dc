"""A loaded model with its tokenizer and sampler, kept warm between the jobs of a worker."""

import ctypes
import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, cast

import numpy as np
import torch
from safetensors.torch import load_file

from claimsuite.cache import Entry
from claimsuite.cache.entry import WEIGHTS
from claimsuite.data import ProblemSet
from claimsuite.errors import DataError, RunError
from claimsuite.model.chat import Chat
from claimsuite.model.policy import Policy
from claimsuite.model.sampling import Completion, IdleCallback, Prompt, Sampler, make_sampler
from claimsuite.model.spec import ModelSpec
from claimsuite.tasks.grading import ProblemGrader
from claimsuite.tasks.task import stop_strings

Tensors = dict[str, torch.Tensor]
_LIBC = ctypes.CDLL(None)


class DivergedError(RunError):
    """The weights, or what they compute, are no longer finite."""


class Runtime:
    def __init__(self, model: ModelSpec) -> None:
        folder = model.files.folder
        assert folder is not None
        self.model = model
        self.chat = Chat(folder, thinking=model.thinking)
        self.policy, self.sampler = _load(model, self.chat.stop_ids)
        self._sampler_holds: str | None = None
        self._run: str | None = None
        self._start: Tensors | None = None
        self._is_large = model.files.gigabytes > 0.05
        self._readable: set[tuple[str, str]] = set()

    def check_readable(self, problems: ProblemSet, instruction: str) -> None:
        """Refuse problems that the model would not see as they are written."""
        if (problems.fingerprint, instruction) in self._readable:
            return
        name, context, prompts = self.model.files.id, self.chat.context, problems.prompts(instruction)
        for posed, prompt, ids in zip(
            problems.posed, prompts, self.chat.encode_prompts(prompts), strict=True
        ):
            if context and len(ids) >= context:
                raise DataError(
                    f"{posed.place}: the prompt has {len(ids):,} tokens, but the context of {name} holds "
                    f"{context:,}, with the answer. Shorten or remove the row, or use another model."
                )
            if lost := self.chat.unreadable("\n".join(turn["content"] for turn in prompt.messages), ids):
                raise DataError(
                    f"{posed.place}: the prompt holds {lost!r:.100}, for which {name} has no token. "
                    "Write it another way, or use another model."
                )
        if prompts and (mangled := self.chat.mangled(prompts[0].message)):
            raise DataError(
                f"The tokenizer of {name} turns {mangled[0]!r:.100} into {mangled[1]!r:.100}, so the model "
                "would not read or write what it should. Try another version of transformers."
            )
        self._readable.add((problems.fingerprint, instruction))

    def reset(self, seed: int) -> None:
        """Go back to the base model."""
        self.policy.reset(seed)
        self._sampler_holds = self._run = self._start = None
        self.release_memory()

    def release_memory(self) -> None:
        """Give freed memory back. glibc keeps the gaps between tensors, which grow by gigabytes over runs."""
        if self.model.device == "cpu" and self._is_large and (trim := getattr(_LIBC, "malloc_trim", None)):
            trim(0)

    def take_up(self, run: Entry | None) -> None:
        """Hold a finished run's weights, or the base model's."""
        if run is None or run.key != self._run:
            self.reset(seed=0)
            if run is not None:
                self.policy.load_trainable(load_file(run.path / WEIGHTS))
                self._run = run.key

    def start_from(self, run: Entry) -> None:
        """Take up a finished run's weights, which then stand for the base model until the next `reset`."""
        self._start = load_file(run.path / WEIGHTS)
        self.policy.load_trainable(self._start)
        self.policy.anchor()

    def copy_weights(self) -> Tensors:
        return {
            name: weight.detach().to("cpu", copy=True) for name, weight in self.policy.trainable().items()
        }

    @contextmanager
    def holding(self, weights: Tensors) -> Iterator[None]:
        """Give the policy other weights for a while. No gradient may be under way."""
        own = self.copy_weights()
        self.policy.load_trainable(weights)
        self.weights_changed()
        try:
            yield
        finally:
            self.policy.load_trainable(own)
            self.weights_changed()

    def weights_changed(self) -> None:
        self.policy.weights_changed()
        if self._sampler_holds == "policy":
            self._sampler_holds = None

    def sample(
        self, prompts: Sequence[Prompt], *, stop: tuple[str, ...] = (), base: bool = False, **settings: Any
    ) -> list[list[Completion]]:
        """Sample the policy, or the `base` model. The other `settings` are fields of `sampling.Settings`."""
        if base and self._start is not None:  # A sampler knows only the base model's own files.
            with self.holding(self._start):
                return self.sample(prompts, stop=stop, **settings)
        wanted = "base" if base else "policy"
        if self._sampler_holds != wanted:
            self.sampler.sync(reference=base)
            self._sampler_holds = wanted
        groups = self.sampler.sample(prompts, stop=self.chat.stop_strings(stop), **settings)
        if any(np.isnan(group[0].logprobs).any() for group in groups):
            raise DivergedError("The model gives NaN log-probabilities.")
        return groups

    def grade_early(self, grader: ProblemGrader, problems: Sequence[int]) -> IdleCallback:
        """Let the sampler have answers graded while it draws the rest. `problems` has one for each prompt."""
        stop = stop_strings(grader.problems.task)

        def grade(prompt: int, completion: Completion) -> None:
            # The error comes again when the grade is asked for, by when the samples are safe.
            with suppress(Exception):
                grader(self.chat.decode([completion.ids], stop)[0], problems[prompt], completion.truncated)

        return grade


def _load(model: ModelSpec, stop_ids: tuple[int, ...]) -> tuple[Policy, Sampler]:
    if model.gpus > 1:
        from claimsuite.model.sharded.policy import ShardedPolicy, ShardedSampler

        sharded = ShardedPolicy(model, stop_ids)
        return cast(Policy, sharded), ShardedSampler(sharded.ranks, exact=model.precision == "float32")
    policy = Policy(
        str(model.files.folder),
        device=model.device,
        precision=model.precision,
        lora_rank=model.lora_rank,
        checkpointing=model.checkpointing,
    )
    return policy, make_sampler(model.sampler, policy, stop_ids)


_warm: dict[ModelSpec, Runtime] = {}


def runtime_for(model: ModelSpec) -> Runtime:
    """One model at a time, since two may not fit."""
    if model not in _warm:
        while _warm:
            _warm.popitem()[1].sampler.close()
            gc.collect()
        torch.cuda.empty_cache()
        _warm[model] = Runtime(model)
    return _warm[model]
