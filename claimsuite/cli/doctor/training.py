"""Two steps of the toy on each device, held against transformers' own code on the CPU."""

import math
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from attrs import frozen

from algorithms import GRPO
from claimsuite.cache import Cache
from claimsuite.claim.builtin import TOY
from claimsuite.claim.claim import Claim
from claimsuite.claim.metrics import PassAt
from claimsuite.cli.doctor.machine import Line, usable_gpus
from claimsuite.errors import ClaimsuiteError
from claimsuite.jobs.runs import RunSpec
from claimsuite.study.options import Options
from claimsuite.study.problems import ProblemLoader
from claimsuite.study.resolving import resolve
from claimsuite.verdicts import AtLeast
from claimsuite.workers import Failure, Job, Pool, Unfinished
from claimsuite.workers.cards import USE_THE_CPU

STEPS = 2
SECONDS = 180
"""The limit for one device. The first use compiles kernels."""
ROLLOUTS = 16
LOG_LINES = 4
TOLERANCE = {"float32": 0.01, "bfloat16": 0.25}
"""The largest error of the gradient, as a share of its norm. A broken device gives about 1, or NaN."""


@frozen
class Trained:
    logprob_error: float
    gradient_error: float
    why_plain: str | None
    """Why the device's kernels were not used, if they were not."""


def trials() -> Iterator[Line]:
    for device in (*usable_gpus(), "cpu"):
        began = time.monotonic()
        try:
            with tempfile.TemporaryDirectory() as scratch:
                precision, ending = _try(device, Cache(Path(scratch)))
        except (ClaimsuiteError, OSError) as error:
            precision, ending = "", str(error)
        yield line_for(device, precision, ending, time.monotonic() - began)


def line_for(device: str, precision: str, ending: Trained | str, seconds: float) -> Line:
    fix = "Send this output in a bug report." + f" {USE_THE_CPU}" * (device != "cpu")
    if isinstance(ending, str):
        return Line(device, f"Training failed. {ending}", "failed", fix)
    text = (
        f"{STEPS} steps of the toy in {precision}, {seconds:.0f} s. Against transformers on the CPU, "
        f"log-probs differ by {ending.logprob_error:.1g} and the gradient by {ending.gradient_error:.2%}."
    )
    if not ending.gradient_error <= TOLERANCE[precision]:
        return Line(device, f"{text} That is more than rounding.", "failed", fix)
    if ending.why_plain:
        return Line(device, f"{text} It ran plain torch, because {ending.why_plain}.", "warning")
    return Line(device, text)


def _try(device: str, cache: Cache) -> tuple[str, Trained | str]:
    scale = TOY.with_training(steps=STEPS, questions=120, validation=0).with_evaluation(questions=1)
    scale = scale.with_model(precision="auto")  # as real models have it, and not the toy's float32
    claim = Claim(
        "The toy trains",
        arms={"grpo": GRPO()},
        seeds=[0],
        metric=PassAt(1),
        criterion=AtLeast("grpo", points=1),
        scales={"toy": scale},
    )
    spec = resolve(claim, Options(device=device), ProblemLoader(cache)).arms["grpo"].run(0)
    assert isinstance(spec, RunSpec)
    job = Job("trial", f"the trial on {device}", train, (spec, cache), cache.log_path("trial"))
    with Pool(device, workers=1, deadline=time.monotonic() + SECONDS, grace=1) as pool:
        ending = pool.run([job])["trial"]
    if isinstance(ending, Unfinished):
        ending = f"It did not finish within {SECONDS} s."
    if isinstance(ending, Failure):  # Its log is about to be deleted.
        last = ending.log.read_text(errors="replace").splitlines()[-LOG_LINES:]
        ending = f"{ending.message} Its log ends: {' / '.join(map(str.strip, last))}"
    return spec.model.precision, ending


def train(spec: RunSpec, cache: Cache) -> Trained:
    """Compare on the same weights and rollouts, since rounding sends two runs down different paths."""
    import torch
    from transformers import AutoModelForCausalLM

    from claimsuite.model.kernels.ops import why_plain
    from claimsuite.model.loading import pretrained
    from claimsuite.train.run import Run
    from claimsuite.train.scoring import rows

    run = Run(spec, cache)
    for _ in range(1 + STEPS):  # The loop itself holds the sampler against the forward pass.
        run.advance()
    groups, policy = spec.method.collect(run.trainer), run.runtime.policy
    scored = rows([group[0] for group in groups[:ROLLOUTS]])
    found_BT = policy.score(scored, temperature=1.0).logprobs_BT
    found_BT.sum().backward()

    plain = pretrained(AutoModelForCausalLM, policy.path, "weights", dtype=torch.float32)
    plain.load_state_dict(policy.module.state_dict())
    errors = []
    for found_T, (prompt, completion) in zip(found_BT.detach().cpu(), scored, strict=True):
        logits_TV = plain(torch.tensor([prompt + completion])).logits[0, len(prompt) - 1 : -1]
        expected_T = logits_TV.log_softmax(1)[range(len(completion)), list(completion)]
        expected_T.sum().backward()
        errors.append(float((found_T[: len(completion)] - expected_T.detach()).abs().max()))
    found, expected = (
        torch.cat([weight.grad.cpu().flatten() for weight in model.parameters()])
        for model in (policy.module, plain)
    )
    error = float((found - expected).norm() / expected.norm())
    return Trained(max(errors), error if math.isfinite(error) else math.inf, why_plain(policy.device))
