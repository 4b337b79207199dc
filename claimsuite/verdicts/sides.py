"""What a criterion may compare: an arm by name, or the difference of two."""

from collections.abc import Mapping
from typing import Any

import attrs

from claimsuite.errors import DeclarationError
from claimsuite.verdicts.interval import Terms
from claimsuite.verdicts.scores import Scores


def check_side(owner: Any, _field: Any, side: Any) -> None:
    """An attrs validator for a field that holds an arm's name or a Gain."""
    if not isinstance(side, Gain) and not (isinstance(side, str) and side):
        raise DeclarationError(
            f"{type(owner).__name__} takes an arm's name, such as 'grpo', or Gain('grpo', 'base'), "
            f"not {side!r}. Methods go in the claim's arms={{name: method}}."
        )


@attrs.frozen
class Gain:
    """The difference a - b, usable wherever an arm is."""

    a: "str | Gain" = attrs.field(validator=check_side)
    b: "str | Gain" = attrs.field(validator=check_side)

    def __attrs_post_init__(self) -> None:
        check_distinct(self, self.a, self.b)

    def __str__(self) -> str:
        return f"({self.a} - {self.b})"


Side = str | Gain


def check_distinct(owner: object, *sides: Side) -> None:
    """Refuse to compare an arm with itself."""
    for position, side in enumerate(sides):
        if side in sides[:position]:
            raise DeclarationError(f"{type(owner).__name__} names {side} twice. Name different arms.")


def weights(*weighted: tuple[float, Side]) -> dict[str, float]:
    """Each arm's weight in a weighted sum of sides."""
    total: dict[str, float] = {}
    for weight, side in weighted:
        inner = {side: weight} if isinstance(side, str) else weights((weight, side.a), (-weight, side.b))
        for arm, part in inner.items():
            total[arm] = total.get(arm, 0.0) + part
    return total


def terms(scores: Mapping[str, Scores], *weighted: tuple[float, Side]) -> Terms:
    """A weighted sum of sides, ready for `IntervalRule.bounds`."""
    return [(weight, scores[arm]) for arm, weight in weights(*weighted).items()]


def mean(scores: Mapping[str, Scores], side: Side) -> float:
    return sum(weight * arm.mean for weight, arm in terms(scores, (1, side)))


def pairs(*sides: Side) -> tuple[tuple[str, str], ...]:
    """The arms set against each other: those within each gain, and the leading arms of the sides."""
    inner = [pair for side in sides if isinstance(side, Gain) for pair in pairs(side.a, side.b)]
    leading = [next(iter(weights((1, side)))) for side in sides]
    across = [(a, b) for position, a in enumerate(leading) for b in leading[position + 1 :] if a != b]
    return tuple(dict.fromkeys(across + inner))
