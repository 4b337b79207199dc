"""Rough sizes of work, for the queue, the progress bar and the disk."""

from collections.abc import Sequence
from math import ceil, inf

from claimsuite.jobs.lookup import Lookup
from claimsuite.jobs.runs import RunSpec
from claimsuite.jobs.samples import SampleSpec
from claimsuite.jobs.scripts import ScriptSpec
from claimsuite.jobs.work import Work
from claimsuite.model.memory import MOST_ROWS, Footprint
from claimsuite.model.sizes import sizes_of
from claimsuite.train.training import Training
from claimsuite.workers.devices import GB

_TRAINING_FACTOR = 4
"""A token that is sampled and trained on costs this many that are only sampled."""
_TINY_GB = 0.05
"""A model this small shares a GPU whatever else its run holds."""
_QUESTION_TOKENS = 512
"""A test question has no limit of its own, and is taken to be this long."""
SAMPLE_BYTES_A_TOKEN = 1.0
"""A token is about four characters, which compress to a quarter."""


def relative_cost(works: Sequence[Work], lookup: Lookup) -> float:
    """Estimate a job's length, as the number of tokens that it may sample."""
    specs = {spec.samples.key: spec.samples for work in works for spec in work.grades}.values()
    cost = sum(len(spec.problems) * spec.samples * spec.decoding.max_new_tokens for spec in specs)
    if (run := works[0].run) and lookup.stored(run) is None:
        train = run.training
        steps = run.steps if isinstance(run, RunSpec) else train.steps  # A script is taken to do as we would.
        cost += _TRAINING_FACTOR * steps * train.prompts * train.group_size * train.max_new_tokens
    return float(cost)


def memory_gb(works: Sequence[Work]) -> float | None:
    """Estimate a job's memory. One of unknown size runs alone, and None asks for a whole GPU."""
    model, run = works[0].model, works[0].run
    if (sizes := sizes_of(model.files)) is None:
        return inf
    parts = Footprint.of(model, sizes)
    if model.device == "cpu":
        return parts.training_total / GB
    if isinstance(run, ScriptSpec) or model.sampler != "native":
        return None
    if model.files.gigabytes < _TINY_GB:
        return parts.training_total / GB
    if not sizes.native or (run and (run.teacher_model or set(run.embedders) - {"tfidf"})):
        return None
    cached = max(_cached_tokens(spec.samples) for work in works for spec in work.grades)
    return parts.at_full_speed(_updated_tokens(run.training) if run else 0, cached) / GB


def _updated_tokens(train: Training) -> int:
    """Count the most tokens in an update, which holds each of its prompts once."""
    prompts = train.prompts if train.shuffle else ceil(train.prompts / train.updates)
    rollouts = ceil(train.prompts * train.group_size / train.updates)
    return min(prompts, rollouts) * train.max_prompt_tokens + rollouts * train.max_new_tokens


def _cached_tokens(spec: SampleSpec) -> int:
    rows = min(MOST_ROWS, len(spec.problems) * spec.samples)
    return rows * spec.decoding.max_new_tokens + ceil(rows / spec.samples) * _QUESTION_TOKENS


def weights_bytes(run: RunSpec | ScriptSpec) -> int | None:
    """Give the size of a run's stored weights. A script is taken to leave a whole model in float32."""
    model = run.model
    sizes = sizes_of(model.files, trained=model.trained)
    return Footprint.of(model, sizes).trained if sizes else None


def checkpoint_bytes(run: RunSpec | ScriptSpec) -> int:
    """Count the weights, Adam's two moments and the copies for `lag`, twice while one replaces another."""
    return 2 * (3 + ceil(run.training.lag / run.training.updates)) * (weights_bytes(run) or 0)
