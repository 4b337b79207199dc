"""The optimiser's side of a step: mini-batches, micro-batches and gradients.

Array names end in their axes: B rollouts, T completion tokens.
"""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from itertools import filterfalse
from typing import Any, TypeVar

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor

from algorithms.types import Batch, Floats, Log, LogitFunction, Rollout, Scored, Target, Trainer
from claimsuite.errors import RunError
from claimsuite.model.kernels.products import tensor_float32
from claimsuite.model.optimizer import Optimizer, OptimizerSettings, hidden_matrices
from claimsuite.model.policy import Policy
from claimsuite.model.runtime import DivergedError, Runtime, not_finite
from claimsuite.train.log import StepLog
from claimsuite.train.origins import Origin, Origins
from claimsuite.train.schedule import Stream, deal, learning_rate
from claimsuite.train.scoring import Outputs, forward, rows
from claimsuite.train.setup import Setup
from claimsuite.usercode.calls import timed
from claimsuite.usercode.fingerprints import trace

MAX_CORRECTION = 2.0
"""The cap on the importance weight that corrects for the gap between the sampler and the trainer."""
SAME_POLICY = 1e-4
"""A log-ratio below this is rounding, not a change of policy."""

MOST_LOSS_SCALE = 2.0**16
"""In float16 the loss is multiplied by up to this, so that small gradients do not round to zero."""
STEPS_TO_DOUBLE = 20

_T = TypeVar("_T")


