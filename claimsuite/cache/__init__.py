"""Results stored under a hash of everything that decides them."""

from claimsuite.cache.checkpoints import CheckpointStore
from claimsuite.cache.entry import Entry
from claimsuite.cache.files import files_fingerprint
from claimsuite.cache.fingerprints import fingerprint
from claimsuite.cache.sources import source_fingerprint
from claimsuite.cache.store import Cache

__all__ = ["Cache", "CheckpointStore", "Entry", "files_fingerprint", "fingerprint", "source_fingerprint"]
