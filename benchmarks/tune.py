"""Chooses each method's settings, and writes them to claimsuite/claim/tuned.json.

python benchmarks/tune.py [METHOD ...]
python benchmarks/tune.py GSPO --scale laptop

Every choice is made as a claim's own tuning makes it: by validation pass@1 over two seeds, with a near tie
going to the lower rate. A method gets three rates, and more for as long as the best is the outermost. A
setting that depends on the model's size is chosen first, among three values at the middle rate.

Two seeds cannot show a rare collapse, so a rate is halved if twice that rate made a run collapse.

At `laptop` the rate stays the scale's, which `laptop.py rates` chose at less cost.
"""

import argparse
import json

import numpy as np
from validation_runs import METHODS, default_arm, pass_at_1, plan, runs

from claimsuite.claim.builtin import LAPTOP, TUNED, TUNED_FILE
from claimsuite.claim.grid import RATE, Setting, in_words
from claimsuite.study.options import Options
from claimsuite.study.schedule import Study
from claimsuite.study.tuning import TUNING_SEEDS, steadiest

MOST_RATES = 6
COLLAPSE = 8
"""A run that ends this many points under the chosen rate's mean has collapsed."""
MIDDLE_RATE = 8e-4
LOWER_RATES = {"DPO": 2e-4, "KTO": 2e-4, "TTRL": 5e-5, "Intuitor": 1.25e-5}
"""These searches start lower, which saves runs."""
SIZE_DEPENDENT: dict[str, list[Setting]] = {
    # The paper's range, and wider ones: a step moves a short answer's ratio further than a long one's.
    "GSPO": [
        {"method.clip_low": low, "method.clip_high": high}
        for low, high in ((3e-4, 4e-4), (3e-3, 4e-3), (3e-2, 4e-2))
    ],
    # These weigh a sum of log-ratios over an answer, which is far shorter here than in the papers.
    **{name: [{"method.beta": beta} for beta in (0.1, 0.5, 2.5)] for name in ("DPO", "KTO")},
}


def tune(study: Study, name: str) -> tuple[Setting, dict[str, list[float]]]:
    """Return the chosen setting, and each tried one's score by seed."""
    arm, tried = plan(study, default_arm(name)), {}

    def choose(settings: list[Setting]) -> tuple[Setting, Setting]:
        """Return the choice, and the setting with the best mean."""
        scores = list(map(pass_at_1, runs(study, list(map(arm.at, settings)), len(TUNING_SEEDS))))
        for setting, each in zip(settings, scores, strict=True):
            tried[in_words(setting)] = each.mean(axis=1).round(1).tolist()
        chosen = steadiest(dict(enumerate(scores)), [each[RATE] for each in settings])
        return settings[chosen], settings[np.argmax([each.mean() for each in scores])]

    if study.options.scale == "laptop":
        rate = LAPTOP.train.rate_for(default_arm(name).subject)
        return choose([{RATE: rate} | each for each in SIZE_DEPENDENT[name]])[0], tried
    chosen = {RATE: LOWER_RATES.get(name, MIDDLE_RATE)}
    if name in SIZE_DEPENDENT:
        chosen, _ = choose([chosen | each for each in SIZE_DEPENDENT[name]])
    rates = [chosen[RATE] * factor for factor in (0.5, 1, 2)]
    while True:
        chosen, best = choose([chosen | {RATE: rate} for rate in rates])
        if len(rates) == MOST_RATES or best != chosen or min(rates) < best[RATE] < max(rates):
            break
        rates.append(best[RATE] * (2 if best[RATE] == max(rates) else 0.5))
    half, twice = (chosen | {RATE: chosen[RATE] * factor} for factor in (0.5, 2))
    if min(tried.get(in_words(twice), [100])) < np.mean(tried[in_words(chosen)]) - COLLAPSE:
        chosen, _ = choose([half])
    return chosen, tried


def curve_gain(study: Study, setting: Setting) -> float:
    [results] = runs(study, [plan(study, default_arm("GRPO")).at(setting)], len(TUNING_SEEDS))
    return round(float(np.mean([each.log.curve_gain for each in results])), 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("methods", nargs="*", default=METHODS)
    parser.add_argument("--scale", choices=("toy", "laptop"), default="toy")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    if arguments.scale == "laptop" and not SIZE_DEPENDENT.keys() >= {*arguments.methods}:
        parser.error(f"At laptop, name methods with a setting to tune: {', '.join(SIZE_DEPENDENT)}.")
    tuned = TUNED.setdefault(arguments.scale, {"chosen": {}, "scores": {}})
    with Study(Options(scale=arguments.scale, device=arguments.device)) as study:
        for name in arguments.methods:
            setting, tuned["scores"][name] = tune(study, name)
            tuned["chosen"][name] = {key.partition(".")[2]: value for key, value in setting.items()}
            if name == "GRPO":
                tuned["grpo_gain"] = curve_gain(study, setting)
            print(f"{name}: {in_words(setting)}, of {tuned['scores'][name]}", flush=True)
            TUNED_FILE.write_text(json.dumps(TUNED, indent=1) + "\n")


if __name__ == "__main__":
    main()
