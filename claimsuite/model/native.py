"""The Qwen2, Qwen3 and Llama transformer over N packed tokens.

Training and decoding differ only in `attend`, which decides what a token sees. The residual stream is float32
in every precision.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from claimsuite.model.kernels.attention import tree_attention
from claimsuite.model.kernels.ops import ops_for
from claimsuite.model.tree import PrefixTree
from claimsuite.model.weights import Layer, Weights

# (the layer's index, the layer, qkv_NF) -> the heads' outputs, (N, heads * head_dim)
Attend = Callable[[int, Layer, Tensor], Tensor]


def rotation(weights: Weights, positions_N: Tensor) -> tuple[Tensor, Tensor]:
    """Cosines and sines, (N, 1, D). The sines carry the sign of the half they multiply."""
    angles = positions_N[:, None, None] * weights.frequencies
    cos, sin = angles.cos() * weights.rotary_scale, angles.sin() * weights.rotary_scale
    return torch.cat([cos, cos], -1), torch.cat([-sin, sin], -1)


def transformer(
    weights: Weights,
    tokens_N: Tensor,
    attend: Attend,
    *,
    keep: Tensor | None = None,
    checkpointing: bool = False,
) -> Tensor:
    """The final normed states of the tokens listed in `keep`, or of all of them."""
    shape, ops = weights.shape, ops_for(tokens_N.device)

    def block(index: int, x_NH: Tensor, delta_NH: Tensor) -> tuple[Tensor, Tensor]:
        layer = weights.layer(index)
        x_NH, normed_NH = ops.add_norm(x_NH, delta_NH, layer.attention_norm, shape.eps)
        mixed = attend(index, layer, layer.qkv(normed_NH))
        if keep is not None and index == shape.layers - 1:  # nothing reads the other tokens from here on
            x_NH, mixed = x_NH.index_select(0, keep), mixed.index_select(0, keep)
        x_NH, normed_NH = ops.add_norm(x_NH, layer.out(mixed), layer.mlp_norm, shape.eps)
        return x_NH, layer.down(ops.swiglu(layer.gate_up(normed_NH)))

    delta_NH = functional.embedding(tokens_N, weights.embedding).to(weights.dtype)
    x_NH = torch.zeros_like(delta_NH, dtype=torch.float32)
    for index in range(shape.layers):
        if checkpointing and torch.is_grad_enabled():
            x_NH, delta_NH = checkpoint(block, index, x_NH, delta_NH, use_reentrant=False)
        else:
            x_NH, delta_NH = block(index, x_NH, delta_NH)
    return ops.add_norm(x_NH, delta_NH, weights.final_norm, shape.eps)[1]


def tree_states(
    weights: Weights,
    tree: PrefixTree,
    keep: np.ndarray,
    *,
    checkpointing: bool = False,
    observe: Callable[[int, Layer, Tensor], None] | None = None,
) -> Tensor:
    """The final states of the nodes in `keep`. `observe` is shown what each layer's attention is given."""
    device = weights.embedding.device
    tokens_N, depths_N, kept = (
        torch.as_tensor(x, device=device) for x in (tree.tokens_N, tree.depths_N, keep)
    )
    attention = tree_attention(weights.shape, weights.dtype, tree, *rotation(weights, depths_N))

    def attend(index: int, layer: Layer, qkv_NF: Tensor) -> Tensor:
        if observe is not None:
            observe(index, layer, qkv_NF)
        return attention(qkv_NF, layer.qk_norm)

    return transformer(weights, tokens_N, attend, keep=kept, checkpointing=checkpointing)
