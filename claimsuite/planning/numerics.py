"""claimsuite's own code as an input to cache keys.

An edit to that code retrains, unless it is vouched for here. So an upgrade that computes what the last
release did keeps the user's runs, while a local experiment with the loop is never served stale ones.
"""

from functools import cache

from attrs import frozen

from claimsuite.cache import source_fingerprint


@frozen
class Numerics:
    modules: tuple[str, ...]
    source: str
    """The fingerprint of their source as it is shipped."""
    results: str
    """That of the first source to give the same results, under which users have stored them."""

    @property
    def fingerprint(self) -> str:
        found = _source_fingerprint(*self.modules)
        return self.results if found == self.source else found


_source_fingerprint = cache(source_fingerprint)

# After an edit, tests/cache/test_upgrade.py gives the new `source`.
SAMPLING = Numerics(
    ("claimsuite.models", "claimsuite.sampling", "claimsuite.scoring.sampling"),
    source="9aa9aa8e76a3991f24395a0913b5c265",
    results="35f985d1988ff6f81a4be360babe07b9",
)
GRADING = Numerics(
    ("claimsuite.scoring.grading", "graders"),
    source="6eed1df31ecd950a7380a982110103d4",
    results="170088fe01b1c00d6783e7a99819a211",
)
TRAINING = Numerics(
    (
        "claimsuite.training",
        "claimsuite.declare.rewards",
        "algorithms.types",
        *SAMPLING.modules,
        *GRADING.modules,
    ),
    source="d745d78f560692e0847b452356f97d39",
    results="6bd4477893488230e6e1c97d9d2bfc19",
)
