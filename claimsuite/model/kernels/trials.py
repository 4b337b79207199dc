"""Each kernel beside plain torch, on a few made-up tokens of one model's sizes.

A trial returns what the kernel gave and what it should have. The inputs come from a generator of its own,
so no run's chance is touched. Plain torch computes in float32, from the same rounded inputs.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from attrs import frozen
from torch import Tensor

from claimsuite.model.kernels import ops, rounding
from claimsuite.model.kernels.attention import BlockAttention, tree_attention
from claimsuite.model.kernels.shape import Shape
from claimsuite.model.tree import PrefixTree

Pairs = list[tuple[Tensor, Tensor]]

TOKENS = 3
TEMPERATURE = 0.7
BRANCHES = [(1, 2, 3, 4), (1, 2, 3, 5, 6), (1, 7), (8, 9)]
PROMPT_LENGTH, OWN_LENGTH = 50, 30
"""Together they are more than the keys of one turn of the decoder's loop."""


@frozen
class Trials:
    device: torch.device
    dtype: torch.dtype
    vocabulary: int
    shape: Shape | None
    """A model on the general path has none, and uses only the kernels that follow its output layer."""
    normed: bool = False
    """Whether queries and keys are normed."""

    def of(self, backend: str) -> dict[str, Callable[[], Pairs]]:
        """Return the trials of the kernels that this backend would use, by name."""
        trials = {"normaliser": self._normaliser, "logit gradient": self._logit_gradient}
        trials |= {"draw": self._draw_on_cpu} if backend == "numba" else {}
        trials |= {"rounding": self._rounding} if self.dtype != torch.float32 else {}
        if (shape := self.shape) is None:
            return trials
        layer = {"norm": self._norm, "SwiGLU": self._swiglu, "attention": self._attention}
        if backend == "triton":
            layer["decoding"], trials["draw"] = self._decoding, self._draw_on_gpu
        return trials | {name: partial(trial, shape) for name, trial in layer.items()}

    def _norm(self, shape: Shape) -> Pairs:
        x_NH, delta_NH, weight_H = self._normal(
            (TOKENS, shape.hidden), (TOKENS, shape.hidden), (shape.hidden,)
        )
        both = [partial(each, eps=shape.eps) for each in (ops.ops_for(self.device).add_norm, ops.add_norm)]
        return self._with_gradients(*both, inputs=[x_NH, delta_NH.to(self.dtype), weight_H])

    def _swiglu(self, shape: Shape) -> Pairs:
        (gate_up_NF,) = self._normal((TOKENS, 2 * shape.intermediate))
        return self._with_gradients(
            ops.ops_for(self.device).swiglu, ops.swiglu, inputs=[gate_up_NF.to(self.dtype)]
        )

    def _attention(self, shape: Shape) -> Pairs:
        tree = PrefixTree.of(BRANCHES)
        qkv_NF, qk_norm, *rotation = self._heads(shape, len(tree.tokens_N))
        return self._with_gradients(
            tree_attention(shape, self.dtype, tree, *rotation),
            BlockAttention(shape, tree, *rotation),
            inputs=[qkv_NF, qk_norm],
        )

    def _decoding(self, shape: Shape) -> Pairs:
        """Two rows share a prompt, in the second layer of a cache. One has no tokens of its own yet."""
        from claimsuite.model.kernels import triton_decoding

        qkv_RF, qk_norm, *rotation = self._heads(shape, 2)
        places, starts = PROMPT_LENGTH + OWN_LENGTH + 3, [PROMPT_LENGTH + 1, PROMPT_LENGTH + 2]
        state_5R = self._tensor([[0, 0], [1, 1], [PROMPT_LENGTH] * 2, starts, [0, OWN_LENGTH]])
        before = self._normal((2, 2, shape.kv_heads, places, shape.head_dim))[0].to(self.dtype)
        after = before.to(torch.float32, copy=True)
        heads = ops.split_heads(qkv_RF.float(), qk_norm, rotation[0], rotation[1], shape)
        expected_RF, pairs = ops.attend_in_cache(after[1], state_5R, *heads), []
        for splits in (1, 2):  # as in a large batch and in a small one
            cache = before.clone()
            address = self._tensor([cache.data_ptr(), places])
            given = qkv_RF, qk_norm, rotation[0], rotation[1], state_5R, address
            pairs += [(triton_decoding.attend(shape, 1, *given, splits=splits), expected_RF), (cache, after)]
        return pairs

    def _normaliser(self) -> Pairs:
        given = self._logits(), TEMPERATURE
        return [(ops.ops_for(self.device).normaliser(*given), ops.normaliser(*given))]

    def _logit_gradient(self) -> Pairs:
        logits_CV = self._logits()
        targets_C, grad_C = self._tensor([0, 1, self.vocabulary - 1]), self._normal((TOKENS,))[0]
        given = ops.normaliser(logits_CV, TEMPERATURE), targets_C, grad_C, TEMPERATURE
        fused_CV = ops.ops_for(self.device).logit_gradient(logits_CV.clone(), *given, self.dtype)
        return [(fused_CV, ops.logit_gradient(logits_CV, *given, torch.float32))]

    def _draw_on_gpu(self) -> Pairs:
        from claimsuite.model.kernels import triton_decoding

        logits_RV, uniforms_R, expected = self._draws()
        next_R, drawn_3R = torch.zeros_like(expected[0]), logits_RV.new_zeros(3, TOKENS)
        triton_decoding.draw(logits_RV, uniforms_R, TEMPERATURE, next_R, drawn_3R)
        return [(next_R, expected[0]), *zip(drawn_3R, expected, strict=True)]

    def _draw_on_cpu(self) -> Pairs:
        from claimsuite.model.kernels import numba_ops

        logits_RV, uniforms_R, expected = self._draws()
        floors_R = np.full(TOKENS, -np.inf, np.float32)
        given = logits_RV, TEMPERATURE, floors_R, np.arange(TOKENS), uniforms_R.numpy()
        return list(zip(map(torch.from_numpy, numba_ops.draw(*given)), expected, strict=True))

    def _rounding(self) -> Pairs:
        (weights,) = self._normal((TOKENS, 1000))
        rounded = rounding.dithered(weights, self.dtype), rounding.dithered_in_torch(weights, self.dtype)
        return [(rounded[0].view(torch.int16), rounded[1].view(torch.int16))]

    def _draws(self) -> tuple[Tensor, Tensor, list[Tensor]]:
        """Give logits, uniforms, and the tokens, log-probs and entropies that should be drawn from them.

        The first row is greedy. The others aim at the middle of a likely token, out of rounding's reach.
        """
        logits_RV = self._logits()
        logprobs_RV = (logits_RV / TEMPERATURE).log_softmax(1)
        probs_RV, likeliest_R2 = logprobs_RV.exp(), logits_RV.topk(2).indices
        tokens_R1 = torch.cat([likeliest_R2[:1, :1], likeliest_R2[1:, 1:]])
        uniforms_R = (probs_RV.double().cumsum(1) - probs_RV / 2).gather(1, tokens_R1)[:, 0]
        uniforms_R[0] = ops.GREEDY
        entropy_R = -(probs_RV * logprobs_RV).sum(1)
        return logits_RV, uniforms_R, [tokens_R1[:, 0], logprobs_RV.gather(1, tokens_R1)[:, 0], entropy_R]

    def _logits(self) -> Tensor:
        return 2 * self._normal((TOKENS, self.vocabulary))[0]

    def _heads(self, shape: Shape, tokens: int) -> tuple[Tensor, Tensor | None, Tensor, Tensor]:
        """Make up a layer's qkv_NF, its norm of queries and keys, and a rotation for each token."""
        H, G, D = shape.heads, shape.kv_heads, shape.head_dim
        qkv_NF, qk_norm, angles = self._normal((tokens, (H + 2 * G) * D), (H + G, D), (tokens, 1, D // 2))
        cos, sin = angles.cos(), angles.sin()
        rotation = torch.cat([cos, cos], -1), torch.cat([-sin, sin], -1)
        return qkv_NF.to(self.dtype), 1 + qk_norm / 4 if self.normed else None, *rotation

    def _with_gradients(self, *both: Callable[..., Any], inputs: Sequence[Tensor | None]) -> Pairs:
        """Pair the outputs of a kernel and of plain torch, and the gradients of their inputs."""
        results = []
        for function, cast in zip(both, (torch.Tensor.clone, torch.Tensor.float), strict=True):
            given = [None if each is None else cast(each).detach().requires_grad_() for each in inputs]
            with torch.enable_grad():
                returned = function(*given)
            outputs = list(returned) if isinstance(returned, tuple) else [returned]
            # Another seed, since a norm passes back none of a gradient that is parallel to its input.
            upstream = self._normal(*(each.shape for each in outputs), seed=1)
            leaves = [each for each in given if each is not None]
            results.append([*outputs, *torch.autograd.grad(outputs, leaves, upstream)])
        return list(zip(*results, strict=True))

    def _normal(self, *sizes: Sequence[int], seed: int = 0) -> list[Tensor]:
        generator = np.random.default_rng(seed)
        return [self._tensor(generator.standard_normal(tuple(size), np.float32)) for size in sizes]

    def _tensor(self, values: object) -> Tensor:
        return torch.as_tensor(values, device=self.device)
