"""What the rules for runs in two groups prevent, and what they cost. calibration.py prints these tables."""

import csv
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from itertools import permutations, product
from pathlib import Path

import attrs
import numpy as np
from simulation import EFFECT, QUESTIONS, Setting, experiment, run_stages
from tabulate import tabulate

from claimsuite.verdicts import (
    Beats,
    Outcome,
    Scores,
    stages,
)
from claimsuite.verdicts.criterion import ByArm
from claimsuite.verdicts.scores import Floats
from claimsuite.verdicts.seed_groups import ENOUGH_SEEDS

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
            ("4 points", Beats("gain", "base", points=EFFECT).decide, Outcome.REPRODUCED),
            ("none", Beats("twin", "base", points=EFFECT).decide, Outcome.NOT_REPRODUCED),
        ):
            cells = []
            for waits, seed_sd in GROUP_RULES.values():
                ends = [run_stages(rule, stating(first, seed_sd), 10, waits=waits) for first in drawn]
                power, seeds = np.mean([(outcome == right, seeds) for outcome, seeds in ends], axis=0)
                cells.append(f"{100 * power:.1f} / {seeds:.1f}")
            rows.append([questions, truth, *cells])
    return tabulate(rows, ["Questions", "True gain", *GROUP_RULES], "github", disable_numparse=True)
