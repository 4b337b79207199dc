"""The CPU kernels as differentiable torch functions. They compute in float32, whatever they are given."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from claimsuite.model.kernels import numba_kernels as kernels
from claimsuite.model.kernels.shape import Shape


def add_norm(x_NH: Tensor, delta_NH: Tensor, weight_H: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    return _AddNorm.apply(x_NH, delta_NH, weight_H, eps)


def swiglu(gate_up_NF: Tensor) -> Tensor:
    return _SwiGLU.apply(gate_up_NF)


def normaliser(logits_CV: Tensor, temperature: float) -> Tensor:
    out_C = torch.empty(len(logits_CV))
    kernels.normaliser(_array(logits_CV), float(temperature), out_C.numpy())
    return out_C


def logit_gradient(
    logits_CV: Tensor,
    normaliser_C: Tensor,
    targets_C: Tensor,
    grad_C: Tensor,
    temperature: float,
    dtype: torch.dtype,
) -> Tensor:
    given = _array(normaliser_C), targets_C.numpy(), _array(grad_C), float(temperature)
    kernels.logit_gradient(*given, logits_CV.numpy())
    return logits_CV.to(dtype)


def draw(
    logits_RV: Tensor, temperature: float, floors_R: np.ndarray, rows_S: np.ndarray, uniforms_S: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Give each sample a token whose logit reaches its row's floor, its log-prob and the row's entropy."""
    drawn = tuple(np.empty(len(rows_S), kind) for kind in (np.int64, np.float32, np.float32))
    kernels.draw(_array(logits_RV), float(temperature), floors_R, rows_S, uniforms_S, *drawn)
    return drawn


class TreeAttention:
    """Norm, rotation and attention over a tree, given each node's parent (-1 for a root)."""

    def __init__(self, shape: Shape, parents: np.ndarray, cos_N1D: Tensor, sin_N1D: Tensor) -> None:
        self.shape, self.parents = shape, parents
        self.rotation = cos_N1D.numpy()[:, 0], sin_N1D.numpy()[:, 0], shape.eps

    def __call__(self, qkv_NF: Tensor, qk_norm: Tensor | None) -> Tensor:
        return _TreeAttention.apply(qkv_NF, qk_norm, self)

    def kernels(self, qk_norm: Tensor | None) -> tuple[kernels.AttentionKernels, np.ndarray]:
        """The kernels for this shape, and the weights they multiply queries and keys by."""
        H, G, D = self.shape.heads, self.shape.kv_heads, self.shape.head_dim
        weight = np.ones((H + G, D), np.float32) if qk_norm is None else _array(qk_norm)
        return kernels.attention_kernels(H, G, D, qk_norm is not None), weight


def _array(tensor: Tensor) -> np.ndarray:
    if tensor.dtype != torch.float32:
        tensor = tensor.float()
    return tensor.contiguous().numpy(force=tensor.requires_grad)


def _like(result: Tensor, given: Tensor) -> Tensor:
    return result if given.dtype == torch.float32 else result.to(given.dtype)


class _AddNorm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x_NH: Tensor, delta_NH: Tensor, weight_H: Tensor, eps: float
    ) -> tuple[Tensor, Tensor]:
        total_NH, normed_NH = torch.empty_like(x_NH), torch.empty_like(x_NH)
        kernels.add_norm(*map(_array, (x_NH, delta_NH, weight_H)), eps, total_NH.numpy(), normed_NH.numpy())
        ctx.save_for_backward(total_NH, weight_H)
        ctx.eps = eps
        return total_NH, _like(normed_NH, delta_NH)

    @staticmethod
    def backward(ctx: Any, d_total_NH: Tensor, d_normed_NH: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        total_NH, weight_H = ctx.saved_tensors
        d_x_NH, d_weight_H = torch.empty_like(total_NH), torch.zeros_like(weight_H)
        arrays = map(_array, (d_total_NH, d_normed_NH, d_x_NH, d_weight_H))
        kernels.add_norm_backward(_array(total_NH), _array(weight_H), ctx.eps, *arrays)
        return d_x_NH, d_x_NH, d_weight_H, None


class _SwiGLU(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gate_up_NF: Tensor) -> Tensor:
        ctx.save_for_backward(gate_up_NF)
        gate_up_N2I = _array(gate_up_NF).reshape(gate_up_NF.shape[0], 2, -1)
        out_NI = torch.empty(gate_up_N2I.shape[::2])
        kernels.swiglu(gate_up_N2I, out_NI.numpy())
        return _like(out_NI, gate_up_NF)

    @staticmethod
    def backward(ctx: Any, d_out_NI: Tensor) -> Tensor:
        gate_up_N2I = _array(ctx.saved_tensors[0]).reshape(len(d_out_NI), 2, -1)
        d_gate_up_N2I = torch.empty(gate_up_N2I.shape)
        kernels.swiglu_backward(gate_up_N2I, _array(d_out_NI), d_gate_up_N2I.numpy())
        return d_gate_up_N2I.flatten(1)


class _TreeAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, qkv_NF: Tensor, qk_norm: Tensor | None, attention: TreeAttention) -> Tensor:
        shape, nodes = attention.shape, len(attention.parents)
        compiled, weight = attention.kernels(qk_norm)
        q, kv = (torch.empty(nodes, heads, shape.head_dim) for heads in (shape.heads, 2 * shape.kv_heads))
        qkv = _array(qkv_NF).reshape(nodes, -1, shape.head_dim)
        compiled.rotate(qkv, weight, *attention.rotation, q.numpy(), kv.numpy())
        out_NF = torch.empty(nodes, shape.heads * shape.head_dim)
        compiled.attend(q.numpy().ravel(), kv.numpy().ravel(), attention.parents, out_NF.numpy().ravel())
        ctx.save_for_backward(qkv_NF, qk_norm, q, kv, out_NF)
        ctx.attention = attention
        return _like(out_NF, qkv_NF)

    @staticmethod
    def backward(ctx: Any, d_out_NF: Tensor) -> tuple[Tensor, Tensor | None, None]:
        qkv_NF, qk_norm, *saved = ctx.saved_tensors
        attention = ctx.attention
        compiled, weight = attention.kernels(qk_norm)
        q, kv, out, d_out = (_array(tensor).ravel() for tensor in (*saved, d_out_NF))
        d_qkv_NF, d_weight = torch.zeros(qkv_NF.shape), torch.zeros(weight.shape)
        compiled.attend_backward(q, kv, attention.parents, out, d_out, d_qkv_NF.numpy().ravel())
        qkv, d_qkv = (_array(x).reshape(len(x), -1, attention.shape.head_dim) for x in (qkv_NF, d_qkv_NF))
        compiled.rotate_backward(qkv, weight, *attention.rotation, d_qkv, d_weight.numpy())
        return d_qkv_NF, None if qk_norm is None else d_weight, None
