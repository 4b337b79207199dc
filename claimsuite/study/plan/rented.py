"""Times on a card that is not here, from its bandwidth and FLOPS and the overheads measured on an H100."""

from collections.abc import Sequence

from attrs import frozen

from claimsuite.jobs.costs import SAMPLE_BYTES_A_TOKEN
from claimsuite.jobs.runs import RunSpec
from claimsuite.jobs.work import Work
from claimsuite.model.memory import GPU_SHARE
from claimsuite.model.sizes import Sizes, sizes_of
from claimsuite.study.plan.timing import RunTiming, SampleTiming, Timings, run_shape, sample_shape
from claimsuite.workers.rentals import Rental

PROMPT_TOKENS = 100
# These three were fitted to the steps `standard`, `long` and `laptop` of docs/performance.md.
DECODED_LAYER_SECONDS = 3.6e-5
"""A layer's kernels take about this long to start from a graph, however little they do."""
PASSED_LAYER_SECONDS = 8e-4
"""The same in a forward pass, which has no graph."""
SHARE_OF_FLOPS = 0.29
TEST_ROWS = 256
STARTUP_SECONDS, GRADE_SECONDS = 60.0, 3e-4
BASIS = (
    "This is arithmetic, with one run at a time and every answer as long as its cap. It takes the card's "
    "memory bandwidth and FLOPS, with overheads fitted to three steps on an H100, and leaves out "
    "the methods' extra rollouts. Allow a factor of two either way, and less time for shorter answers."
)


@frozen
class Speed:
    """The seconds that a card should take."""

    card: Rental
    sizes: Sizes
    itemsize: int = 2

    def sampling(self, rows: int, tokens: int) -> float:
        """Each token reads all the weights, and each row's keys and values."""
        sizes, weights = self.sizes, self.itemsize * self.sizes.parameters
        a_token = 2 * sizes.layers * sizes.keys * self.itemsize
        at_once = min(rows, max(1, GPU_SHARE * self.card.gigabytes * 1e9 / 2 // (a_token * tokens)))
        read = weights + at_once * a_token * (PROMPT_TOKENS + tokens) / 2
        seconds = read / (self.card.terabytes_a_second * 1e12) + sizes.layers * DECODED_LAYER_SECONDS
        return rows / at_once * tokens * seconds

    def forward(self, tokens: int, updates: int) -> float:
        """A forward pass takes two operations for each weight and token, and a backward pass twice that."""
        teraflops = self.card.teraflops if self.itemsize == 2 else self.card.float32_teraflops
        products = 2 * self.sizes.parameters * tokens / (SHARE_OF_FLOPS * teraflops * 1e12)
        return products + updates * self.sizes.layers * PASSED_LAYER_SECONDS


def estimate(works: Sequence[Work], card: Rental, timings: Timings) -> None:
    """Add to `timings` what `timing.measure` would, from the models' configurations alone."""
    for work in works:
        model, sizes = work.model, sizes_of(work.model.files)
        if sizes is None or not sizes.native or model.sampler != "native" or model.gpus > 1:
            timings.skipped[f"{model.files.id}, as only the native code on one card has been measured"] = None
            continue
        speed = Speed(card, sizes, 4 if model.precision == "float32" else 2)
        tokens = work.grades[0].samples.decoding.max_new_tokens
        a_sample = speed.sampling(TEST_ROWS, tokens) / TEST_ROWS
        timing = SampleTiming(STARTUP_SECONDS, a_sample, GRADE_SECONDS, 0.0, SAMPLE_BYTES_A_TOKEN * tokens)
        timings.measured[sample_shape(work)] = timing
        if work.own_run:
            timings.measured[run_shape(work)] = _of_run(work.own_run, speed)
        elif work.run:
            timings.skipped["scripts, which a plan does not call. Nor are their rollouts counted"] = None


def _of_run(run: RunSpec, speed: Speed) -> RunTiming:
    train, tokens = run.training, run.training.max_new_tokens
    # Forward and backward; the old log-probs of all updates but the first; the reference; recomputation.
    passes = 3 + (1 - 1 / train.updates) + run.method.uses_reference + run.model.checkpointing
    rows = train.prompts * train.group_size
    step = speed.sampling(rows, tokens) + passes * speed.forward(rows * tokens, train.updates)
    curve_point = speed.sampling(train.curve_questions * train.curve_samples, tokens)
    return RunTiming(STARTUP_SECONDS, 0.0, 0.0, step, curve_point)
