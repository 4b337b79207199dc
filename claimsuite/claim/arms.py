"""Arms: the things that a claim compares."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from attrs import frozen

from algorithms import Method
from claimsuite import validation as valid
from claimsuite.claim.arm_kinds import ArmKind, kind_of
from claimsuite.claim.scale import Model, Scale, Training, as_model
from claimsuite.errors import DeclarationError

Subject = Method | ArmKind | Callable[[int], Sequence[float]]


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
        kind = kind_of(subject)
        if training and kind.method is None:
            raise DeclarationError(
                f"Arm: {', '.join(training)} cannot take effect on an arm not trained here."
            )
        if model is not None and not kind.takes_model:
            raise DeclarationError("Arm: model cannot take effect on checkpoints or on a function.")
        grid = _grid(training.pop("lr")) if isinstance(training.get("lr"), list | tuple) else ()
        valid.check_values(Training, training, self)
        if model is not None:
            as_model(model)
        self.__attrs_init__(subject, model, training, grid)

    @property
    def kind(self) -> ArmKind:
        return kind_of(self.subject)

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


def as_arms(arms: Any) -> dict[str, Arm]:
    if not isinstance(arms, Mapping) or not arms or not all(isinstance(name, str) for name in arms):
        raise DeclarationError(f'Claim: arms must map names to arms, as in {{"grpo": GRPO()}}, not {arms!r}.')
    return {name: arm if isinstance(arm, Arm) else Arm(arm) for name, arm in arms.items()}
