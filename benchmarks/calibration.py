"""How often is each criterion wrong? Simulates experiments whose true effects are known.

    python benchmarks/calibration.py [--repeats N] [--seed N] [--countdown CSV]

Prints the tables of docs/verdicts.md, and exits 1 if a promise is broken under normal seed effects.

A quarter of the questions are out of the baseline's reach, and the rest are solved 30 to 60% of the time,
on 4 samples. A gain is spread evenly over the rest, or comes from a few questions that go from never solved
to always solved. Each run has a seed effect of its own. Errors are counted at the boundary of a claim, where
they are likeliest.

--countdown names replication/b_run_registry.csv of github.com/yongshenglian/countdown-rlvr-collapse-artifact
(b3d9b21, CC BY 4.0): ten real runs each of three methods, which end in two groups. They are resampled, and
the benchmark also exits 1 if over 5% of true claims are refuted with ten seeds or a stated spread.
"""

import argparse
import csv
import math
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import cache, partial
from itertools import permutations, product
from pathlib import Path

import attrs
import numpy as np
from scipy.special import bdtrc
from tabulate import tabulate

from claimsuite.verdicts import (
    AllOf,
    AtLeast,
    AtMost,
    Beats,
    Criterion,
    Curve,
    Equivalent,
    Faster,
    Gain,
    NoWorse,
    Outcome,
    Ranking,
    Recovery,
    Scores,
    stages,
)
from claimsuite.verdicts.criterion import ByArm, near_enough, outcome_of
from claimsuite.verdicts.interval import ALPHA, IntervalRule, student
from claimsuite.verdicts.scores import Floats
from claimsuite.verdicts.seed_groups import ENOUGH_SEEDS
from claimsuite.verdicts.staging import refuted_too_soon

PROMISE = 0.025
EFFECT = 4.0
SAMPLES = 4
OUT_OF_REACH = 0.25
BASELINE = (1 - OUT_OF_REACH) * 45
SEED_SD = 1.0
COLLAPSE_RATE, COLLAPSE_SIZE = 0.1, 15.0
GAINS = {"base": 0, "twin": 0, "gain": EFFECT, "double": 2 * EFFECT}

STEPS = np.arange(0, 49, 4)
SPEEDUP, FINAL_GAIN, TIME_CONSTANT = 2.7, 12.0, 25.0

Rule = Callable[[ByArm, IntervalRule], Outcome]


@attrs.frozen
class Setting:
    noise: str
    spread: str
    seeds: int
    staged: bool
    questions: int


SEEDS = {"3": (3, False), "5": (5, False), "10": (10, False), "5, 8, 10": (10, True)}
QUESTIONS = (30, 200, 1000)
NOISES = ("normal", "heavy-tailed", "collapse")
SETTINGS = [
    Setting(noise, spread, *seeds, questions)
    for noise, spread, seeds, questions in product(NOISES, ("even", "few"), SEEDS.values(), QUESTIONS)
]


@attrs.frozen
class Case:
    """A criterion declared with no effect and only just true, to count errors, and twice more for power."""

    false: Rule
    true: Rule
    clear: Rule
    """Power is the share of these that are reproduced, and of `hopeless` that are not."""
    hopeless: Rule

    @classmethod
    def of(cls, false: Criterion, true: Criterion) -> "Case":
        return cls(false.decide, true.decide, true.decide, false.decide)

    @classmethod
    def on_boundary(cls, boundary: Criterion, clear: Criterion, hopeless: Criterion) -> "Case":
        """At a margin or a threshold, either decision is counted as an error."""
        return cls(boundary.decide, boundary.decide, clear.decide, hopeless.decide)


def question_only(gaps_SQ: Floats, alpha: float) -> tuple[float, float]:
    """A paired t interval over questions, which takes the seeds as fixed."""
    means_Q = gaps_SQ.mean(axis=0)
    half = student(len(means_Q) - 1, alpha) * means_Q.std(ddof=1) / math.sqrt(len(means_Q))
    return means_Q.mean() - half, means_Q.mean() + half


def seed_bootstrap(gaps_SQ: Floats, alpha: float) -> tuple[float, float]:
    """A percentile bootstrap over seeds, which takes the questions as fixed."""
    means = np.sort(_resamples(len(gaps_SQ)) @ gaps_SQ.mean(axis=1))
    cut = int(len(means) * alpha / 2)
    return means[cut], means[-1 - cut]


@cache
def _resamples(seeds: int) -> Floats:
    return np.random.default_rng(0).multinomial(seeds, [1 / seeds] * seeds, size=1000) / seeds


