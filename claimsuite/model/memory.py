"""The one model of memory, for the plan, the queue, micro-batches and the samplers. Sizes are in bytes."""

from attrs import frozen

from claimsuite.model.sizes import Sizes
from claimsuite.model.spec import ModelSpec

PROCESS = 2**30
"""A CUDA context and the libraries' workspaces, or Python with torch."""
CPU_BYTES = 2 * 2**30
"""The room for a micro-batch or a KV cache on a CPU. It is fixed, so that every machine rounds alike."""
GPU_SHARE = 0.7
"""The same on a GPU, as a share of its free memory."""
CHUNK_LOGITS = {"cpu": 2**24, "cuda": 2**28}
MOST_TOKENS = 16_384  # larger micro-batches are hardly faster
FEWEST_TOKENS = 256
MOST_ROWS = 1024  # that a GPU decodes at once
RECOMPUTED_FROM = 4e8  # parameters


def room(free: int | None, *, promised: int = 0) -> int:
    """Give the room for a micro-batch or a KV cache. `free` is a GPU's free memory, or None on a CPU."""
    return CPU_BYTES if free is None else int(GPU_SHARE * (free - promised))


@frozen(kw_only=True)
class Footprint:
    """What a model takes, part by part. The weights, the optimiser and the reference can be sharded."""

    sizes: Sizes
    device: str
    precision: str
    lora_rank: int | None = None
    checkpointing: bool = False
    gpus: int = 1
    sampler: str = "native"
    optimizer: str = "adamw"

    @classmethod
    def of(cls, model: ModelSpec, sizes: Sizes, optimizer: str = "adamw") -> "Footprint":
        settings = ("device", "precision", "lora_rank", "checkpointing", "gpus", "sampler")
        return cls(sizes=sizes, optimizer=optimizer, **{name: getattr(model, name) for name in settings})

    @property
    def recomputes(self) -> bool:
        """In float32, one long rollout's activations would not fit a 24 GB card beside such a model."""
        is_large = self.sizes.native and self.sizes.parameters > RECOMPUTED_FROM and self.gpus == 1
        return self.checkpointing or (is_large and (self.device, self.precision) == ("cuda", "float32"))

    @property
    def itemsize(self) -> int:
        return 4 if self.precision == "float32" else 2

    @property
    def copy(self) -> int:
        """The weights in the precision of the compute."""
        return self.itemsize * self.sizes.parameters

    @property
    def trained(self) -> int:
        """The trained weights, in float32. Their gradients take as much."""
        sizes = self.sizes
        return 4 * (self.lora_rank * sizes.lora_width if self.lora_rank else sizes.parameters - sizes.frozen)

    @property
    def moments(self) -> int:
        """The optimiser's state. Muon keeps one moment, and AdamW two, as for Muon's embeddings."""
        embeddings = 0 if self.lora_rank else min(self.trained, 8 * self.sizes.vocabulary * self.sizes.hidden)
        return {"adamw": 2 * self.trained, "muon": self.trained + embeddings, "sgd": 0}[self.optimizer]

    @property
    def reference(self) -> int:
        if self.lora_rank and self.gpus == 1:  # The frozen weights serve.
            return 0
        return self.copy if self.sizes.native else 4 * self.sizes.parameters

    @property
    def loaded(self) -> int:
        """What a model holds on each device once it is loaded."""
        return (self.trained + (self.copy if self.lora_rank else 4 * self.sizes.frozen)) // self.gpus

    def added(self, *, trains: bool) -> int:
        """What it holds besides from the first step on: the sampler's copy, and all that training keeps."""
        for_sampling = self.copy if self.sizes.native or self.sampler != "native" else 0
        return for_sampling + ((self.trained + self.moments + self.reference) // self.gpus if trains else 0)

    @property
    def logits(self) -> int:
        """A chunk of logits with its gradient."""
        return CHUNK_LOGITS[self.device] * (4 + self.itemsize)

    @property
    def per_pass(self) -> int:
        """What a pass takes whatever its tokens: cast or fused weights, logits and the head's gradient."""
        sizes, head = self.sizes, self.sizes.vocabulary * self.sizes.hidden
        cast = self.copy * self._live_layers // sizes.layers // self.gpus
        return cast + self.logits + (0 if self.lora_rank else 4 * head)

    @property
    def per_token(self) -> int:
        """What autograd saves for a token, rounded up, with a margin for transformers' own layers."""
        sizes, margin = self.sizes, 1 if self.sizes.native and self.gpus == 1 else 3
        layer = (20 * sizes.hidden + 4 * sizes.intermediate) * self.itemsize * margin
        if self.recomputes:
            return 8 * sizes.hidden * sizes.layers + 2 * layer
        return (sizes.layers + 1) * layer

    @property
    def per_cached_token(self) -> int:
        """A token's keys and values. Only the native decoder on a GPU is sure to keep them in 16 bits."""
        itemsize = self.itemsize if self.sizes.native and self.device == "cuda" else 4
        return 2 * self.sizes.layers * self.sizes.keys * itemsize

    def update(self, tokens: int) -> int:
        """Give what an update on one sequence takes."""
        scores = 12 * self.sizes.eager_heads * tokens**2 * self._live_layers
        return self.per_pass + tokens * self.per_token + scores

    def micro_batch_tokens(self, free: int | None) -> int:
        """Size a micro-batch, given the `free` memory once the model is loaded."""
        spare = room(free, promised=self.added(trains=True) + self.per_pass)
        return min(MOST_TOKENS, max(FEWEST_TOKENS, spare // self.per_token))

    @property
    def training_total(self) -> int:
        """What training takes on all its devices together, with micro-batches of a CPU's size."""
        activations = self.micro_batch_tokens(None) * self.per_token
        return self.gpus * (self.loaded + self.added(trains=True) + activations + self.logits)

    def at_full_speed(self, updated: int, cached: int) -> int:
        """Give all that a run would take of a GPU, for so many tokens in an update and in the KV cache."""
        update = min(updated, MOST_TOKENS) * self.per_token
        held = self.loaded + self.added(trains=updated > 0) + self.per_pass
        return held + max(update, cached * self.per_cached_token)

    @property
    def _live_layers(self) -> int:
        return min(2, self.sizes.layers) if self.recomputes else self.sizes.layers


@frozen(kw_only=True)
class Demand:
    """What one run needs on each of its devices."""

    model: ModelSpec
    sizes: Sizes
    trained_tokens: int
    """The longest prompt and answer in training. It is 0 for a model that is only sampled."""
    sampled_tokens: int
    teacher_parameters: int = 0
    optimizer: str = "adamw"

    @property
    def held(self) -> int:
        """The weights, their copies and the optimiser, without which no step can be taken."""
        parts = Footprint.of(self.model, self.sizes, self.optimizer)
        return parts.loaded + parts.added(trains=self.trained_tokens > 0) + 4 * self.teacher_parameters

    @property
    def peak(self) -> int:
        """What it takes to train on one whole rollout at a time. With more memory it runs faster."""
        parts = Footprint.of(self.model, self.sizes)
        cache = int(self.sampled_tokens * parts.per_cached_token / GPU_SHARE)
        update = parts.update(self.trained_tokens) if self.trained_tokens else parts.logits
        return PROCESS + self.held + max(cache, update)
