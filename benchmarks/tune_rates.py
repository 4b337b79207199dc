"""Each method's learning rate at `toy` or `tiny`, and what the method gains with it.

python benchmarks/tune_rates.py SCALE rates [METHOD ...]   validation accuracy along the grid
python benchmarks/tune_rates.py SCALE gains [METHOD ...]   the gain in test pass@1, at the default rates
"""

import argparse

from attrs import evolve
from tabulate import tabulate

import algorithms
from claimsuite import Arm, Beats, Claim, PassAt, Untrained
from claimsuite.study.evidence import Tuning
from claimsuite.study.experiment import ArmPlan, resolve
from claimsuite.study.options import Options
from claimsuite.study.schedule import Study
from claimsuite.study.work import Work

GRIDS = {
    "tiny": (3e-6, 1e-5, 3e-5, 1e-4, 3e-4),
    "toy": (1.5e-6, 3e-6, 6e-6, 1.25e-5, 2.5e-5, 5e-5, 1e-4, 2e-4, 4e-4, 8e-4, 1.6e-3, 3.2e-3),
}
FIRST = {"tiny": GRIDS["tiny"], "toy": (2e-4, 4e-4, 8e-4)}
"""These are tried first. The search then goes on along the grid for as long as the best rate is outermost."""
LEARNT = 10
"""A peak that gains fewer points than this may be a bump among failures, so every smaller rate is tried."""
METHODS = ("GRPO", "DrGRPO", "DAPO", "GSPO", "RLOO", "ReMax", "PPO", "DPO", "KTO", "ORPO", "XRPO", "IGRPO")


def improves(name: str, **training: int) -> Claim:
    return Claim(
        f"{name} improves on the base model",
        arms={name: Arm(getattr(algorithms, name)(), **training), "base": Untrained()},
        seeds=range(3),
        metric=PassAt(1),
        criterion=Beats(name, "base", points=1),
    )


def tuning_works(arm: ArmPlan, lr: float, scale: str) -> list[Work]:
    """Give what `Arm(method, lr=[...])` would run at one rate. At `toy` it is decoded greedily."""
    if scale == "tiny":
        return arm.tuning(lr)
    return [
        Work(work.run, (evolve(grades, samples=evolve(grades.samples, temperature=0.0, samples=1)),))
        for work in arm.tuning(lr)
        for grades in work.grades
    ]


def rates(study: Study, name: str) -> dict[str, str]:
    scale, grid = study.options.scale, GRIDS[study.options.scale]
    without_curves = improves(name, curve_points=1, curve_questions=1)  # curves leave the weights alone
    arm = resolve(without_curves, study.options, study.loader).arms[name]
    base = tuning_works(evolve(arm, subject=Untrained()), grid[0], scale)
    untrained = Tuning.of({0.0: study.results(base)}).accuracy[0.0]
    tried, wanted = set(), set(FIRST[scale])
    while wanted - tried:
        tried |= wanted
        works = {lr: tuning_works(arm, lr, scale) for lr in sorted(tried)}
        study.results([work for each in works.values() for work in each])  # all at once, to fill the workers
        tuning = Tuning.of({lr: study.results(each) for lr, each in works.items()})
        place = grid.index(tuning.best)
        learnt = tuning.accuracy[tuning.best] >= untrained + LEARNT
        wanted = set(grid[max(place - 1, 0) if learnt else 0 : place + 2])
    cells = {f"{lr:g}": f"{tuning.accuracy[lr]:.1f}" if lr in tried else "" for lr in grid}
    return cells | {"chosen": f"{tuning.best:g}" + (" (edge)" if tuning.at_edge else "")}


def gains(study: Study, name: str) -> dict[str, str]:
    verdict = study.judge({name: improves(name)})[name].verdict
    return {"gain": "{:+.1f} [{:+.1f}, {:+.1f}]".format(verdict.effect, *verdict.interval)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scale", choices=GRIDS)
    parser.add_argument("table", choices=["rates", "gains"])
    parser.add_argument("methods", nargs="*", default=METHODS)
    arguments = parser.parse_args()
    measure = {"rates": rates, "gains": gains}[arguments.table]
    with Study(Options(scale=arguments.scale)) as study:
        rows = [{"method": name, **measure(study, name)} for name in arguments.methods]
    print(tabulate(rows, "keys", tablefmt="github", disable_numparse=True))


if __name__ == "__main__":
    main()
