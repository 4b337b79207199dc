"""Arms: the things that a claim compares."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import field, frozen

from algorithms import Method
from claimsuite import validation as valid
from claimsuite.claim.scale import Model, Scale, Training, as_model
from claimsuite.errors import DeclarationError


@frozen
class Untrained:
    """The scale's model as it is. A seed changes only its sampling."""


@frozen
class Checkpoints:
    """Models trained elsewhere: a folder name holding `{seed}`, or a mapping from seeds to folders."""

    folders: str | os.PathLike[str] | Mapping[int, str | os.PathLike[str]] = field(
        validator=valid.requires(
            lambda value: isinstance(value, str | os.PathLike | Mapping),
            'a name such as "runs/seed{seed}", or {0: folder, 1: folder}',
        )
    )

    def folder(self, seed: int) -> str:
        if not isinstance(self.folders, Mapping):
            return str(self.folders).replace("{seed}", str(seed))
        if seed not in self.folders:
            raise DeclarationError(
                f"Checkpoints has folders for seeds {sorted(self.folders)}, but none for seed {seed}. "
                "Give the claim those seeds."
            )
        return str(Path(self.folders[seed]))

    def check_seeds(self, arm: str, seeds: Sequence[int]) -> None:
        if (count := len(set(map(self.folder, seeds)))) < len(seeds):
            raise DeclarationError(
                f"Arm {arm!r} has {count} checkpoint(s) for {len(seeds)} seeds, and one model cannot stand "
                "for several runs. Put {seed} in the folder's name, or give fewer seeds."
            )


ScoreFunction = Callable[[int], Sequence[float]]
Subject = Method | Untrained | Checkpoints | ScoreFunction


@frozen(init=False)
class Arm:
    """A method, `Untrained()`, `Checkpoints(...)` or function, with its own model or `Training` settings.

    A list of rates for `lr` is a grid, from which one is chosen on validation questions.
    """

    subject: Subject
    model: Model | str | None
    training: Mapping[str, Any]
    grid: tuple[float, ...]

    def __init__(self, subject: Subject, /, *, model: Model | str | None = None, **training: Any) -> None:
        _check_subject(subject, model, training)
        grid = _grid(training.pop("lr")) if isinstance(training.get("lr"), list | tuple) else ()
        valid.check_values(Training, training, self)
        if model is not None:
            as_model(model)
        self.__attrs_init__(subject, model, training, grid)

    def applied_to(self, scale: Scale) -> Scale:
        if isinstance(self.model, Model):
            scale = valid.changed(scale, {"model": self.model})
        elif self.model is not None:
            scale = scale.with_model(id=self.model, revision=None)
        return scale.with_training(**self.training)


def _grid(rates: Sequence[Any]) -> tuple[float, ...]:
    if not all(valid.is_number(rate) and rate > 0 for rate in rates) or len(set(rates)) < 2:
        raise DeclarationError(f"Arm: a grid needs two or more learning rates above 0, not {rates!r}.")
    return tuple(sorted(set(rates)))


def _check_subject(subject: Any, model: Any, training: Mapping[str, Any]) -> None:
    if isinstance(subject, type):
        raise DeclarationError(f"An arm needs an instance: write {subject.__name__}(), with the brackets.")
    if isinstance(subject, Method):
        return
    if not (isinstance(subject, Untrained | Checkpoints) or callable(subject)):
        raise DeclarationError(
            "An arm is a method such as GRPO(), Untrained(), Checkpoints(...) or a function from a seed to "
            f"scores, not {subject!r}."
        )
    if training:
        raise DeclarationError(f"Arm: {', '.join(training)} cannot take effect on an arm not trained here.")
    if model is not None and not isinstance(subject, Untrained):
        raise DeclarationError("Arm: model cannot take effect on checkpoints or on a function.")


def as_arms(arms: Any) -> dict[str, Arm]:
    if not isinstance(arms, Mapping) or not arms or not all(isinstance(name, str) for name in arms):
        raise DeclarationError(f'Claim: arms must map names to arms, as in {{"grpo": GRPO()}}, not {arms!r}.')
    return {name: arm if isinstance(arm, Arm) else Arm(arm) for name, arm in arms.items()}
