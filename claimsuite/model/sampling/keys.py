"""Randomness as a function of what is being sampled, so that no draw depends on order or batching."""

from hashlib import shake_128
from operator import index

import numpy as np


def sample_keys(*parts: int | str, n: int) -> tuple[int, ...]:
    """`n` unsigned 64-bit keys, the same on every machine. A larger `n` only adds keys."""
    name = repr([str(part) if isinstance(part, str) else index(part) for part in parts])
    return tuple(np.frombuffer(shake_128(name.encode()).digest(8 * n), "<u8").tolist())


def uniforms(keys: np.ndarray, counters: np.ndarray) -> np.ndarray:
    """Output number `counter` of SplitMix64 (Steele et al., 2014) seeded with `key`, as float32 in [0, 1)."""
    z = keys + (counters.astype(np.uint64) + 1) * 0x9E3779B97F4A7C15
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB
    return ((z ^ (z >> 31)) >> 40).astype(np.float32) / 2**24
