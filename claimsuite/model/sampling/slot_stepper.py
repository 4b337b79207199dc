"""The device's side of slot decoding: the KV cache, and steps that a CUDA graph can replay.

The graphs read the rows' state and the cache's address from the device. So the cache can be resized or given
back to the trainer, and no graph is ever captured twice. Without Triton, the same steps run uncaptured.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from claimsuite.model.kernels.ops import attend_in_cache, ops_for, split_heads, store
from claimsuite.model.kernels.products import matmul32
from claimsuite.model.memory import MOST_ROWS, room
from claimsuite.model.native import rotation, transformer, tree_states
from claimsuite.model.policy import Policy
from claimsuite.model.sampling.draw import draw
from claimsuite.model.sampling.types import Settings
from claimsuite.model.tree import PrefixTree
from claimsuite.model.weights import Layer, Snapshot

_Array = TypeVar("_Array", np.ndarray, Tensor)

BURST = 16  # steps between two looks by the host
BATCH_SIZES = (16, 32, 64, 128, 256, 512, MOST_ROWS)
MOST_LOGITS = 2**26
PREFILL_TOKENS = 8192
KEPT_SHARE = 1 / 16  # of the free memory, the largest cache that is kept between calls


class RowState(NamedTuple, Generic[_Array]):
    """Each field has a number for every row. The kernels read them stacked, as `state_5R`."""

    next_token: _Array
    prompt_start: _Array
    prompt_length: _Array
    own_start: _Array
    own_length: _Array
    """The row's own tokens so far. They lie in the cache from `own_start`, apart from its prompt."""