def naive(interval: Callable[[Floats, float], tuple[float, float]]) -> Case:
    """The rule of Beats on another interval, and with no allowance for unseen questions."""

    def rule(arm: str) -> Rule:
        def decide(scores: ByArm, look: IntervalRule) -> Outcome:
            lo, hi = interval(scores[arm].shown - scores["base"].shown, look.alpha)
            gain = scores[arm].mean - scores["base"].mean
            return outcome_of(refuted=hi < EFFECT, confirmed=lo > 0 and near_enough(gain, EFFECT))

        return decide

    false, true = rule("twin"), rule("gain")
    return Case(false, true, true, false)


def beats(suffix: str = "", baseline: str = "base", **size: float) -> Case:
    return Case.of(*(Beats(arm + suffix, baseline + suffix, **size) for arm in ("twin", "gain")))


CASES = {
    "Beats": beats(points=EFFECT),
    # So small a claim leaves the interval alone to stop a false one.
    "Beats, 0.1 points": Case.of(Beats("twin", "base", points=0.1), Beats("gain", "base", points=0.1)),
    "Beats, relative": beats(relative=EFFECT / BASELINE),
    "Beats, unpaired": beats(baseline="unpaired", points=EFFECT),
    "Beats, two benchmarks": beats(suffix="/macro", points=EFFECT),
    "Beats, on gains": Case.of(
        Beats(Gain("double", "gain"), Gain("gain", "base"), points=EFFECT),
        Beats(Gain("double", "base"), Gain("gain", "twin"), points=EFFECT),
    ),
    "NoWorse": Case.on_boundary(*(NoWorse("base", arm, points=EFFECT) for arm in ("gain", "twin", "double"))),
    "Equivalent": Case.on_boundary(
        *(Equivalent("base", arm, points=EFFECT) for arm in ("gain", "twin", "double"))
    ),
    "AtLeast": Case.on_boundary(
        *(AtLeast(arm, points=BASELINE + EFFECT) for arm in ("gain", "double", "base"))
    ),
    "AtMost": Case.on_boundary(
        *(AtMost(arm, points=BASELINE + EFFECT) for arm in ("gain", "base", "double"))
    ),
    "Recovery": Case.on_boundary(
        Recovery("gain", "double", "base", at_least=0.5),
        Recovery("double", "gain", "base", at_least=1),
        Recovery("twin", "double", "base", at_least=0.5),
    ),
    "Ranking": Case.of(
        Ranking(["gain", "twin", "base"], points=EFFECT), Ranking(["double", "gain", "base"], points=EFFECT)
    ),
    "AllOf": Case.of(
        AllOf(Beats("double", "base", points=EFFECT), Beats("twin", "base", points=EFFECT)),
        AllOf(Beats("gain", "base", points=EFFECT), Beats("double", "twin", points=2 * EFFECT)),
    ),
}
NAIVE = {"Question-only test": naive(question_only), "Seed bootstrap": naive(seed_bootstrap)}


def learning(steps: Floats) -> Floats:
    return FINAL_GAIN * (1 - np.exp(-steps / TIME_CONSTANT))


HALF_GAIN = float(learning(STEPS[-1])) / 2
ARRIVAL = -TIME_CONSTANT * math.log(1 - HALF_GAIN / FINAL_GAIN)
# The twin is on a curve of another shape, which ends higher but reaches the target at the same step.
TWIN_RATE = -math.log(1 - HALF_GAIN / (2 * FINAL_GAIN)) / ARRIVAL
CURVES = {
    "base": learning(STEPS),
    "twin": 2 * FINAL_GAIN * (1 - np.exp(-TWIN_RATE * STEPS)),
    "gain": learning(STEPS * SPEEDUP),
}
CURVE_CASES = {
    name: Case.of(*(Faster(arm, "base", times=SPEEDUP, target=target) for arm in ("twin", "gain")))
    for name, target in (("Faster", None), ("Faster, fixed target", BASELINE + HALF_GAIN))
}


def seed_effects(rng: np.random.Generator, setting: Setting, arm: str) -> Floats:
    """(S,) in points, with mean 0. The baseline never collapses: unequal risks are the hard case."""
    if setting.noise == "heavy-tailed":
        return np.clip(SEED_SD * rng.standard_t(3, setting.seeds), -15, 15)
    effects_S = SEED_SD * rng.standard_normal(setting.seeds)
    if setting.noise == "collapse" and arm != "base":
        effects_S += COLLAPSE_SIZE * (COLLAPSE_RATE - (rng.random(setting.seeds) < COLLAPSE_RATE))
    return effects_S


