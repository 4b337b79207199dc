"""The native transformer, decoding on the CPU.

A small model's step is a few dozen short calls, whose overhead in torch would exceed their work. So this
calls the trainer's kernels on numpy arrays, which are float32 in every precision.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from claimsuite.model.kernels import numba_kernels as kernels
from claimsuite.model.kernels.products import logits
from claimsuite.model.memory import CPU_BYTES
from claimsuite.model.native import rotation
from claimsuite.model.tree import PrefixTree
from claimsuite.model.weights import Layer, Linear, Snapshot

KEPT_BYTES = 2**27


class CpuStepper:
    """The KV cache is a prefix tree and a row is one of its leaves, so forking copies nothing."""

    def __init__(self, weights: Snapshot) -> None:
        shape = self._shape = weights.shape
        self._weights = weights
        self._layers = [_Layer(weights.layer(index)) for index in range(shape.layers)]
        self._final_norm = weights.final_norm.numpy()
        self._no_norm = np.ones((shape.heads + shape.kv_heads, shape.head_dim), np.float32)
        normed = weights.layer(0).qk_norm is not None
        self._attention = kernels.attention_kernels(shape.heads, shape.kv_heads, shape.head_dim, normed)
        self._cache = np.empty((0, 0), np.float32)
        self._parents = self._tokens = np.empty(0, np.int64)
        self._nodes, self._remembers = 0, False

    def remember(self, on: bool) -> None:
        """While this is on, a prompt starts from whatever an earlier call computed of it."""
        self._nodes, self._remembers = 0, on
        self.finish()

    def start(self, prompts: Sequence[tuple[int, ...]], rows: int, new_tokens: int) -> Tensor:
        tree, self._depths_R = PrefixTree.of(prompts), np.array([len(prompt) - 1 for prompt in prompts])
        ends_R, parents_N = tree.paths_BL[np.arange(len(prompts)), self._depths_R], tree.parents()
        if not self._remembers or self._cache[:, : self._nodes].nbytes > CPU_BYTES:
            self._nodes = 0
        nodes_N = self._known(tree, parents_N, ends_R)
        new_N = nodes_N < 0
        nodes_N[new_N] = self._nodes + np.arange(new_N.sum())
        self._reserve(self._nodes + int(new_N.sum()) + rows * new_tokens)
        self._leaves_R, parents_N = nodes_N[ends_R], np.where(parents_N < 0, -1, nodes_N[parents_N])
        cos, sin = rotation(self._weights, torch.arange(self._depths_R.max() + new_tokens))
        self._cos_LD, self._sin_LD = cos.numpy()[:, 0], sin.numpy()[:, 0]
        return self._extend(
            tree.tokens_N[new_N], parents_N[new_N], tree.depths_N[new_N], keep=self._leaves_R - self._nodes
        )

    def _known(self, tree: PrefixTree, parents_N: np.ndarray, ends_R: np.ndarray) -> np.ndarray:
        """Find each of the tree's nodes in the cache, or give -1. A prompt's end is needed for its logits."""
        nodes_N, vocabulary = np.full(len(parents_N), -1), self._shape.vocabulary
        if not self._nodes:
            return nodes_N
        links = (self._parents[: self._nodes] + 1) * vocabulary + self._tokens[: self._nodes]
        links, places = np.unique(links, return_index=True)
        order = np.argsort(tree.depths_N, kind="stable")
        order = order[~np.isin(order, ends_R)]
        for level in np.split(order, np.flatnonzero(np.diff(tree.depths_N[order])) + 1):
            above = np.where(parents_N[level] < 0, -1, nodes_N[parents_N[level]])
            wanted = (above + 1) * vocabulary + tree.tokens_N[level]
            at = np.minimum(np.searchsorted(links, wanted), len(links) - 1)
            found = (links[at] == wanted) & ((above >= 0) | (parents_N[level] < 0))
            nodes_N[level[found]] = places[at[found]]
        return nodes_N

    def _reserve(self, most: int) -> None:
        if self._cache.shape[1] < most:
            shape, kept, old = self._shape, self._nodes, self._cache
            self._cache = np.empty((shape.layers, most, 2 * shape.kv_heads, shape.head_dim), np.float32)
            if kept:
                self._cache[:, :kept] = old[:, :kept]
            self._parents, self._tokens = (np.resize(each, most) for each in (self._parents, self._tokens))

    def advance(self, parents_R: np.ndarray, tokens_R: np.ndarray) -> Tensor:
        parent_nodes_R = self._leaves_R[parents_R]
        self._leaves_R = np.arange(self._nodes, self._nodes + len(tokens_R))
        self._depths_R = self._depths_R[parents_R] + 1
        return self._extend(tokens_R, parent_nodes_R, self._depths_R)

    def finish(self) -> None:
        """Keep a small cache, as fresh pages are slow to touch. The update needs a large one's memory."""
        if self._cache.nbytes > KEPT_BYTES and not self._remembers:
            self._cache = np.empty((0, 0), np.float32)

    @np.errstate(all="ignore")  # a diverged model shows in its log-probs
    def _extend(
        self,
        tokens_N: np.ndarray,
        parents_N: np.ndarray,
        depths_N: np.ndarray,
        keep: np.ndarray | None = None,
    ) -> Tensor:
        """Add N nodes to the tree, and return the logits of those in `keep`, or of all."""
        shape, count, first = self._shape, len(tokens_N), self._nodes
        self._nodes += count
        parents = self._parents[: self._nodes]
        parents[first:], self._tokens[first : self._nodes] = parents_N, tokens_N
        turn = self._cos_LD[depths_N], self._sin_LD[depths_N], shape.eps
        delta_NH = self._weights.embedding.index_select(0, torch.from_numpy(tokens_N)).float().numpy()
        x_NH = np.zeros(delta_NH.shape, np.float32)
        q_NHD = np.empty((count, shape.heads, shape.head_dim), np.float32)
        for layer, kv in zip(self._layers, self._cache, strict=True):
            x_NH, normed_NH = self._add_norm(x_NH, delta_NH, layer.attention_norm)
            qkv = layer.qkv(normed_NH).reshape(count, -1, shape.head_dim)
            qk_norm = self._no_norm if layer.qk_norm is None else layer.qk_norm
            self._attention.rotate(qkv, qk_norm, *turn, q_NHD, kv[first:])
            mixed = np.empty((count, shape.heads * shape.head_dim), np.float32)
            self._attention.attend(q_NHD.ravel(), kv.ravel(), parents, mixed.ravel())
            if keep is not None and layer is self._layers[-1]:
                x_NH, mixed = x_NH[keep], mixed[keep]
            x_NH, normed_NH = self._add_norm(x_NH, layer.out(mixed), layer.mlp_norm)
            gated_NI = np.empty((len(x_NH), shape.intermediate), np.float32)
            kernels.swiglu(layer.gate_up(normed_NH).reshape(len(x_NH), 2, -1), gated_NI)
            delta_NH = layer.down(gated_NI)
        states_NH, head_VH = self._add_norm(x_NH, delta_NH, self._final_norm)[1], self._weights.head
        if head_VH.dtype == torch.float32:
            return torch.from_numpy(states_NH @ head_VH.numpy().T)
        return logits(torch.from_numpy(states_NH).to(head_VH.dtype), head_VH)

    def _add_norm(
        self, x_NH: np.ndarray, delta_NH: np.ndarray, weight: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        total_NH, normed_NH = np.empty_like(x_NH), np.empty_like(x_NH)
        kernels.add_norm(x_NH, delta_NH, weight, self._shape.eps, total_NH, normed_NH)
        return total_NH, normed_NH


class _Linear:
    def __init__(self, linear: Linear) -> None:
        self._weight_IO = linear.weight.numpy().T
        self._bias = None if linear.bias is None else linear.bias.numpy()

    def __call__(self, x_NI: np.ndarray) -> np.ndarray:
        y_NO = x_NI @ self._weight_IO
        return y_NO if self._bias is None else y_NO + self._bias


def _on_arrays(linear: Linear) -> Callable[[np.ndarray], np.ndarray]:
    if linear.weight.dtype == torch.float32:
        return _Linear(linear)
    return lambda x_NI: linear(torch.from_numpy(x_NI).to(linear.weight.dtype)).float().numpy()


class _Layer:
    def __init__(self, layer: Layer) -> None:
        self.attention_norm, self.mlp_norm = layer.attention_norm.numpy(), layer.mlp_norm.numpy()
        self.qk_norm = None if layer.qk_norm is None else layer.qk_norm.numpy()
        self.qkv, self.out = _on_arrays(layer.qkv), _on_arrays(layer.out)
        self.gate_up, self.down = _on_arrays(layer.gate_up), _on_arrays(layer.down)
