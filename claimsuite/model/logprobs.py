"""Log-probs of chosen tokens, a chunk at a time: the logits of a whole batch never exist at once."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from claimsuite.model.kernels.ops import ops_for
from claimsuite.model.kernels.products import logits, matmul, matmul32, tensor_float32
from claimsuite.model.memory import CHUNK_LOGITS

_AUTOGRAD_COPIES = 4


def chunks(tokens: int, vocabulary: int, device: torch.device, copies: int = 1) -> Iterator[slice]:
    """Cut the tokens so that `copies` arrays of a chunk's logits take the room that is set aside for one."""
    size = max(1, CHUNK_LOGITS[device.type] // (vocabulary * copies))
    return (slice(start, start + size) for start in range(0, tokens, size))


def token_logprobs(states_NH: Tensor, head_VH: Tensor, targets_N: Tensor, temperature: float) -> Tensor:
    """log softmax(states @ head.T / temperature) at the targets, computed in the states' precision."""
    return _TokenLogprobs.apply(states_NH, head_VH, targets_N, temperature, False)[0]


def logprobs_and_entropy(
    states_NH: Tensor, head_VH: Tensor, targets_N: Tensor, temperature: float
) -> tuple[Tensor, Tensor]:
    """Give each position's entropy too. It shares the matrix products, which are most of the cost."""
    return _TokenLogprobs.apply(states_NH, head_VH, targets_N, temperature, True)


def in_chunks(function: Callable[..., Tensor], vocabulary: int, *inputs_N: Tensor) -> Tensor:
    """Apply a function that makes logits to a few positions at a time. The backward pass runs it again."""
    parts = chunks(len(inputs_N[0]), vocabulary, inputs_N[0].device, _AUTOGRAD_COPIES)
    return torch.cat(
        [checkpoint(function, *(each[part] for each in inputs_N), use_reentrant=False) for part in parts]
    )


class _TokenLogprobs(torch.autograd.Function):
    """Keeps each token's log-normaliser, and recomputes the logits in the backward pass."""

    @staticmethod
    def forward(
        ctx: Any, states_NH: Tensor, head_VH: Tensor, targets_N: Tensor, temperature: float, entropy: bool
    ) -> tuple[Tensor, Tensor]:
        ctx.parts = list(chunks(len(targets_N), len(head_VH), head_VH.device, 1 + entropy))
        head_VH, ctx.kept = head_VH.to(states_NH.dtype), []
        chosen_N, normaliser_N, entropy_N = (
            torch.zeros_like(targets_N, dtype=torch.float32) for _ in range(3)
        )
        for part in ctx.parts:
            logits_CV = logits(states_NH[part], head_VH)
            chosen_N[part] = logits_CV.gather(1, targets_N[part, None])[:, 0] / temperature
            normaliser_N[part] = ops_for(head_VH.device).normaliser(logits_CV, temperature)
            if entropy:
                probabilities_CV = (logits_CV / temperature).sub_(normaliser_N[part, None]).exp_()
                # The probabilities sum to 1 only to rounding, which a large normaliser would magnify.
                entropy_N[part] = normaliser_N[part] * probabilities_CV.sum(1)
                entropy_N[part] -= probabilities_CV.mul_(logits_CV).sum(1) / temperature
                del probabilities_CV
            # A CPU is short of arithmetic and not of memory, so it keeps the first chunk.
            if head_VH.is_cpu and part.start == 0 and any(ctx.needs_input_grad):
                ctx.kept.append(logits_CV)
            del logits_CV  # or two chunks would be held at once
        ctx.save_for_backward(states_NH, head_VH, targets_N, normaliser_N, entropy_N)
        ctx.temperature, ctx.entropy = temperature, entropy
        return chosen_N - normaliser_N, entropy_N

    @staticmethod
    def backward(ctx: Any, grad_N: Tensor, grad_entropy_N: Tensor) -> tuple[Tensor | None, ...]:
        states_NH, head_VH, targets_N, normaliser_N, entropy_N = ctx.saved_tensors
        grad_states_NH = torch.empty_like(states_NH)
        grad_head_VH: Tensor | None = None
        for part in ctx.parts:
            with tensor_float32(False):  # They must agree with the normaliser.
                logits_CV = ctx.kept.pop() if ctx.kept else logits(states_NH[part], head_VH)
            given = logits_CV, normaliser_N[part], targets_N[part], grad_N[part], ctx.temperature
            if ctx.entropy:
                grad_CV = _gradient_with_entropy(*given, entropy_N[part], grad_entropy_N[part]).to(
                    head_VH.dtype
                )
            else:
                grad_CV = ops_for(head_VH.device).logit_gradient(*given, head_VH.dtype)
            del logits_CV, given
            grad_states_NH[part] = matmul(grad_CV, head_VH, weight=head_VH)
            if ctx.needs_input_grad[1]:
                share_VH = matmul32(grad_CV.T, states_NH[part], weight=head_VH)
                grad_head_VH = share_VH if grad_head_VH is None else grad_head_VH.add_(share_VH)
                del share_VH
            del grad_CV
        return grad_states_NH, grad_head_VH, None, None, None


def _gradient_with_entropy(
    logits_CV: Tensor,
    normaliser_C: Tensor,
    targets_C: Tensor,
    grad_C: Tensor,
    temperature: float,
    entropy_C: Tensor,
    grad_entropy_C: Tensor,
) -> Tensor:
    """A log-prob's gradient is one-hot - p, and the entropy's is -p (log p + H). Overwrites the logits."""
    logprobs_CV = logits_CV.div_(temperature).sub_(normaliser_C[:, None])
    probabilities_CV = logprobs_CV.exp()
    weight_CV = logprobs_CV.add_(entropy_C[:, None]).mul_(grad_entropy_C[:, None]).add_(grad_C[:, None])
    grad_CV = weight_CV.mul_(probabilities_CV).neg_().scatter_add_(1, targets_C[:, None], grad_C[:, None])
    return grad_CV.div_(temperature)