def sample(rng: np.random.Generator, spread: str, ease_Q: Floats, gain: Floats, luck: Floats) -> Floats:
    """Accuracies on each question, along a new last axis, for gains and seed effects in points."""
    gain, luck = np.asarray(gain)[..., None] / 100, luck[..., None] / 100
    lift = luck + gain if spread == "even" else luck
    within_reach = 0.3 + (0.3 * (ease_Q - OUT_OF_REACH) + lift) / (1 - OUT_OF_REACH)
    chance = np.where(ease_Q >= OUT_OF_REACH, within_reach, ease_Q < gain if spread == "few" else 0.0)
    return (rng.random((SAMPLES, *chance.shape)) < chance).sum(axis=0) / SAMPLES


def experiment(rng: np.random.Generator, setting: Setting) -> Callable[[int], ByArm]:
    """One experiment, as the scores of its first so many seeds."""
    ease_Q = rng.random(setting.questions)
    values = {
        arm: sample(rng, setting.spread, ease_Q, np.float64(gain), seed_effects(rng, setting, arm))
        for arm, gain in GAINS.items()
    }
    one = ("a",) * setting.questions
    two = one[: len(one) // 3] + ("b",) * (len(one) - len(one) // 3)

    def first(seeds: int) -> ByArm:
        scores = {arm: Scores(values[arm][:seeds], range(seeds), one, True) for arm in values}
        for arm in ("base", "twin", "gain"):
            scores[f"{arm}/macro"] = attrs.evolve(scores[arm], benchmarks=two)
        fewer = max(3, seeds - 2)
        return {**scores, "unpaired": Scores(values["base"][:fewer], range(100, 100 + fewer), one, True)}

    return cache(first)


def curve_experiment(rng: np.random.Generator, setting: Setting) -> Callable[[int], ByArm]:
    """The same with learning curves. Runs start alike, and a seed's effect grows as its run learns."""
    ease_Q = rng.random(setting.questions)
    values = {
        arm: sample(
            rng,
            setting.spread,
            ease_Q,
            gain_T,
            np.outer(seed_effects(rng, setting, arm), gain_T / gain_T[-1]),
        )
        for arm, gain_T in CURVES.items()
    }

    def first(seeds: int) -> ByArm:
        curves = {arm: Curve(STEPS, np.tile(STEPS, (seeds, 1)), values[arm][:seeds]) for arm in values}
        benchmarks = ("a",) * setting.questions
        return {
            arm: Scores(curve.values[:, -1], range(seeds), benchmarks, True, curve=curve)
            for arm, curve in curves.items()
        }

    return cache(first)


def run_stages(
    rule: Rule, first: Callable[[int], ByArm], most: int, *, staged: bool = True, waits: bool = True
) -> tuple[Outcome, int]:
    """Return the outcome and the seeds that it took. Unless it `waits`, any refutation ends the trial."""
    for seeds, alpha in stages(most) if staged else [(most, ALPHA)]:
        outcome = rule(first(seeds), IntervalRule(alpha))
        if outcome == Outcome.REPRODUCED:
            break
        if outcome == Outcome.NOT_REPRODUCED and not (
            waits and refuted_too_soon(partial(rule, first(seeds)), first(seeds).values(), alpha, most)
        ):
            break
    return outcome, seeds


def simulate(setting: Setting, repeats: int, curve_repeats: int, seed: int) -> dict[str, Counter[str]]:
    """For each criterion: how many experiments, each kind of error, and each kind of right decision."""
    rng = np.random.default_rng([seed, SETTINGS.index(setting)])
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for cases, draw, times in (
        (CASES | NAIVE, experiment, repeats),
        (CURVE_CASES, curve_experiment, curve_repeats),
    ):
        for _ in range(times):
            first = draw(rng, setting)
            for name, case in cases.items():
                seen = {
                    rule: run_stages(rule, first, setting.seeds, staged=setting.staged)[0]
                    for rule in set(attrs.astuple(case))
                }
                counts[name].update(
                    experiments=1,
                    false_yes=int(seen[case.false] == Outcome.REPRODUCED),
                    false_no=int(seen[case.true] == Outcome.NOT_REPRODUCED),
                    yes=int(seen[case.clear] == Outcome.REPRODUCED),
                    no=int(seen[case.hopeless] == Outcome.NOT_REPRODUCED),
                )
    return counts


COUNTDOWN_GAIN, COUNTDOWN_SD, COUNTDOWN_LIMIT = 5.0, 16.0, 0.05
COUNTDOWN_SEEDS = (3, 5, 8, 10, 12, 18, 30)
GROUP_RULES = {"Stop at once": (False, None), "Default": (True, None), "seed_sd=16": (True, COUNTDOWN_SD)}
"""Whether an early refutation waits for more seeds, and the spread that is stated."""
Draw = Callable[[np.random.Generator, int], tuple[Floats, Floats | None]]


def countdown_draws(file: Path) -> dict[str, Draw]:
    """Ways to resample two arms whose means are equal. A baseline of None is an untrained model."""
    with file.open(encoding="utf-8") as rows:
        runs = sorted(csv.DictReader(rows), key=lambda row: int(row["seed"]))
    pools = {}
    for method in dict.fromkeys(run["method"] for run in runs):
        points = np.array(
            [float(run["step300_countdown_val_acc"]) for run in runs if run["method"] == method]
        )
        pools[method] = points - points.mean()

    def draw(a: str, b: str | None, paired: bool, rng: np.random.Generator, seeds: int) -> tuple:
        picks = rng.integers(len(pools[a]), size=(2, seeds))
        return pools[a][picks[0]], None if b is None else pools[b][picks[0 if paired else 1]]

    ways = [(a, b, False) for a, b in product(pools, [None, *pools])]
    ways += [(a, b, True) for a, b in permutations(pools, 2)]
    return {
        f"{a} over {b or 'untrained'}{', by seed' * paired}": partial(draw, a, b, paired)
        for a, b, paired in ways
    }


def stating(first: Callable[[int], ByArm], seed_sd: float | None) -> Callable[[int], ByArm]:
    if seed_sd is None:
        return first
    return cache(
        lambda seeds: {arm: attrs.evolve(each, seed_sd=seed_sd) for arm, each in first(seeds).items()}
    )


def refuted(draw: Draw, most: int, gain: float, claimed: float, repeats: int, seed: int) -> dict[str, float]:
    """The share of resampled experiments in which each rule refutes the claim."""
    rng, rule, counts = np.random.default_rng([seed, most]), Beats("a", "b", points=claimed).decide, Counter()

    def arm(points_S: Floats | None, seeds: int) -> Scores:
        values_S1 = 0.45 + (np.zeros(seeds) if points_S is None else points_S[:seeds])[:, None] / 100
        return Scores(values_S1, range(seeds), ("",), True, per_question=False, trained=points_S is not None)

    for _ in range(repeats):
        a_S, b_S = draw(rng, most)
        first = cache(lambda seeds, a_S=a_S, b_S=b_S: {"a": arm(a_S + gain, seeds), "b": arm(b_S, seeds)})
        for name, (waits, seed_sd) in GROUP_RULES.items():
            outcome, _ = run_stages(rule, stating(first, seed_sd), most, waits=waits)
            counts[name] += outcome == Outcome.NOT_REPRODUCED
    return {name: counts[name] / repeats for name in GROUP_RULES}


def countdown_table(file: Path, repeats: int, seed: int) -> tuple[str, list[str]]:
    """Return the table of wrong and right refutations, and the settings that pass the limit."""
    draws, rows, broken = countdown_draws(file), [], []
    for most in COUNTDOWN_SEEDS:
        wrong = [
            refuted(draw, most, COUNTDOWN_GAIN, COUNTDOWN_GAIN, repeats, seed) for draw in draws.values()
        ]
        right = [refuted(draw, most, 0, 25, repeats // 10, seed) for draw in draws.values()]
        worst = {name: max(each[name] for each in wrong) for name in GROUP_RULES}
        power = {name: np.mean([each[name] for each in right]) for name in GROUP_RULES}
        cells = [f"{100 * worst[name]:.1f} / {100 * power[name]:.0f}" for name in GROUP_RULES]
        rows.append([", ".join(str(seeds) for seeds, _ in stages(most)), *cells])
        covered = ["seed_sd=16", *["Default"] * (most >= ENOUGH_SEEDS)]
        broken += [
            f"{name} at {most} seeds: {worst[name]:.1%} of true claims refuted on the Countdown runs"
            for name in covered
            if worst[name] > COUNTDOWN_LIMIT
        ]
    return tabulate(rows, ["Seeds", *GROUP_RULES], "github", disable_numparse=True), broken


def waiting_table(repeats: int, seed: int) -> str:
    """What the rules for two groups cost where seed effects are normal, with up to ten seeds."""
    rng, rows = np.random.default_rng(seed), []
    for questions in QUESTIONS[1:]:
        drawn = [experiment(rng, Setting("normal", "even", 10, True, questions)) for _ in range(repeats)]
        for truth, rule, right in (
            ("4 points", CASES["Beats"].clear, Outcome.REPRODUCED),
            ("none", CASES["Beats"].hopeless, Outcome.NOT_REPRODUCED),
        ):
            cells = []
            for waits, seed_sd in GROUP_RULES.values():
                ends = [run_stages(rule, stating(first, seed_sd), 10, waits=waits) for first in drawn]
                power, seeds = np.mean([(outcome == right, seeds) for outcome, seeds in ends], axis=0)
                cells.append(f"{100 * power:.1f} / {seeds:.1f}")
            rows.append([questions, truth, *cells])
    return tabulate(rows, ["Questions", "True gain", *GROUP_RULES], "github", disable_numparse=True)


def exceeds_promise(errors: int, experiments: int, comparisons: int) -> bool:
    """Whether so many errors are beyond simulation error: a binomial test at 5% over all the comparisons."""
    return bool(errors and bdtrc(errors - 1, experiments, PROMISE) < 0.05 / comparisons)


Results = dict[Setting, dict[str, Counter[str]]]


def select(results: Results, name: str, **wanted: object) -> list[Counter[str]]:
    fits = (s for s in results if all(getattr(s, field) == value for field, value in wanted.items()))
    return [results[setting][name] for setting in fits]


def rates(counts: Iterable[Counter[str]], *events: str) -> str:
    total = sum(counts, Counter())
    return " / ".join(f"{100 * total[event] / total['experiments']:.1f}" for event in events)


def tables(results: Results) -> list[str]:
    errors = ("false_yes", "false_no")
    by_criterion = []
    for name in CASES | CURVE_CASES | NAIVE:
        normal = select(results, name, noise="normal")
        worst = " / ".join(rates([max(normal, key=lambda c, e=error: c[e])], error) for error in errors)
        means = [rates(select(results, name, noise=noise), *errors) for noise in NOISES]
        powered = select(results, name, noise="normal", seeds=10, staged=False, questions=1000)
        by_criterion.append([name, worst, *means, rates(powered, "yes", "no")])
    by_size = []
    for (label, (seeds, staged)), questions in product(SEEDS.items(), QUESTIONS):
        size = {"seeds": seeds, "staged": staged, "questions": questions}
        normal = {name: select(results, name, noise="normal", **size) for name in ("Beats", *NAIVE)}
        collapse = rates(select(results, "Beats", noise="collapse", **size), *errors)
        cells = [rates(counts, *events) for counts in normal.values() for events in (errors, ("yes", "no"))]
        by_size.append([label, questions, *cells, collapse])
    methods = [
        f"{name}: {what}" for name in ("Beats", "Questions", "Bootstrap") for what in ("errors", "power")
    ]
    return [
        tabulate(rows, headers, "github", disable_numparse=True)
        for rows, headers in (
            (by_criterion, ["Criterion", "Normal, worst", "Normal", "Heavy-tailed", "Collapse", "Power"]),
            (by_size, ["Seeds", "Questions", *methods, "Beats, collapse: errors"]),
        )
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description="Measure how often each criterion is wrong.")
    parser.add_argument("--repeats", type=int, default=400, help="experiments in each normal setting")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--countdown", type=Path, metavar="CSV", help="the Countdown runs to resample")
    args = parser.parse_args()
    results: Results = {}
    for setting in SETTINGS:
        repeats = args.repeats if setting.noise == "normal" else math.ceil(args.repeats / 5)
        results[setting] = simulate(setting, repeats, math.ceil(repeats / 5), args.seed)
    countdown, broken = "The Countdown runs were not resampled: give --countdown.", []
    if args.countdown:
        countdown, broken = countdown_table(args.countdown, 10 * args.repeats, args.seed)
    print(
        *tables(results),
        countdown,
        waiting_table(args.repeats, args.seed),
        f"{time.process_time():.0f} s of CPU",
        sep="\n\n",
    )

    promises = list(product((s for s in SETTINGS if s.noise == "normal"), CASES | CURVE_CASES))
    broken += [
        f"{name} in {setting}: {error} {counts[error]} times in {counts['experiments']}"
        for setting, name in promises
        for counts in [results[setting][name]]
        for error in ("false_yes", "false_no")
        if exceeds_promise(counts[error], counts["experiments"], 2 * len(promises))
    ]
    print(*broken or ["Both promises hold in every normal setting, within simulation error."], sep="\n")
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
