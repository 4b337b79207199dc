"""Each method's learning rate at `tiny`, and what the method gains with it.

python benchmarks/tune_tiny.py rates [METHOD ...]   what `Arm(method, lr=GRID)` would choose
python benchmarks/tune_tiny.py gains [METHOD ...]   test pass@1 against the base model, at the default rates
"""

import argparse

from tabulate import tabulate

import algorithms
from claimsuite import Arm, Beats, Claim, PassAt, Untrained
from claimsuite.study.evidence import Tuning
from claimsuite.study.experiment import resolve
from claimsuite.study.options import Options
from claimsuite.study.schedule import Study

GRID = (3e-6, 1e-5, 3e-5, 1e-4, 3e-4)
METHODS = ("GRPO", "DrGRPO", "DAPO", "GSPO", "RLOO", "ReMax", "PPO", "DPO", "KTO", "ORPO", "XRPO", "IGRPO")


def improves(name: str, **training: int) -> Claim:
    return Claim(
        f"{name} improves on the base model",
        arms={name: Arm(getattr(algorithms, name)(), **training), "base": Untrained()},
        seeds=range(3),
        metric=PassAt(1),
        criterion=Beats(name, "base", points=1),
    )


def rates(study: Study, name: str) -> dict[str, str]:
    without_curves = improves(name, curve_points=1, curve_questions=1)  # curves leave the weights alone
    arm = resolve(without_curves, study.options, study.loader).arms[name]
    study.results([work for lr in GRID for work in arm.tuning(lr)])  # all at once, to fill the workers
    tuning = Tuning.of({lr: study.results(arm.tuning(lr)) for lr in GRID})
    chosen = f"{tuning.best:g}" + (" (edge)" if tuning.at_edge else "")
    return {f"{lr:g}": f"{points:.1f}" for lr, points in tuning.accuracy.items()} | {"chosen": chosen}


def gains(study: Study, name: str) -> dict[str, str]:
    verdict = study.judge({name: improves(name)})[name].verdict
    return {"gain": "{:+.1f} [{:+.1f}, {:+.1f}]".format(verdict.effect, *verdict.interval)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", choices=["rates", "gains"])
    parser.add_argument("methods", nargs="*", default=METHODS)
    arguments = parser.parse_args()
    measure = {"rates": rates, "gains": gains}[arguments.table]
    with Study(Options()) as study:
        rows = [{"method": name, **measure(study, name)} for name in arguments.methods]
    print(tabulate(rows, "keys", tablefmt="github", disable_numparse=True))


if __name__ == "__main__":
    main()
