"""From logits to tokens, by inverting the cumulative distribution at given uniforms."""

import numpy as np
import torch
from torch import Tensor

from claimsuite.model.kernels import numba_ops
from claimsuite.model.kernels.ops import ops_for


def draw(
    logits_RV: Tensor,
    rows_S: Tensor,
    uniforms_S: Tensor,
    temperature: float,
    top_p: float,
    top_k: int | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """A token, its log-prob and its row's entropy for each of S samples. Samples may share a row."""
    logprobs_RV = (logits_RV.float() / temperature).log_softmax(1)
    probs_RV = logprobs_RV.exp()
    entropy_R = -(probs_RV * logprobs_RV).nansum(1)
    cdf_SV = _likeliest(probs_RV, top_p, top_k).cumsum(1, dtype=torch.float64).index_select(0, rows_S)
    tokens_S = torch.searchsorted(cdf_SV, uniforms_S[:, None] * cdf_SV[:, -1:], right=True)[:, 0]
    tokens_S = torch.where(uniforms_S < 0, logits_RV.argmax(1)[rows_S], tokens_S)
    # A diverged model's NaNs give an index past the end. Its NaN log-probs report that; a crash would not.
    tokens_S.clamp_(max=logits_RV.shape[1] - 1)
    return tokens_S, logprobs_RV[rows_S, tokens_S], entropy_R[rows_S]


def draw_for_rows(
    logits_RV: Tensor,
    rows_S: np.ndarray,
    uniforms_S: np.ndarray,
    temperature: float,
    top_p: float,
    top_k: int | None = None,
) -> tuple[np.ndarray, ...]:
    """`draw` for a caller that keeps its books in numpy."""
    if ops_for(logits_RV.device).backend != "numba":
        rows, uniforms = (torch.as_tensor(array, device=logits_RV.device) for array in (rows_S, uniforms_S))
        return tuple(
            each.cpu().numpy() for each in draw(logits_RV, rows, uniforms, temperature, top_p, top_k)
        )
    floors_R = np.full(logits_RV.shape[0], -np.inf, np.float32)
    if top_p < 1 or top_k is not None:
        kept_RV = _likeliest((logits_RV.float() / temperature).softmax(1), top_p, top_k) > 0
        floors_R = logits_RV.float().where(kept_RV, np.inf).amin(1).numpy()
    return numba_ops.draw(logits_RV, temperature, floors_R, rows_S, uniforms_S)


def _likeliest(probs_RV: Tensor, top_p: float, top_k: int | None) -> Tensor:
    """Apply top-k and then top-p to what is left, in the order of transformers and vLLM. Ties all stay."""
    if top_k is not None and top_k < probs_RV.shape[1]:
        probs_RV = probs_RV * (probs_RV >= probs_RV.topk(top_k, dim=1).values[:, -1:])
        probs_RV = probs_RV / probs_RV.sum(1, keepdim=True)
    return _nucleus(probs_RV, top_p) if top_p < 1 else probs_RV


def _nucleus(probs_RV: Tensor, top_p: float) -> Tensor:
    """Zero all but the fewest likeliest tokens that hold `top_p` of the mass, and any that tie with them."""
    ranked_RV = probs_RV.sort(1, descending=True).values
    last_R1 = (ranked_RV.cumsum(1)[:, :-1] < top_p).sum(1, keepdim=True)
    return probs_RV * (probs_RV >= ranked_RV.gather(1, last_R1))
