"""Completions from a policy. Importing this package does not import torch."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from claimsuite.errors import DeclarationError, unknown
from claimsuite.model.sampling.stops import StopStrings
from claimsuite.model.sampling.types import Completion, IdleCallback, Prompt, Sampler

if TYPE_CHECKING:
    from claimsuite.model.policy import Policy

__all__ = ["SAMPLERS", "Completion", "IdleCallback", "Prompt", "Sampler", "StopStrings", "make_sampler"]

SAMPLERS = ("native", "vllm")


def make_sampler(name: str, policy: "Policy", stop_ids: Iterable[int]) -> Sampler:
    if name == "native":
        from claimsuite.model.sampling.native import NativeSampler

        return NativeSampler(policy, stop_ids)
    if name == "vllm":
        from claimsuite.model.sampling.vllm import VllmSampler

        return VllmSampler(policy, stop_ids)
    raise DeclarationError(unknown("sampler", name, SAMPLERS))
