"""Matrix products, in whichever library is faster for their size and device."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from llvmlite.binding import get_host_cpu_name
from torch import Tensor
from torch.nn import functional

from claimsuite.workers.cards import AMPERE
from claimsuite.workers.devices import cpu_multiplies_bfloat16

LARGE = 2**17
"""The number of weights from which numpy's BLAS repays the cost of leaving torch."""
ON_AMD = get_host_cpu_name().startswith("znver")
"""torch's MKL leaves part of an AMD core unused, and numpy's OpenBLAS does not. On Intel, MKL is faster."""
LIKELY_TOKENS = 32
FEW_ROWS = 8
_CPU_LACKS = (torch.float16, *[torch.bfloat16] * (not cpu_multiplies_bfloat16()))


def linear(x_NI: Tensor, weight_OI: Tensor, bias_O: Tensor | None) -> Tensor:
    if _is_faster_in_float32(x_NI):
        return linear(x_NI.float(), weight_OI.float(), bias_O).to(x_NI.dtype)
    if not _suits_numpy(weight_OI):
        return functional.linear(x_NI, weight_OI, None if bias_O is None else bias_O.to(x_NI.dtype))
    y_NO = _NumpyLinear.apply(x_NI, weight_OI)
    return y_NO if bias_O is None else y_NO + bias_O


def changed_linear(x_NI: Tensor, frozen_OI: Tensor, change_NO: Tensor) -> Tensor:
    """Add the change before the product is rounded. Afterwards, a small one would always be rounded away."""
    if x_NI.is_cuda and x_NI.dtype != torch.float32:  # On an H100, `addmm` adds too late.
        return _ChangedLinear.apply(x_NI, frozen_OI, change_NO)
    return torch.addmm(change_NO, x_NI, frozen_OI.T)


def matmul(a: Tensor, b: Tensor, *, weight: Tensor) -> Tensor:
    """Multiply without gradients, as one of the products in a pass through `weight`."""
    if _is_faster_in_float32(a):
        return (a.float() @ b.float()).to(a.dtype)
    return _in_numpy(a, b) if _suits_numpy(weight) else a @ b


def matmul32(a: Tensor, b: Tensor, *, weight: Tensor) -> Tensor:
    """Multiply into float32. Rounded to bfloat16, a logit of 20 would be off by up to 0.06."""
    if a.is_cuda and a.dtype != torch.float32:
        return torch.mm(a, b, out_dtype=torch.float32) if has_bfloat16(a.device) else a.float() @ b.float()
    return matmul(a, b, weight=weight).float()


def has_bfloat16(gpu: torch.device) -> bool:
    """An older GPU emulates bfloat16, and refuses to multiply it into float32."""
    return torch.cuda.get_device_capability(gpu) >= AMPERE


def logits(states_NH: Tensor, head_VH: Tensor) -> Tensor:
    """Give the output layer's product in float32, without gradients."""
    logits_NV = matmul32(states_NH, head_VH.T, weight=head_VH)
    if head_VH.is_cpu and head_VH.dtype != torch.float32:
        # A CPU's product comes back in 16 bits, so the tokens that hold the probability are done again.
        top_NK = logits_NV.topk(min(LIKELY_TOKENS, len(head_VH)), sorted=False).indices
        logits_NV.scatter_(1, top_NK, (head_VH[top_NK].float() @ states_NH.float()[..., None])[..., 0])
    return logits_NV


@contextmanager
def tensor_float32(allowed: bool) -> Iterator[None]:
    """TF32 rounds as float16 does. That does a gradient no harm, but would put noise into the ratios."""
    settings = torch.backends.cuda.matmul
    before, settings.fp32_precision = settings.fp32_precision, "tf32" if allowed else "ieee"
    try:
        yield
    finally:
        settings.fp32_precision = before


def _is_faster_in_float32(x: Tensor) -> bool:
    """Summing in float32 and rounding once is also what a GPU does."""
    return x.dtype in _CPU_LACKS and x.is_cpu and len(x) > FEW_ROWS


def _suits_numpy(weight: Tensor) -> bool:
    return ON_AMD and weight.is_cpu and weight.dtype == torch.float32 and weight.numel() >= LARGE


@np.errstate(all="ignore")  # a diverged model shows in its log-probs
def _in_numpy(a: Tensor, b: Tensor) -> Tensor:
    product = torch.empty(len(a), b.shape[1])
    np.matmul(a.detach().numpy(), b.detach().numpy(), out=product.numpy())
    return product


class _ChangedLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x_NI: Tensor, frozen_OI: Tensor, change_NO: Tensor) -> Tensor:
        ctx.save_for_backward(frozen_OI)
        return matmul32(x_NI, frozen_OI.T, weight=frozen_OI).add_(change_NO).to(x_NI.dtype)

    @staticmethod
    def backward(ctx: Any, d_y_NO: Tensor) -> tuple[Tensor, None, Tensor]:
        return d_y_NO @ ctx.saved_tensors[0], None, d_y_NO


class _NumpyLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x_NI: Tensor, weight_OI: Tensor) -> Tensor:
        ctx.save_for_backward(x_NI if ctx.needs_input_grad[1] else None, weight_OI)
        return _in_numpy(x_NI, weight_OI.T)

    @staticmethod
    def backward(ctx: Any, d_y_NO: Tensor) -> tuple[Tensor, Tensor | None]:
        x_NI, weight_OI = ctx.saved_tensors
        d_y_NO = d_y_NO.contiguous()
        return _in_numpy(d_y_NO, weight_OI), None if x_NI is None else _in_numpy(d_y_NO.T, x_NI)
