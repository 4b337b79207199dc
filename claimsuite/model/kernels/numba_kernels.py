"""The steps between a layer's matrix products, fused for the CPU with numba.

In a small model, torch spends longer on these steps than on the products. A kernel writes into its last
arguments. Arrays are float32, with axes N tokens, H query heads, G key heads, D the width of a head and L
the nodes that a token sees.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from claimsuite.model.kernels.simd import add_scaled, dot, exp, weighted_sum

Array = np.ndarray
f32 = np.float32

# Sums may be reordered so that they vectorise, but NaN must stay NaN: it is how a diverged run is noticed.
FAST = {"reassoc", "contract", "arcp", "nsz"}
kernel: Any = njit(cache=True, fastmath=FAST, error_model="numpy")
inlined = njit(inline="always")
SPARE = 7  # values past the end of the scores, which round them up to whole vectors


@kernel
def dither(bits: Array, stride: int, rounded: Array) -> None:
    """The arrays hold the bits of float32 and of bfloat16 values. See rounding.py."""
    u32 = np.uint32
    for i in range(len(bits)):
        finite = u32(bits[i] & u32(0x7F800000)) != u32(0x7F800000)
        noise = u32(u32(i) * u32(stride)) & u32(0xFFFF) if finite else u32(0)
        rounded[i] = u32(bits[i] + noise) >> u32(16)


@kernel
def add_norm(x: Array, delta: Array, weight: Array, eps: float, total: Array, normed: Array) -> None:
    tokens, width = x.shape
    for n in range(tokens):
        squares = f32(0)
        for i in range(width):
            value = total[n, i] = x[n, i] + delta[n, i]
            squares += value * value
        scale = f32(1) / np.sqrt(squares / f32(width) + f32(eps))
        for i in range(width):
            normed[n, i] = total[n, i] * scale * weight[i]


@kernel
def add_norm_backward(
    total: Array, weight: Array, eps: float, d_total: Array, d_normed: Array, d_x: Array, d_weight: Array
) -> None:
    tokens, width = total.shape
    for n in range(tokens):
        squares = along = f32(0)
        for i in range(width):
            squares += total[n, i] * total[n, i]
            along += total[n, i] * d_normed[n, i] * weight[i]
        scale = f32(1) / np.sqrt(squares / f32(width) + f32(eps))
        along *= scale * scale / f32(width)
        for i in range(width):
            d_x[n, i] = d_total[n, i] + scale * (d_normed[n, i] * weight[i] - total[n, i] * along)
        for i in range(width):
            d_weight[i] += d_normed[n, i] * total[n, i] * scale


@inlined
def _sigmoid(x: f32) -> f32:
    return f32(1) / (f32(1) + exp(-x))


@kernel
def swiglu(gate_up_N2I: Array, out_NI: Array) -> None:
    for n in range(len(out_NI)):
        for i in range(out_NI.shape[1]):
            gate = gate_up_N2I[n, 0, i]
            out_NI[n, i] = gate * _sigmoid(gate) * gate_up_N2I[n, 1, i]


@kernel
def swiglu_backward(gate_up_N2I: Array, d_out_NI: Array, d_gate_up_N2I: Array) -> None:
    for n in range(len(d_out_NI)):
        # Two loops: LLVM will not vectorise one that writes to both halves.
        for i in range(d_out_NI.shape[1]):
            d_gate_up_N2I[n, 1, i] = d_out_NI[n, i] * gate_up_N2I[n, 0, i] * _sigmoid(gate_up_N2I[n, 0, i])
        for i in range(d_out_NI.shape[1]):
            gate = gate_up_N2I[n, 0, i]
            sigmoid = _sigmoid(gate)
            slope = sigmoid * (f32(1) + gate * (f32(1) - sigmoid))
            d_gate_up_N2I[n, 0, i] = d_out_NI[n, i] * gate_up_N2I[n, 1, i] * slope


@inlined
def _ancestors(parents: Array, node: int, stride: int, starts_L: Array) -> int:
    """List where the node and its ancestors start in an array of `stride` values a node, and count them."""
    count = 0
    while node >= 0:
        starts_L[count], node, count = node * stride, parents[np.uintp(node)], count + 1
    return count


@inlined
def _softmax(scores_L: Array, count: int, top: f32, scale: f32) -> None:
    total, rounded = f32(0), (count + SPARE) & ~SPARE
    for j in range(rounded):
        weight = scores_L[j] = exp((scores_L[j] - top) * scale) if j < count else f32(0)
        total += weight
    for j in range(rounded):
        scores_L[j] /= total


class AttentionKernels(NamedTuple):
    rotate: Callable[..., None]
    rotate_backward: Callable[..., None]
    attend: Callable[..., None]
    attend_backward: Callable[..., None]


@cache
def attention_kernels(H: int, G: int, D: int, normed: bool) -> AttentionKernels:
    """Compile for one shape, since loops as short as a head vectorise only at a constant length."""
    return AttentionKernels(*_rotary_kernels(H, G, D, normed), *_tree_kernels(H, G, D))


def _rotary_kernels(H: int, G: int, D: int, normed: bool) -> tuple[Callable[..., None], Callable[..., None]]:
    """qkv is (N, H + 2G, D), q (N, H, D) and kv (N, 2G, D). The first half of `sin` is negated."""
    half = D // 2

    @kernel
    def rotate(qkv: Array, weight: Array, cos: Array, sin: Array, eps: float, q: Array, kv: Array) -> None:
        for n in range(len(qkv)):
            for h in range(H + G):
                squares = f32(0)
                for d in range(D):
                    squares += qkv[n, h, d] * qkv[n, h, d]
                scale = f32(1) / np.sqrt(squares / f32(D) + f32(eps)) if normed else f32(1)
                for d in range(half):
                    a = qkv[n, h, d] * weight[h, d] * scale
                    b = qkv[n, h, d + half] * weight[h, d + half] * scale
                    a, b = a * cos[n, d] + b * sin[n, d], b * cos[n, d] - a * sin[n, d]
                    if h < H:
                        q[n, h, d], q[n, h, d + half] = a, b
                    else:
                        kv[n, h - H, d], kv[n, h - H, d + half] = a, b
            for h in range(G):
                for d in range(D):
                    kv[n, G + h, d] = qkv[n, H + G + h, d]

    @kernel
    def rotate_backward(
        qkv: Array, weight: Array, cos: Array, sin: Array, eps: float, d_qkv: Array, d_weight: Array
    ) -> None:
        """`d_qkv` comes in as the gradient of the rotated values, and leaves as that of `qkv`."""
        for n in range(len(qkv)):
            for h in range(H + G):
                for d in range(half):
                    a, b = d_qkv[n, h, d], d_qkv[n, h, d + half]
                    d_qkv[n, h, d] = a * cos[n, d] - b * sin[n, d]
                    d_qkv[n, h, d + half] = b * cos[n, d] + a * sin[n, d]
            for h in range(H + G if normed else 0):
                squares = along = f32(0)
                for d in range(D):
                    squares += qkv[n, h, d] * qkv[n, h, d]
                    along += qkv[n, h, d] * d_qkv[n, h, d] * weight[h, d]
                scale = f32(1) / np.sqrt(squares / f32(D) + f32(eps))
                along *= scale * scale / f32(D)
                for d in range(D):
                    d_weight[h, d] += d_qkv[n, h, d] * qkv[n, h, d] * scale
                    d_qkv[n, h, d] = scale * (d_qkv[n, h, d] * weight[h, d] - qkv[n, h, d] * along)

    return rotate, rotate_backward


def _tree_kernels(H: int, G: int, D: int) -> tuple[Callable[..., None], Callable[..., None]]:
    """Arrays are flat. A node sees itself and its ancestors; `parents` holds -1 for a root."""

    scale, group, values = f32(D**-0.5), H // G, G * D

    @kernel
    def attend(q: Array, kv: Array, parents: Array, out: Array) -> None:
        """The queries are those of the last nodes, so that decoding can extend a tree."""
        nodes, queries = len(parents), len(q) // (H * D)
        starts_L, probs_L = np.empty(nodes, np.int64), np.empty(nodes + SPARE, f32)
        for n in range(queries):
            count = _ancestors(parents, nodes - queries + n, 2 * G * D, starts_L)
            for h in range(H):
                at, head, top = (n * H + h) * D, h // group * D, f32(-np.inf)
                for j in range(count):
                    score = probs_L[j] = dot(q, at, kv, starts_L[j] + head, D)
                    top = score if score > top else top
                _softmax(probs_L, count, top, scale)
                weighted_sum(out, at, probs_L, kv, starts_L, values + head, count, D)

    @kernel
    def attend_backward(q: Array, kv: Array, parents: Array, out: Array, d_out: Array, d_qkv: Array) -> None:
        """`d_qkv` comes in as zeros, (N, H + 2G, D)."""
        nodes, width = len(parents), (H + 2 * G) * D
        starts_L, d_starts_L = np.empty(nodes, np.int64), np.empty(nodes, np.int64)
        probs_L, d_scores_L = np.empty(nodes + SPARE, f32), np.empty(nodes, f32)
        for n in range(nodes):
            count = _ancestors(parents, n, 2 * G * D, starts_L)
            _ancestors(parents, n, width, d_starts_L)
            for h in range(H):
                at, head, top = (n * H + h) * D, h // group * D, f32(-np.inf)
                for j in range(count):
                    score = probs_L[j] = dot(q, at, kv, starts_L[j] + head, D)
                    top = score if score > top else top
                _softmax(probs_L, count, top, scale)
                mean = dot(d_out, at, out, at, D)
                for j in range(count):
                    d_prob, d_key = (
                        dot(d_out, at, kv, starts_L[j] + values + head, D),
                        d_starts_L[j] + H * D + head,
                    )
                    d_score = d_scores_L[j] = probs_L[j] * scale * (d_prob - mean)
                    add_scaled(d_qkv, d_key, d_score, q, at, D)
                    add_scaled(d_qkv, d_key + values, probs_L[j], d_out, at, D)
                weighted_sum(d_qkv, n * width + h * D, d_scores_L, kv, starts_L, head, count, D)

    return attend, attend_backward


@inlined
def _odds(logits_V: Array, scale: f32, odds_V: Array) -> tuple[int, float]:
    """Fill in each token's odds against the likeliest. Return that token, and the sum of the odds."""
    best, top, total = 0, logits_V[0], 0.0
    for token in range(len(logits_V)):
        if logits_V[token] > top:
            best, top = token, logits_V[token]
    for token in range(len(logits_V)):
        odds_V[token] = exp((logits_V[token] - top) * scale)
    for token in range(len(logits_V)):
        total += odds_V[token]
    return best, total


