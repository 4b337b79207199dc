"""The weights of a Qwen2, Qwen3 or Llama model, read from its transformers module in fused form."""

from collections.abc import Iterator
from typing import Any

import torch
from attrs import astuple, evolve, frozen
from torch import Tensor

from claimsuite.model import NATIVE_FAMILIES
from claimsuite.model.kernels.products import changed_linear, linear
from claimsuite.model.kernels.rounding import dithered, dithers, stacked
from claimsuite.model.kernels.shape import Shape

# The other kinds of rotary embedding change their frequencies with the length of the sequence.
FIXED_ROPE = ("default", "linear", "llama3", "yarn")


def why_not_native(config: Any) -> str | None:
    """What keeps a model on the general path, or None if the native code computes the same function."""
    if config.model_type not in NATIVE_FAMILIES:
        return f"{config.model_type} is not one of {', '.join(NATIVE_FAMILIES)}"
    if config.hidden_act != "silu":
        return f"its activation is {config.hidden_act}"
    if "sliding_attention" in (getattr(config, "layer_types", None) or ()):
        return "it has sliding-window attention"
    rope = config.rope_parameters
    if rope.get("rope_type", "default") not in FIXED_ROPE or rope.get("partial_rotary_factor", 1) != 1:
        return "its rotary embedding is dynamic or partial"
    return None


@frozen(eq=False)
class Linear:
    """One or more projections of the same input, with their LoRA factors if they have any."""

    weight: Tensor
    bias: Tensor | None = None
    lora_a: Tensor | None = None
    lora_b: Tensor | None = None

    def __call__(self, x_NI: Tensor) -> Tensor:
        if self.lora_a is None or self.lora_b is None:
            return linear(x_NI, self.weight, self.bias)
        y_NO = changed_linear(x_NI, self.weight, x_NI @ self.lora_a.T @ self.lora_b.T)
        return y_NO if self.bias is None else y_NO + self.bias

    def merged(self) -> "Linear":
        if self.lora_a is None or self.lora_b is None:
            return self
        exact_OI = torch.addmm(self.weight.float(), self.lora_b.float(), self.lora_a.float())
        return Linear(dithered(exact_OI, self.weight.dtype), self.bias)


@frozen(eq=False)
class Layer:
    attention_norm: Tensor
    qkv: Linear
    qk_norm: Tensor | None  # (heads + kv_heads, head_dim); Qwen3 only
    out: Linear
    mlp_norm: Tensor
    gate_up: Linear
    down: Linear

    def merged(self) -> "Layer":
        projections = ("qkv", "out", "gate_up", "down")
        return evolve(self, **{name: getattr(self, name).merged() for name in projections})

    def tensors(self) -> Iterator[Tensor]:
        for part in astuple(self, recurse=False):
            members = astuple(part, recurse=False) if isinstance(part, Linear) else (part,)
            yield from (tensor for tensor in members if tensor is not None)


class Weights:
    """A differentiable view of a transformers model: matrices in `dtype`, norms in float32."""

    def __init__(self, model: Any, dtype: torch.dtype, *, adapters: bool = True) -> None:
        self.shape = Shape.of(model.config)
        self.dtype = dtype
        self.embedding: Tensor = model.model.embed_tokens.weight
        self.final_norm: Tensor = model.model.norm.weight.float()
        self.head: Tensor = model.lm_head.weight
        if dithers(self.head, dtype):
            tied, self.head = self.head is self.embedding, stacked([self.head], dtype)
            self.embedding = self.head if tied else stacked([self.embedding], dtype)
        self.frequencies: Tensor = model.model.rotary_emb.inv_freq.float()
        self.rotary_scale: float = model.model.rotary_emb.attention_scaling
        self._blocks = model.model.layers
        self._adapters = adapters

    def layer(self, index: int) -> Layer:
        """Fuse a layer's weights on demand, so that gradient checkpointing need not keep the copies."""
        block = self._blocks[index]
        attention, mlp = block.self_attn, block.mlp
        qk_norm = None
        if hasattr(attention, "q_norm"):
            q_norm = attention.q_norm.weight.expand(self.shape.heads, -1)
            qk_norm = torch.cat([q_norm, attention.k_norm.weight.expand(self.shape.kv_heads, -1)]).float()
        return Layer(
            attention_norm=block.input_layernorm.weight.float(),
            qkv=self._fuse(attention.q_proj, attention.k_proj, attention.v_proj),
            qk_norm=qk_norm,
            out=self._fuse(attention.o_proj),
            mlp_norm=block.post_attention_layernorm.weight.float(),
            gate_up=self._fuse(mlp.gate_proj, mlp.up_proj),
            down=self._fuse(mlp.down_proj),
        )

    def _fuse(self, *projections: Any) -> Linear:
        weight = self._stack([each.weight for each in projections])
        bias = None if projections[0].bias is None else self._stack([each.bias for each in projections])
        adapted = [each for each in projections if self._adapters and hasattr(each, "lora_A")]
        if not adapted:
            return Linear(weight, bias)
        lora_a = self._stack([each.lora_A["default"].weight for each in adapted])
        blocks = [
            each.lora_B["default"].weight * each.scaling["default"]
            if each in adapted
            else each.weight.new_zeros(len(each.weight), 0, dtype=torch.float32)
            for each in projections
        ]
        return Linear(weight, bias, lora_a, torch.block_diag(*blocks).to(self.dtype))

    def _stack(self, tensors: list[Tensor]) -> Tensor:
        return stacked(tensors, self.dtype)


class Snapshot(Weights):
    """A copy for inference, with LoRA merged. Its addresses never change, so CUDA graphs can hold them."""

    @torch.no_grad()
    def __init__(self, source: Weights) -> None:
        self.shape, self.dtype = source.shape, source.dtype
        self.frequencies, self.rotary_scale = source.frequencies, source.rotary_scale
        self.embedding = source.embedding.to(self.dtype, copy=True)
        tied = source.head is source.embedding
        self.head = self.embedding if tied else source.head.to(self.dtype, copy=True)
        self.final_norm = source.final_norm.clone()
        self._layers = [
            _clone(source.layer(index).merged(), self.dtype) for index in range(self.shape.layers)
        ]

    def layer(self, index: int) -> Layer:
        return self._layers[index]

    @torch.no_grad()
    def load(self, source: Weights) -> None:
        self.embedding.copy_(source.embedding)
        self.final_norm.copy_(source.final_norm)
        if self.head is not self.embedding:
            self.head.copy_(source.head)
        for index, layer in enumerate(self._layers):
            torch._foreach_copy_(list(layer.tensors()), list(source.layer(index).merged().tensors()))


def _clone(part: Any, dtype: torch.dtype) -> Any:
    if isinstance(part, Layer):
        return Layer(*(_clone(member, dtype) for member in astuple(part, recurse=False)))
    if isinstance(part, Linear):
        bias = None if part.bias is None else part.bias.to(dtype, copy=True)
        return Linear(part.weight.to(dtype, copy=True), bias)
    return None if part is None else part.clone()
