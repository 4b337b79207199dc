"""Keeping within the disk, and under a limit on the cache."""

import re

from algorithms import GRPO
from claimsuite import Arm, Untrained
from claimsuite.study import disk
from claimsuite.workers import Pool

ARMS = {"grpo": GRPO(beta=0), "base": Untrained()}
TOY_BYTES = 4 * 429_792


def test_runs_that_would_fill_the_disk_are_refused_before_any_is_trained(
    judge, declare, brief, cache, monkeypatch
):
    monkeypatch.setattr(disk, "free_bytes", lambda _: int(14.5 * TOY_BYTES))
    monkeypatch.setattr(Pool, "workers_for", lambda *_: 2)
    ending = judge(declare(ARMS))
    assert judge.trained == 0
    # Three runs' weights, and six times as much for each of two that train.
    assert re.search("3 runs and their checkpoints would take 0.0258 GB.*--claim-cache-gb", ending.message)
    lagging = judge(declare(ARMS | {"grpo": Arm(GRPO(beta=0), lag=8, updates=2)}))
    assert "would take 0.0533 GB" in lagging.message  # Each of two checkpoints holds four more copies.
    assert judge(declare(ARMS), cache_gb=2 * TOY_BYTES / 1e9).scores


def test_a_limit_drops_weights_but_keeps_scores_and_what_pending_runs_start_from(judge, declare, cache):
    arms = {"later": Arm(GRPO(), start="first"), "base": Untrained(), "first": GRPO(beta=0)}
    options = {"cache_gb": 2.5 * TOY_BYTES / 1e9, "skip_rivals": True}
    first = judge(declare(arms), **options)
    assert judge.trained == 6
    assert sum(entry.size for entry in cache.entries()) <= 2.5 * TOY_BYTES
    again = judge(declare(arms), **options)
    assert (judge.trained, again.verdict.effect) == (0, first.verdict.effect)
