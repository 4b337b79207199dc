"""Keeps runs from filling the disk, and the cache under the limit that the user gives it."""

import shutil
from collections.abc import Collection, Sequence

from claimsuite.cache import Cache
from claimsuite.cache.entry import WEIGHTS
from claimsuite.errors import CacheError
from claimsuite.files import nearest_existing

LIMIT_ADVICE = (
    "--claim-cache-gb N keeps the cache under N GB: it drops the weights that no pending work needs, and "
    "keeps the scores."
)


def free_bytes(cache: Cache) -> int:
    return shutil.disk_usage(nearest_existing(cache.root)).free


def refuse_to_fill(cache: Cache, weights: Sequence[int], checkpoints: int, limit_gb: float | None) -> None:
    """`weights` holds the bytes of each run that is yet to be stored. `checkpoints` is in bytes too."""
    stored = sum(weights)
    if limit_gb:
        stored = min(stored, max(0, int(1e9 * limit_gb) - sum(entry.size for entry in cache.entries())))
    needed = stored + checkpoints
    if needed > (free := free_bytes(cache)):
        advice = "Lower --claim-cache-gb." if limit_gb else LIMIT_ADVICE
        raise CacheError(
            f"The next {len(weights)} runs and their checkpoints would take {needed / 1e9:.3g} GB, and the "
            f"disk of {cache.root} has {free / 1e9:.3g} GB free, so they were not started. {advice} "
            "Or give fewer --claim-workers, or set CLAIMSUITE_CACHE to a larger disk."
        )


def thin(cache: Cache, limit_gb: float, needed: Collection[str], coming: int) -> None:
    """Leave room for `coming` bytes. Those least lately used go first, but never a run that is `needed`."""
    entries = sorted(cache.entries(), key=lambda entry: entry.last_used)
    excess = sum(entry.size for entry in entries) + coming - 1e9 * limit_gb
    for entry in entries:
        if excess > 0 and entry.kind == "run" and entry.has_weights and entry.spec_key not in needed:
            excess -= (entry.path / WEIGHTS).stat().st_size
            cache.drop_weights(entry)
