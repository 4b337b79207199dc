"""Log-probs of chosen tokens, a chunk at a time: the logits of a whole batch never exist at once."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from claimsuite.model.kernels.ops import ops_for
from claimsuite.model.kernels.products import logits, matmul, matmul32

CHUNK_LOGITS = {"cpu": 2**24, "cuda": 2**28}


def chunks(tokens: int, vocabulary: int, device: torch.device) -> Iterator[slice]:
    size = max(1, CHUNK_LOGITS[device.type] // vocabulary)
    return (slice(start, start + size) for start in range(0, tokens, size))


def working_bytes(head_VH: Tensor, dtype: torch.dtype) -> int:
    """What the backward pass holds for a moment on a GPU: a chunk, its gradient and the head's."""
    return CHUNK_LOGITS["cuda"] * (4 + dtype.itemsize) + 4 * head_VH.numel() * head_VH.requires_grad


def token_logprobs(states_NH: Tensor, head_VH: Tensor, targets_N: Tensor, temperature: float) -> Tensor:
    """log softmax(states @ head.T / temperature) at the targets, computed in the states' precision."""
    return _TokenLogprobs.apply(states_NH, head_VH, targets_N, temperature)


class _TokenLogprobs(torch.autograd.Function):
    """Keeps each token's log-normaliser, and recomputes the logits in the backward pass."""

    @staticmethod
    def forward(
        ctx: Any, states_NH: Tensor, head_VH: Tensor, targets_N: Tensor, temperature: float
    ) -> Tensor:
        head_VH, ctx.kept = head_VH.to(states_NH.dtype), []
        chosen_N, normaliser_N = (torch.empty_like(targets_N, dtype=torch.float32) for _ in range(2))
        for part in chunks(len(targets_N), len(head_VH), head_VH.device):
            logits_CV = logits(states_NH[part], head_VH)
            chosen_N[part] = logits_CV.gather(1, targets_N[part, None])[:, 0] / temperature
            normaliser_N[part] = ops_for(head_VH.device).normaliser(logits_CV, temperature)
            # A CPU is short of arithmetic and not of memory, so it keeps the first chunk.
            if head_VH.is_cpu and part.start == 0 and any(ctx.needs_input_grad):
                ctx.kept.append(logits_CV)
            del logits_CV  # or two chunks would be held at once
        ctx.save_for_backward(states_NH, head_VH, targets_N, normaliser_N)
        ctx.temperature = temperature
        return chosen_N - normaliser_N

    @staticmethod
    def backward(ctx: Any, grad_N: Tensor) -> tuple[Tensor, Tensor | None, None, None]:
        states_NH, head_VH, targets_N, normaliser_N = ctx.saved_tensors
        grad_states_NH = torch.empty_like(states_NH)
        grad_head_VH: Tensor | None = None
        for part in chunks(len(targets_N), len(head_VH), head_VH.device):
            logits_CV = ctx.kept.pop() if ctx.kept else logits(states_NH[part], head_VH)
            grad_CV = ops_for(head_VH.device).logit_gradient(
                logits_CV, normaliser_N[part], targets_N[part], grad_N[part], ctx.temperature, head_VH.dtype
            )
            del logits_CV
            grad_states_NH[part] = matmul(grad_CV, head_VH, weight=head_VH)
            if ctx.needs_input_grad[1]:
                share_VH = matmul32(grad_CV.T, states_NH[part], weight=head_VH)
                grad_head_VH = share_VH if grad_head_VH is None else grad_head_VH.add_(share_VH)
                del share_VH
            del grad_CV
        return grad_states_NH, grad_head_VH, None, None
