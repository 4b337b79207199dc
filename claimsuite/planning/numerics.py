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
    source="ff97e821627f5874d5a8ab87048d60a7",
    results="35f985d1988ff6f81a4be360babe07b9",
)
GRADING = Numerics(
    ("claimsuite.scoring.grading", "claimsuite.tasks", "graders"),
    source="33e43860f0cd6b200e9b6d4f6c45ece7",
    results="170088fe01b1c00d6783e7a99819a211",
)
TRAINING = Numerics(
    (
        "claimsuite.training",
        "claimsuite.declare.rewards",
        "algorithms.types",
        "algorithms.prompts",
        *SAMPLING.modules,
        *GRADING.modules,
    ),
    source="e05961c47b08b1b11e7bb1f40af6116a",
    results="6bd4477893488230e6e1c97d9d2bfc19",
)
MATCHING = Numerics(
    ("claimsuite.data.matching",),
    source="309d0ed46d92e337d3293090703abc8d",
    results="dff2d5ef1b56a333b56d4cbe5da9b1a5",
)

# A method enters a key by its code. Edited functions that give the same results are mapped to their
# first versions here. tests/cache/test_upgrade.py holds each method's key.
SAME_RESULTS = {
    "096b7e701042195bee94978edb462e6b": "5047b6a5da9905ab612409baee3cce47",  # XRPO._seeded
    "85d8663aa80370398d90d41527213a42": "addf9176629159d0346169ce064d1dfc",  # IGRPO._refinement
}