class Learner:
    """The trainable weights, the method's head and their optimiser."""

    passes_ahead = True
    """Whether a forward pass that `before_update` asks for may keep its activations for the loss."""

    def __init__(self, spec: Setup, runtime: Runtime, accelerator: Accelerator) -> None:
        method = spec.training.added_to(spec.method)
        self.method = timed(method) if trace(spec.method).foreign else method
        self.teacher: Policy | None = None
        self.origins = Origins()
        self._training, self._declared = spec.training, spec.method
        self._runtime, self._policy, self._accelerator = runtime, runtime.policy, accelerator
        # The policy's forward passes in this update, and the reference's log-probs in this step.
        self._passes: list[tuple[Sequence[Rollout], Tensor]] = []
        self._of_reference: dict[Rollout, Floats] = {}
        # While `before_update` runs, its mini-batch; then the pass that it made ahead of the loss, if any.
        self._coming: list[Target] = []
        self._ahead: tuple[list[Rollout], Outputs] | None = None
        torch.manual_seed(spec.seed)
        self.head = self.method.head(self._policy.hidden_size)
        self.parameters = dict(self._policy.trainable())
        if self.head is not None:
            self.parameters |= dict(self.head.to(self._policy.device).named_parameters(prefix="head"))
        training = spec.training
        self._optimizer_settings = OptimizerSettings(
            training.optimizer, training.betas, training.epsilon, training.weight_decay
        )
        matrices = hidden_matrices(self._policy.module) if training.optimizer == "muon" else ()
        self.optimizer = Optimizer(self.parameters, self._optimizer_settings, matrices)
        self._seed, self._step_number = spec.seed, 0
        self._is_float16 = spec.model.precision == "float16"
        self.loss_scale = MOST_LOSS_SCALE if self._is_float16 else 1.0

    def score(
        self,
        rollouts: Sequence[Rollout],
        *,
        reference: bool = False,
        teacher: bool = False,
        entropy: bool = False,
        of_logits: LogitFunction | None = None,
    ) -> list[Scored]:
        if teacher and self.teacher is None:
            raise RunError("The method asked for its teacher's scores. Make its `uses_teacher` true.")
        model = self.teacher if teacher and self.teacher else self._policy
        wanted: dict[str, Any] = {"reference": reference, "entropy": entropy, "function": of_logits}
        wanted["head"] = None if reference or teacher else self.head

        def attempt() -> list[Scored]:
            self._ahead = None
            shared = [] if reference or teacher or of_logits else self._first_of_loss(rollouts)
            scored: dict[Rollout, Scored] = {}
            rest = [*filterfalse(set(shared).__contains__, rollouts)]
            for indices in self._micro_batches(rest):
                part = [rest[at] for at in indices]
                with torch.no_grad():
                    scored |= forward(model, part, self._training.temperature, **wanted).by_rollout(part)
            if shared:  # It comes last, so that its activations are not held during the other passes.
                with torch.enable_grad():
                    self._ahead = shared, self._forward_for_loss(shared, entropy=entropy)
                scored |= self._ahead[1].by_rollout(shared)
            return [scored[rollout] for rollout in rollouts]

        return self._within_memory(attempt)

    def _first_of_loss(self, rollouts: Sequence[Rollout]) -> list[Rollout]:
        """Return the coming loss's first micro-batch if it is among these, so that one pass serves both."""
        active = [target.rollout for target in self._active(self._coming)]
        first = [active[at] for at in next(self._micro_batches(active, self.method.together), [])]
        return first if set(first) <= set(rollouts) else []

    def _forward_for_loss(self, rollouts: list[Rollout], *, entropy: bool = False) -> Outputs:
        ahead, self._ahead = self._ahead, None
        if ahead and ahead[0] == rollouts:
            return ahead[1]
        del ahead
        return forward(
            self._policy,
            rollouts,
            self._training.temperature,
            head=self.head,
            entropy=entropy or self.method.uses_entropy,
            function=self.method.logit_function(),
            teacher=self.teacher,
        )

    def logprobs(self, rollouts: Sequence[Rollout], *, reference: bool = False) -> list[Floats]:
        """Give each rollout's log-probs, without a new pass for those that have just been scored."""
        known = self._of_reference if reference else self._just_scored()
        if missing := [rollout for rollout in rollouts if rollout not in known]:
            fresh = self.score(missing, reference=reference)
            known.update((each, own.logprobs_T) for each, own in zip(missing, fresh, strict=True))
        return [known[rollout] for rollout in rollouts]

    def _just_scored(self) -> dict[Rollout, Floats]:
        return {
            rollout: row_T[: rollout.length]
            for scored, logprobs_BT in self._passes
            for rollout, row_T in zip(scored, logprobs_BT.cpu().numpy(), strict=True)
        }

    def learn(
        self,
        groups: list[list[Target]],
        trainer: Trainer,
        step: int,
        inspect: Callable[[], None] | None = None,
        after_update: Callable[[int], None] = lambda _: None,
    ) -> None:
        """Deal the targets into mini-batches, and take an optimiser step on each.

        `inspect` is called once, just before the weights first change. `after_update` is called for each of
        the step's declared updates, taken or not, with its number in the run.
        """
        rng, self._step_number = np.random.default_rng([self._seed, Stream.UPDATES, step]), step
        mini_batches = deal(groups, self._training, self.method.together, rng)
        if self._is_float16 and step % STEPS_TO_DOUBLE == 0:
            self.loss_scale = min(2 * self.loss_scale, MOST_LOSS_SCALE)
        old, self._of_reference = self._old_logprobs(mini_batches), {}
        if self._needs_reference:  # Taken together, a group's rollouts share far more of their prefixes.
            active = (target for targets in mini_batches for target in self._active(targets))
            self.logprobs([target.rollout for target in active], reference=True)
        if inspect and not mini_batches:
            inspect()
        for number in range(self._training.updates):
            if number < len(mini_batches):
                self._coming = mini_batches[number] if self.passes_ahead else []
                targets = self.method.before_update(mini_batches[number], trainer)
                self._coming = []
                self.accumulate(targets, old if number else None, trainer.log)
                if inspect and number == 0:
                    inspect()
                self._step(trainer.log)
            after_update((step - 1) * self._training.updates + number + 1)

    def accumulate(self, targets: list[Target], old: dict[Rollout, Floats] | None, log: Log) -> None:
        """Give the parameters a mini-batch's gradient. With no `old` log-probs, no weight has moved."""
        active = self._active(targets)
        log.count("trained_rollouts", len(active))
        totals = {"rollouts": len(targets), "tokens": sum(target.rollout.length for target in targets)}

        def attempt() -> StepLog:
            self._zero_grad()
            self._passes.clear()
            counters = StepLog()  # apart, so that an attempt which fails counts nothing
            for indices in self._micro_batches([target.rollout for target in active], self.method.together):
                batch = self._batch([active[index] for index in indices], old, counters, totals)
                loss = self.method.loss(batch)
                with tensor_float32(True):
                    self._accelerator.backward(loss * self.loss_scale if self._is_float16 else loss)
            return counters

        counters = self._within_memory(attempt)
        # An update that overflows is made again and not skipped, so that every arm takes all its updates.
        while self._is_float16 and not math.isfinite(self._norm()):
            if self.loss_scale <= 1:
                raise not_finite("The gradient is not finite, even with no loss scale.", "float16")
            self.loss_scale /= 4
            counters = self._within_memory(attempt)
        counters.add_to(log)

    def _within_memory(self, attempt: Callable[[], _T]) -> _T:
        """The micro-batches' size is an estimate, and another process may have come to the GPU since."""
        while True:
            try:
                return attempt()
            except torch.OutOfMemoryError as error:
                if not self._policy.halve_micro_batches():
                    raise RunError(
                        "The GPU has no room to train even on one rollout at a time. Set the model's "
                        f"checkpointing=True or a lora_rank, lower max_new_tokens, or free the GPU. {error}"
                    ) from error
            logging.getLogger(__name__).warning(
                "Out of memory. Trying micro-batches of %d tokens.", self._policy.micro_batch_tokens
            )

    def _step(self, log: Log) -> None:
        for parameter in self.parameters.values():
            if parameter.grad is None:  # Momentum acts as it would had no forward pass been skipped.
                parameter.grad = torch.zeros_like(parameter)
        norm = self._clip()
        if not math.isfinite(norm):
            raise DivergedError("The gradient is not finite.")
        log.mean("grad_norm", norm)
        self._move(learning_rate(self._training, self._declared, self._step_number))
        self._passes.clear()
        self._ahead = None
        self._runtime.weights_changed()

    def _move(self, lr: float) -> None:
        self.optimizer.step(lr)

    def _clip(self) -> float:
        """Clip the gradient, and return the norm that it had."""
        if self._is_float16:
            torch._foreach_div_(self._gradients(), self.loss_scale)
        return float(
            self._accelerator.clip_grad_norm_(self.parameters.values(), self._training.max_grad_norm)
        )

    def _gradients(self) -> list[Tensor]:
        return [each.grad for each in self.parameters.values() if each.grad is not None]

    def _norm(self) -> float:
        return float(torch.nn.utils.get_total_norm(self._gradients()))

    def _zero_grad(self) -> None:
        self.optimizer.zero_grad()

    @property
    def _needs_reference(self) -> bool:
        """An offline method's old log-probs are the reference's, unless the sampler gave those exactly."""
        return self.method.uses_reference or (self.method.offline and not self._runtime.sampler.exact)

    def _active(self, targets: list[Target]) -> list[Target]:
        size = self.method.together
        units = [targets[start : start + size] for start in range(0, len(targets), size)]
        return [target for unit in units if any(map(self.method.gives_gradient, unit)) for target in unit]

    def _old_logprobs(self, mini_batches: list[list[Target]]) -> dict[Rollout, Floats]:
        """The first mini-batch needs no old log-probs, as the weights have not changed since sampling."""
        if self.method.offline:
            return {}
        rollouts = [target.rollout for targets in mini_batches[1:] for target in self._active(targets)]
        rollouts = [rollout for rollout in rollouts if self.origins.of(rollout) is Origin.POLICY]
        if self._runtime.sampler.exact:
            return {rollout: rollout.logprobs_T for rollout in rollouts}
        return {
            rollout: scored.logprobs_T for rollout, scored in zip(rollouts, self.score(rollouts), strict=True)
        }

    def _micro_batches(self, rollouts: Sequence[Rollout], together: int = 1) -> Iterator[list[int]]:
        if rollouts:
            yield from self._policy.micro_batches(rows(rollouts), together)

    def _batch(
        self, targets: list[Target], old: dict[Rollout, Floats] | None, log: Log, totals: dict[str, int]
    ) -> Batch:
        method, rollouts = self.method, [target.rollout for target in targets]

        def padded(values: Sequence[Any]) -> Tensor:
            array_BT = np.zeros((len(rollouts), max(rollout.length for rollout in rollouts)), np.float32)
            for row, (rollout, value) in enumerate(zip(rollouts, values, strict=True)):
                array_BT[row, : rollout.length] = value
            return torch.from_numpy(array_BT).to(self._policy.device, non_blocking=True)

        mask_BT = padded([1.0] * len(rollouts))
        ref_BT = padded(self.logprobs(rollouts, reference=True)) if self._needs_reference else None
        logprobs_BT, values_BT, entropy_BT, of_logits_BT = self._forward_for_loss(rollouts)
        self._passes.append((rollouts, logprobs_BT.detach()))
        if method.offline:
            old_BT = padded([rollout.logprobs_T for rollout in rollouts]) if ref_BT is None else ref_BT
        else:
            old_BT = padded([(old or {}).get(rollout, rollout.logprobs_T) for rollout in rollouts])
            if old is None:
                fresh_BT = padded([self.origins.of(rollout) is Origin.POLICY for rollout in rollouts])
                old_BT = logprobs_BT.detach().where(fresh_BT > 0, old_BT)
            if not self._runtime.sampler.exact:
                logprobs_BT = _corrected(
                    logprobs_BT, old_BT - padded([rollout.logprobs_T for rollout in rollouts])
                )
        _log_ratios((logprobs_BT.detach() - old_BT) * mask_BT, mask_BT, log)
        return Batch(
            logprobs_BT=logprobs_BT,
            old_logprobs_BT=old_BT,
            ref_logprobs_BT=ref_BT,
            values_BT=None if values_BT is None else values_BT * mask_BT,
            mask_BT=mask_BT,
            advantages_BT=padded([target.advantage for target in targets]),
            extras={name: padded([target.extras[name] for target in targets]) for name in targets[0].extras},
            max_new_tokens=self._training.max_new_tokens,
            log=log,
            entropy_BT=entropy_BT if method.uses_entropy else None,
            of_logits_BT=of_logits_BT,
            step=self._step_number,
            steps=self._training.steps,
            **totals,
        )


def _corrected(logprobs_BT: Tensor, gap_BT: Tensor) -> Tensor:
    """Truncated importance sampling, put on the gradient alone so that it serves every loss alike."""
    weight_BT = gap_BT.exp().clamp(max=MAX_CORRECTION)
    return logprobs_BT.detach() + weight_BT * (logprobs_BT - logprobs_BT.detach())


def _log_ratios(log_ratio_BT: Tensor, mask_BT: Tensor, log: Log) -> None:
    shift_BT = log_ratio_BT.expm1()  # ratio - 1, and 0 on padding
    sums = [mask_BT.sum(), shift_BT.sum(), shift_BT.abs().sum(), (log_ratio_BT.abs() > SAME_POLICY).sum()]
    tokens, shift, spread, off_policy = torch.stack(sums).tolist()
    log.mean("ratio", tokens + shift, tokens)
    log.mean("ratio_spread", spread, tokens)
    log.count("off_policy_tokens", off_policy)
