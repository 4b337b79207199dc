"""The result of judging a claim."""

import math
from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Any

import attrs
import cattrs

from claimsuite.checks.check import Reason
from claimsuite.verdicts.scores import as_tuple

THESE_QUESTIONS = "on these questions only"
UNFINISHED = "unfinished"
SKIPPED = "--claim-skip-rivals was given."
"""The obstacle of a retest that the user left out."""


class Outcome(StrEnum):
    REPRODUCED = "reproduced"
    NOT_REPRODUCED = "not reproduced"
    INCONCLUSIVE = "inconclusive"


@attrs.frozen
class Verdict:
    """An outcome with the evidence for it. Effects on an accuracy are in points."""

    verdict: Outcome = attrs.field(converter=Outcome)
    effect: float | None = None
    interval: tuple[float, float] | None = None
    """The interval, if there is one. An end that the data leave open is infinite, and null in JSON."""
    reasons: tuple[Reason, ...] = attrs.field(default=(), converter=as_tuple)
    level: float | None = None
    """The interval's confidence level, such as 0.95."""
    unit: str = ""
    """`points`, `ratio`, `times`, or empty for the metric's own unit."""
    claimed: float | None = None
    """The claimed effect, margin or threshold, on the scale of `effect`."""
    null: float | None = None
    """The value of `effect` that means no effect."""
    statement: str = ""
    """The evidence in a sentence, with its scope."""
    parts: tuple["Verdict", ...] = attrs.field(default=(), converter=as_tuple)
    """The verdicts on the parts of a ranking or an all-of, which has no effect of its own."""
    scope: tuple[str, ...] = attrs.field(default=(), converter=as_tuple)
    """What the interval does not cover: `on these questions only`, `these checkpoints only`."""
    evidence: str = ""
    """The estimate and its interval in words, with no conclusion drawn."""
    assumption: str = ""
    """Why few seeds were enough for a verdict that rests on having seen no bad run."""
    rivals: tuple["Rival", ...] = attrs.field(default=(), converter=as_tuple)
    """The dull explanations that apply to a reproduced claim, and how it fared against each."""

    @property
    def is_unfinished(self) -> bool:
        return any(reason.check == UNFINISHED for reason in self.reasons)

    @property
    def evidence_by_part(self) -> str:
        return "; ".join(part.evidence for part in self.parts or [self])

    def blocked(
        self, reasons: Iterable[Reason], ending: str = "no conclusion, as a check failed"
    ) -> "Verdict":
        """This verdict once the failed checks are known: unchanged if none, or else inconclusive."""
        failed = tuple(reasons)
        if not failed:
            return self
        return attrs.evolve(
            self,
            verdict=Outcome.INCONCLUSIVE,
            reasons=failed,
            statement=sentence(self.evidence, ending, self.scope),
            parts=tuple(part.blocked(failed, ending) for part in self.parts),
            assumption="",
        )

    def to_json(self) -> dict[str, Any]:
        """Return the fields as built-in values, with no NaN or infinity."""
        return _JSON.unstructure(self)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Verdict":
        """Read the verdict's fields from `data`, which may hold others too."""
        return _JSON.structure(data, cls)


@attrs.frozen
class Retest:
    """A reproduced claim, judged again with one thing changed."""

    change: str
    """The change, as in "at a shared learning rate of 0.0001"."""
    verdict: Verdict | None = None
    """This is None if it was not tested."""
    seeds: int = 0
    obstacle: str = ""
    """Why it was not tested."""

    @property
    def holds(self) -> bool | None:
        outcome = self.verdict.verdict if self.verdict else Outcome.INCONCLUSIVE
        return None if outcome == Outcome.INCONCLUSIVE else outcome == Outcome.REPRODUCED


@attrs.frozen
class Rival:
    """A dull explanation of a reproduced claim. The claim survives it only if it survives every retest."""

    name: str
    change: str
    """What the retests have in common, as in "at a shared learning rate"."""
    retests: tuple[Retest, ...] = attrs.field(converter=as_tuple)
    """The one that the claim fared worst in comes first, and speaks for the rival."""

    @property
    def weakest(self) -> Retest:
        return self.retests[0]

    @property
    def holds(self) -> bool | None:
        """Whether the claim is reproduced again. It is None where that is undecided or was not tested."""
        return self.weakest.holds

    @property
    def tested(self) -> bool:
        return self.weakest.verdict is not None

    @property
    def effect(self) -> float | None:
        return verdict.effect if (verdict := self.weakest.verdict) else None

    @property
    def interval(self) -> tuple[float, float] | None:
        return verdict.interval if (verdict := self.weakest.verdict) else None


def sentence(evidence: str, conclusion: str, scope: Iterable[str]) -> str:
    """A verdict's statement."""
    limits = "; ".join(scope)
    return ": ".join(filter(None, [evidence, conclusion])) + (f" ({limits})." if limits else ".")


def number(value: float, unit: str = "", *, signed: bool = False) -> str:
    """A figure to the precision that its unit deserves."""
    digits = ".2f" if unit or 1 <= abs(value) < 1e6 else ".3g"
    return format(value, f"{'+' if signed else ''}z{digits}")


def amount(value: float, unit: str, *, signed: bool = False) -> str:
    """A figure with its unit."""
    return number(value, unit, signed=signed) + ("" if unit in ("", "ratio") else f" {unit}")


def _interval_from(ends: Any, _kind: Any) -> tuple[float, float]:
    lo, hi = ends
    return -math.inf if lo is None else float(lo), math.inf if hi is None else float(hi)


def _rival_to_json(rival: Rival) -> dict[str, Any]:
    """The weakest retest's figures are repeated at the top, for programs that read them."""
    summary = {name: getattr(rival, name) for name in ("name", "holds", "effect", "interval", "tested")}
    return _JSON.unstructure(summary | attrs.asdict(rival, recurse=False))


attrs.resolve_types(Verdict)
_JSON = cattrs.Converter(unstruct_collection_overrides={tuple: list})
_JSON.register_unstructure_hook(Outcome, str)
_JSON.register_unstructure_hook(float, lambda value: float(value) if math.isfinite(value) else None)
_JSON.register_structure_hook_func(lambda kind: kind == tuple[float, float], _interval_from)
_JSON.register_unstructure_hook(Rival, _rival_to_json)