@kernel
def normaliser(logits_CV: Array, temperature: float, out_C: Array) -> None:
    odds_V = np.empty(logits_CV.shape[1], f32)
    for row in range(len(logits_CV)):
        best, total = _odds(logits_CV[row], f32(1 / temperature), odds_V)
        out_C[row] = logits_CV[row, best] / temperature + np.log(total)


@kernel
def logit_gradient(
    normaliser_C: Array, targets_C: Array, grad_C: Array, temperature: float, logits_CV: Array
) -> None:
    scale = f32(1 / temperature)
    for row in range(len(logits_CV)):
        weight, shift = grad_C[row] * scale, normaliser_C[row]
        for token in range(logits_CV.shape[1]):
            logits_CV[row, token] = -weight * exp(logits_CV[row, token] * scale - shift)
        logits_CV[row, targets_C[row]] += weight


@kernel
def draw(
    logits_RV: Array,
    temperature: float,
    floors_R: Array,
    rows_S: Array,
    uniforms_S: Array,
    tokens_S: Array,
    logprobs_S: Array,
    entropy_S: Array,
) -> None:
    """Invert each sample's row at its uniform, over the tokens whose logits reach the row's floor."""
    vocabulary, scale, row = logits_RV.shape[1], f32(1 / temperature), -1
    odds_V = np.empty(vocabulary, f32)
    for sample in np.argsort(rows_S):
        if rows_S[sample] != row:
            row = rows_S[sample]
            logits_V, floor = logits_RV[row], floors_R[row]
            best, total = _odds(logits_V, scale, odds_V)
            top, gaps, kept = logits_V[best], f32(0), 0.0
            for token in range(vocabulary):
                gaps += odds_V[token] * min((top - logits_V[token]) * scale, f32(1e4))
                odds_V[token] = odds_V[token] if logits_V[token] >= floor else f32(0)
            for token in range(vocabulary):
                kept += odds_V[token]
        chosen, left = best, uniforms_S[sample] * kept
        for token in range(vocabulary if left >= 0 else 0):  # ops.GREEDY is negative
            if (left := left - odds_V[token]) < 0:
                chosen = token
                break
        tokens_S[sample], logprobs_S[sample] = chosen, (logits_V[chosen] - top) * scale - np.log(total)
        entropy_S[sample] = np.log(total) + gaps / total