class SlotStepper:
    def __init__(self, weights: Snapshot, policy: Policy) -> None:
        shape = self._shape = weights.shape
        self._weights, self._policy, self._device = weights, policy, weights.embedding.device
        self._fused = ops_for(self._device).backend == "triton"
        fitting = [size for size in BATCH_SIZES if size * shape.vocabulary <= MOST_LOGITS]
        self.most_rows = max(fitting, default=BATCH_SIZES[0])
        self.graphs: dict[int, tuple[torch.cuda.CUDAGraph, Tensor]] = {}  # and their logits, by batch size
        self._state_5R = torch.zeros(5, self.most_rows, dtype=torch.int64, device=self._device)
        self._cache_address = torch.zeros(2, dtype=torch.int64, device=self._device)  # and its length
        self._allocate(0)

    def room(self, wanted: int) -> int:
        """How many of the `wanted` tokens a cache could hold."""
        if wanted > self._cache.shape[3]:
            self._allocate(0)
            return min(wanted, room(self._policy.free_bytes()) // self._policy.footprint.per_cached_token)
        return wanted

    def reserve(self, tokens: int) -> None:
        if tokens > self._cache.shape[3]:
            self._allocate(tokens)

    def release(self) -> None:
        """Give a large cache back to the driver: left with torch, its block would be split up for good."""
        if (free := self._policy.free_bytes()) is not None and self._cache.nbytes > KEPT_SHARE * free:
            self._allocate(0)
            torch.cuda.empty_cache()

    def prefill(self, prompts: Sequence[tuple[tuple[int, ...], int]]) -> None:
        """Put the keys and values of each prompt's tokens in the cache, from the start given with it."""
        prompts = [(ids, start) for ids, start in prompts if ids]
        together = max(1, PREFILL_TOKENS // max((len(ids) for ids, _ in prompts), default=1))
        for first in range(0, len(prompts), together):
            self._prefill(prompts[first : first + together])

    def launch(self, state: RowState[np.ndarray], uniforms_KL: np.ndarray, settings: Settings) -> Tensor:
        """Start K steps for L rows, which will fill in their tokens, log-probs and entropies, (K, 3, L)."""
        state_5L, live = np.stack(state), len(state.next_token)
        rows = next(size for size in BATCH_SIZES if size >= live)
        if self._fused and self._cache.is_cuda and rows not in self.graphs:
            self._capture(rows)
        # The rows that fill up the batch have no past, and write to the scratch area at the cache's start.
        self._state_5R.copy_(torch.from_numpy(np.pad(state_5L, ((0, 0), (0, self.most_rows - live)))))
        drawn_K3L = torch.empty(len(uniforms_KL), 3, live, device=self._device)  # float32 holds any token id
        for uniforms_L, drawn_3L in zip(
            torch.as_tensor(uniforms_KL, device=self._device), drawn_K3L, strict=True
        ):
            if rows in self.graphs:
                graph, logits_RV = self.graphs[rows]
                graph.replay()
            else:
                logits_RV = self._step(rows)
            self._draw(logits_RV[:live], uniforms_L, settings, drawn_3L)
        return drawn_K3L

    def busy(self) -> bool:
        """Whether the device is still at the steps that were launched."""
        return self._cache.is_cuda and not torch.cuda.current_stream(self._device).query()

    def _allocate(self, tokens: int) -> None:
        size = self._shape.layers, 2, self._shape.kv_heads, tokens, self._shape.head_dim
        self._cache = torch.empty(size, dtype=self._weights.dtype, device=self._device)
        self._cache_address.copy_(torch.tensor([self._cache.data_ptr(), tokens]))

    def _prefill(self, prompts: Sequence[tuple[tuple[int, ...], int]]) -> None:
        tree = PrefixTree.of([ids for ids, _ in prompts])
        nodes = np.concatenate(
            [path[: len(ids)] for path, (ids, _) in zip(tree.paths_BL, prompts, strict=True)]
        )
        places = np.fromiter(chain.from_iterable(range(at, at + len(ids)) for ids, at in prompts), np.int64)
        nodes_M, places_M, depths_M = torch.as_tensor(np.stack([nodes, places, tree.depths_N[nodes]])).to(
            self._device
        )
        cos, sin = rotation(self._weights, depths_M)

        def remember(index: int, layer: Layer, qkv_NF: Tensor) -> None:
            _, k, v = split_heads(qkv_NF[nodes_M], layer.qk_norm, cos, sin, self._shape)
            store(self._cache[index], places_M, k, v)

        tree_states(self._weights, tree, keep=nodes[:1], observe=remember)

    def _capture(self, rows: int) -> None:
        self._state_5R.zero_()
        self._step(rows)  # compiles the kernels, which a capture must not do
        graph = torch.cuda.CUDAGraph()
        pool = next((other.pool() for other, _ in self.graphs.values()), None)
        with torch.cuda.graph(graph, pool=pool, capture_error_mode="thread_local"):
            logits_RV = self._step(rows)
        self.graphs[rows] = graph, logits_RV

    def _step(self, rows: int) -> Tensor:
        state_5R = self._state_5R[:, :rows]
        state = RowState(*state_5R)
        cos, sin = rotation(self._weights, state.prompt_length + state.own_length)

        def attend(index: int, layer: Layer, qkv_RF: Tensor) -> Tensor:
            if not self._fused:
                heads = split_heads(qkv_RF, layer.qk_norm, cos, sin, self._shape)
                return attend_in_cache(self._cache[index], state_5R, *heads)
            from claimsuite.model.kernels import triton_decoding

            return triton_decoding.attend(
                self._shape, index, qkv_RF, layer.qk_norm, cos, sin, state_5R, self._cache_address
            )

        states_RH = transformer(self._weights, state.next_token, attend)
        state.own_length.add_(1)
        return matmul32(states_RH, self._weights.head.T, weight=self._weights.head)

    def _draw(self, logits_LV: Tensor, uniforms_L: Tensor, settings: Settings, drawn_3L: Tensor) -> None:
        """Fill in `drawn_3L`, and make the drawn tokens the next step's input."""
        next_L = self._state_5R[0, : len(uniforms_L)]
        if self._fused and settings.top_p == 1 and settings.top_k is None:
            from claimsuite.model.kernels import triton_decoding

            triton_decoding.draw(logits_LV, uniforms_L, settings.temperature, next_L, drawn_3L)
        else:
            rows_L = torch.arange(len(uniforms_L), device=self._device)
            drawn = draw(logits_LV, rows_L, uniforms_L, settings.temperature, settings.top_p, settings.top_k)
            next_L.copy_(drawn[0])
            drawn_3L.copy_(torch.stack(drawn))
