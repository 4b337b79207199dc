"""A claim, checked as it is declared so that a mistake shows at collection."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from attrs import field, frozen
from attrs.validators import optional

from claimsuite import validation as valid
from claimsuite.checks.check import check_waivers
from claimsuite.claim.arms import Arm, as_arms
from claimsuite.claim.builtin import SCALES, STANDARD_NAMES
from claimsuite.claim.metrics import Logged, Metric, as_metric
from claimsuite.claim.scale import MAX_SEEDS, Scale
from claimsuite.errors import DeclarationError, unknown
from claimsuite.train.training import SEED_LIMIT
from claimsuite.verdicts import At, Criterion
from claimsuite.verdicts.criterion import SimpleCriterion


def _as_figures(figures: Any) -> dict[str, float | str]:
    """Convert the figures to values that report.json can hold."""
    if not isinstance(figures, Mapping) or not all(
        isinstance(name, str) and (isinstance(value, str) or valid.is_number(value))
        for name, value in figures.items()
    ):
        raise DeclarationError(
            f'Source: figures must map names to numbers or text, as in {{"grpo": 41.8}}, not {figures!r}.'
        )
    return {name: value if isinstance(value, str | int) else float(value) for name, value in figures.items()}


@frozen
class Source:
    """Where a claim was made."""

    paper: str = field(validator=valid.instance_of(str, "text"))
    place: str = field(default="", validator=valid.instance_of(str, 'text, such as "Table 1"'))
    figures: Mapping[str, float | str] = field(factory=dict, kw_only=True, converter=_as_figures)
    """The numbers printed there, by what they measure."""


def _as_seeds(seeds: Any) -> tuple[int, ...] | None:
    if seeds is None:
        return None
    if not isinstance(seeds, Iterable) or isinstance(seeds, str):
        raise DeclarationError(f"Claim: seeds must list the seeds, as in seeds=range(5), not {seeds!r}.")
    listed = list(islice(seeds, MAX_SEEDS + 1))
    if not 1 <= len(listed) <= MAX_SEEDS:
        raise DeclarationError(f"Claim: give from 1 to {MAX_SEEDS} seeds.")
    in_range = all(valid.is_whole(seed) and 0 <= seed < SEED_LIMIT for seed in listed)
    if not in_range or len(set(listed)) < len(listed):
        raise DeclarationError(
            f"Claim: seeds must be distinct whole numbers from 0 to 2**32 - 1, not {listed}."
        )
    return tuple(map(int, listed))


def _as_source(source: Any) -> Source | None:
    return source if source is None or isinstance(source, Source) else Source(str(source))


def _as_sentences(given: Any) -> tuple[str, ...]:
    sentences = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if not all(isinstance(sentence, str) for sentence in sentences):
        raise DeclarationError(f"Claim: departures must be a list of sentences, not {given!r}.")
    return sentences


def _are_scales(scales: Any) -> bool:
    return isinstance(scales, Mapping) and all(
        isinstance(name, str) and isinstance(scale, Scale) for name, scale in scales.items()
    )


@frozen(eq=False)
class Claim:
    """A sentence from a paper, as an experiment that can refute it."""

    title: str = field(validator=valid.instance_of(str, "the claim in a sentence"))
    arms: Mapping[str, Arm] = field(kw_only=True, converter=as_arms)
    seeds: tuple[int, ...] | None = field(default=None, kw_only=True, converter=_as_seeds)
    """The most that may be used. None leaves that to the scale."""
    criterion: Criterion = field(
        kw_only=True, validator=valid.instance_of(Criterion, 'one such as Beats("a", "b", points=3)')
    )
    metric: Metric = field(kw_only=True, converter=as_metric)
    """It serves wherever the criterion names no other. It may be left out if the criterion always does."""
    source: Source | None = field(default=None, kw_only=True, converter=_as_source)
    departures: tuple[str, ...] = field(default=(), kw_only=True, converter=_as_sentences)
    scales: Mapping[str, Scale] = field(
        factory=dict,
        kw_only=True,
        validator=valid.requires(_are_scales, 'a mapping such as {"paper": Scale(...)}'),
    )
    """The claim's own scales. One named like a built-in scale replaces it."""
    waivers: Mapping[str, str] = field(
        factory=dict, kw_only=True, validator=valid.instance_of(Mapping, '{"check": "the reason"}')
    )
    budget: str = field(
        default="rollouts", kw_only=True, validator=valid.one_of("rollouts", "steps", "tokens", "turns")
    )
    """What the trained arms are matched on."""
    staged: bool = field(default=True, kw_only=True, validator=valid.flag)
    """If this is False, every seed is trained and the results are judged once."""
    seed_sd: float | None = field(default=None, kw_only=True, validator=optional(valid.not_negative))
    """Trained runs are known to differ by at least this standard deviation, in points for an accuracy."""

    @metric.default
    def _first_metric(self) -> Any:
        named = [each.metric for each in getattr(self.criterion, "readings", {}).values()]
        if not named or None in named:
            raise DeclarationError("Claim needs a metric, such as metric=PassAt(1).")
        return min(map(as_metric, named), key=lambda metric: metric.samples)

    def __attrs_post_init__(self) -> None:
        for leaf in self.criterion.leaves:
            self._check_comparison(leaf)
        check_waivers(self.waivers)
        for name, arm in self.arms.items():
            arm.kind.check_seeds(name, self.seeds or ())

    def _check_comparison(self, leaf: SimpleCriterion) -> None:
        readings = leaf.readings.values()
        for reading in readings:
            if reading.arm not in self.arms:
                raise DeclarationError(unknown("arm", reading.arm, self.arms))
            kind, logged = self.arms[reading.arm].kind, isinstance(self.metric_of(reading), Logged)
            if (logged or leaf.needs_curves) and kind.method is None:
                raise DeclarationError(
                    f"The claim reads training logs, but arm {reading.arm!r} is not trained here."
                )
            if reading.step and kind.method is None:
                raise DeclarationError(
                    f"step= cannot take effect, as arm {reading.arm!r} is not trained here."
                )
            if logged and reading.on:
                raise DeclarationError(f"on= cannot take effect on {reading}, which is counted in training.")
            if not kind.sampled and self.metric_of(reading) != self.metric:
                raise DeclarationError(
                    f"Arm {reading.arm!r} is a function, which gives the claim's metric alone."
                )
        accuracies = {self.metric_of(reading).accuracy for reading in readings}
        if len(accuracies) > 1 or len({frozenset(reading.on) for reading in readings}) > 1:
            raise DeclarationError(
                f"'{leaf.describe()}' cannot be judged: the sides of a comparison need the same "
                "benchmarks, and metrics in the same unit."
            )
        leaf.check_metric(accuracies.pop())

    def metric_of(self, reading: At) -> Metric:
        return self.metric if reading.metric is None else as_metric(reading.metric)

    def metrics_of(self, criterion: Criterion, arm: str | None = None) -> list[Metric]:
        """Return the metrics that a part of the criterion reads, of one arm or of any."""
        wanted = (each for each in criterion.readings.values() if arm in (None, each.arm, each.run))
        return list(dict.fromkeys(map(self.metric_of, wanted)))

    @property
    def default_scale(self) -> str:
        """This is its own `toy`, else its first scale with a name of its own, else the built-in `toy`."""
        own = (name for name in self.scales if name not in STANDARD_NAMES)
        return "toy" if "toy" in self.scales else next(own, "toy")

    def needs_another_scale(self, name: str | None) -> bool:
        """Say whether it lacks this `paper` scale, or is about a benchmark that only its own scales test."""
        if (name := name or self.default_scale) in self.scales:
            return False
        if name not in SCALES:
            return name == "paper"
        named = {each for reading in self.criterion.readings.values() for each in reading.on}
        missing = named - {each.label for each in SCALES[name].test.data}
        return any(each.label in missing for scale in self.scales.values() for each in scale.test.data)

    def scale(self, name: str) -> Scale:
        scales = {**SCALES, **self.scales}
        if name not in scales:
            raise DeclarationError(
                f"{unknown('scale', name, scales)} A claim adds its own with scales={{...}}."
            )
        return scales[name]
