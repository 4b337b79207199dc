"""The steps between a layer's matrix products in plain torch, and the choice of fused kernels for them.

These definitions are the reference for the kernels, and run where there are none.
"""

from collections.abc import Callable
from functools import cache
from importlib.util import find_spec

import torch
from attrs import frozen
from torch import Tensor
from torch.nn import functional

from claimsuite.model.kernels.shape import Shape
from claimsuite.workers.cards import AMPERE

GREEDY = -1.0  # in place of a uniform: take the likeliest token
failures: dict[torch.device, str] = {}
"""The devices on which a kernel has failed its check in this process, and how."""


def add_norm(x_NH: Tensor, delta_NH: Tensor, weight_H: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    """Add to the residual stream. Returns the stream and its RMS norm, the latter in `delta`'s precision."""
    x_NH = x_NH + delta_NH
    return x_NH, functional.rms_norm(x_NH, weight_H.shape, weight_H, eps).to(delta_NH.dtype)


def swiglu(gate_up_NF: Tensor) -> Tensor:
    gate, up = gate_up_NF.chunk(2, dim=-1)
    return functional.silu(gate) * up


def split_heads(
    qkv_NF: Tensor, qk_norm: Tensor | None, cos_N1D: Tensor, sin_N1D: Tensor, shape: Shape
) -> tuple[Tensor, Tensor, Tensor]:
    """Queries (N, heads, D) and keys (N, kv_heads, D), normed and rotated, and values (N, kv_heads, D)."""
    qk, v = qkv_NF.unflatten(1, (-1, shape.head_dim)).split([shape.heads + shape.kv_heads, shape.kv_heads], 1)
    qk = qk.float()
    if qk_norm is not None:
        qk = functional.rms_norm(qk, (shape.head_dim,), None, shape.eps) * qk_norm
    qk = torch.addcmul(qk * cos_N1D, qk.roll(shape.head_dim // 2, -1), sin_N1D)
    q, k = qk.to(v.dtype).split([shape.heads, shape.kv_heads], 1)
    return q, k, v


def store(cache_2GTD: Tensor, places_M: Tensor, k_MGD: Tensor, v_MGD: Tensor) -> None:
    cache_2GTD.index_copy_(2, places_M, torch.stack([k_MGD, v_MGD]).transpose(1, 2))


def attend_in_cache(
    cache_2GTD: Tensor, state_5R: Tensor, q_RHD: Tensor, k_RGD: Tensor, v_RGD: Tensor
) -> Tensor:
    """Add each row's new token to a layer's cache, and attend. `state_5R` is a stacked `RowState`."""
    _, prompt_start, prompt_length, own_start, own_length = state_5R[..., None]
    store(cache_2GTD, (own_start + own_length)[:, 0], k_RGD, v_RGD)
    last_R1 = prompt_length + own_length
    positions_L = torch.arange(int(last_R1.max()) + 1, device=q_RHD.device)
    seen_RL = positions_L.minimum(last_R1)  # an unwritten place may hold NaN, which no mask would hide
    places_RL = seen_RL + torch.where(seen_RL < prompt_length, prompt_start, own_start - prompt_length)
    k_RGLD, v_RGLD = cache_2GTD[:, :, places_RL].transpose(1, 2)
    # The query heads that share a key head stand in for queries of several positions.
    q = q_RHD.unflatten(1, (k_RGD.shape[1], -1))
    return functional.scaled_dot_product_attention(
        q, k_RGLD, v_RGLD, (positions_L <= last_R1)[:, None, None]
    ).flatten(1)


def normaliser(logits_CV: Tensor, temperature: float) -> Tensor:
    return (logits_CV / temperature).logsumexp(1)


def logit_gradient(
    logits_CV: Tensor,
    normaliser_C: Tensor,
    targets_C: Tensor,
    grad_C: Tensor,
    temperature: float,
    dtype: torch.dtype,
) -> Tensor:
    """grad * (one-hot - softmax) / temperature. May overwrite the logits."""
    scale_C1 = grad_C[:, None] / temperature
    grad_CV = logits_CV.div_(temperature).sub_(normaliser_C[:, None]).exp_().mul_(-scale_C1)
    return grad_CV.scatter_add_(1, targets_C[:, None], scale_C1).to(dtype)


@frozen
class Ops:
    backend: str = "torch"
    add_norm: Callable[..., tuple[Tensor, Tensor]] = add_norm
    swiglu: Callable[..., Tensor] = swiglu
    normaliser: Callable[..., Tensor] = normaliser
    logit_gradient: Callable[..., Tensor] = logit_gradient


def ops_for(device: torch.device) -> Ops:
    return _ops(backend_for(device))


def backend_for(device: torch.device) -> str:
    return "torch" if why_plain(device) else "numba" if device.type == "cpu" else "triton"


def why_plain(device: torch.device) -> str | None:
    """Say what keeps the kernels off a device, if anything does."""
    return failures.get(device) or _unsupported(device)


@cache
def _unsupported(device: torch.device) -> str | None:
    if device.type != "cuda":
        return None
    if torch.cuda.get_device_capability(device) < AMPERE:
        return "Triton needs a GPU of compute capability 8.0 or more"
    return None if find_spec("triton") else "Triton is not installed"


@cache
def _ops(backend: str) -> Ops:
    if backend == "numba":
        from claimsuite.model.kernels import numba_ops as cpu

        return Ops(backend, cpu.add_norm, cpu.swiglu, cpu.normaliser, cpu.logit_gradient)
    if backend == "triton":
        from claimsuite.model.kernels import triton_ops as gpu

        return Ops(backend, gpu.add_norm, gpu.swiglu, gpu.normaliser, gpu.logit_gradient)
    return Ops()
