"""The built-in scales."""

import json
from collections.abc import Mapping
from pathlib import Path

from attrs import evolve, fields_dict

import algorithms
from algorithms import Method
from algorithms.delegate import Delegate
from claimsuite.claim.scale import FULL_ADAMW, Evaluation, Model, Scale
from claimsuite.tasks.data.dataset import Dataset
from claimsuite.tasks.maths import Maths
from claimsuite.tasks.rewards import Reward
from claimsuite.tasks.toy.families import FAMILIES
from claimsuite.train.training import Training

TUNED_FILE = Path(__file__).with_name("tuned.json")
TUNED = json.loads(TUNED_FILE.read_bytes())
"""By scale: each method's chosen settings, and the points that GRPO gains. benchmarks/tune.py writes it."""

TOY_EDITION = 2
"""This goes up with any change to the toy's task, model or recipe. A record holds it."""
TOY = Scale(
    model=Model("toy", precision="float32"),
    train=Training(
        "toy-train",
        steps=150,
        lr={method: settings["lr"] for method, settings in TUNED["toy"]["chosen"].items()},
        schedule="linear",
        warmup=0.1,
        max_new_tokens=56,
        max_prompt_tokens=160,
        validation=600,
        curve_points=10,
        curve_questions=128,
        curve_samples=2,
    ),
    test=Evaluation([f"toy-{family}" for family in FAMILIES], samples=4, temperature=1.0, max_new_tokens=56),
    embedder="tfidf",
    seeds=64,
)

LAPTOP = Scale(
    # Over answers this short, even float16's rounding moves a ratio further than GSPO's clip range.
    model=Model(
        "HuggingFaceTB/SmolLM2-135M",
        revision="93efa2f097d58c2a74874c7e644dbc9b0cee75a2",
        precision="float32",
    ),
    train=Training(
        "mawps-train",
        steps=20,  # Chosen by the time that a verdict takes: see docs/scales.md.
        # Each was the best of one grid on validation questions: `python benchmarks/laptop.py rates`.
        lr=dict.fromkeys(("GRPO", "GSPO", "XRPO"), 2e-5),
        schedule="cosine",
        shuffle=False,  # A prompt is far longer than its answers, so it should be computed in one update.
        max_new_tokens=16,
        max_prompt_tokens=512,
        curve_points=2,
        curve_questions=48,
        curve_samples=2,
    ),
    test=Evaluation(["mawps", "svamp"], samples=4, temperature=0.6, max_new_tokens=16, questions=232),
    embedder="tfidf",
)

_ASKED_PLAINLY = Maths(plain=True, template="Question:\n{question}\n\nAnswer:", stop=["\nQuestion:"])
# It follows chapter 6 of rasbt/reasoning-from-scratch. docs/scales.md lists the departures.
SMALL = Scale(
    model=Model("Qwen/Qwen3-0.6B-Base", precision="float16", gpu_gb=24),
    train=Training(
        Dataset("math", task=_ASKED_PLAINLY),
        clean=True,
        steps=50,
        lr=2.5e-6,
        temperature=0.8,
        max_new_tokens=512,
        max_prompt_tokens=2048,
        reward=Reward(grader="strict"),
    ),
    test=Evaluation(
        [Dataset(name, task=_ASKED_PLAINLY) for name in ("gsm8k", "math500")], samples=4, max_new_tokens=2048
    ),
)

SCALES = {"toy": TOY, "laptop": LAPTOP, "small": SMALL}
STANDARD_NAMES = ("toy", "laptop", "small", "paper")


def has_tuned_rate(scale: Scale, method: Method) -> bool:
    """Say whether the method's rate is one that was chosen for it, on this model, data and optimisation."""
    name, rate = type(method).__name__, scale.train.rate_for(method)
    return scale.optimisation == FULL_ADAMW and any(
        (tuned.model.id, tuned.train.data) == (scale.model.id, scale.train.data)
        and tuned.train.lr.get(name) == rate
        for tuned in SCALES.values()
        if isinstance(tuned.train.lr, Mapping)
    )


def with_tuned_settings(method: Method, model: Model) -> Method:
    """Put what was tuned for this model in place of a paper's defaults, such as GSPO's clip range.

    A value that the user gave is kept, even if it equals the default: it is another object.
    """
    changes = {
        name: value
        for scale, tuned in TUNED.items()
        if SCALES[scale].model.id == model.id
        for kind, settings in tuned["chosen"].items()
        if isinstance(method, paper := getattr(algorithms, kind))
        for name, value in settings.items()
        if name != "lr" and getattr(method, name) is fields_dict(paper)[name].default
    }
    if isinstance(method, Delegate) and (base := with_tuned_settings(method.base, model)) is not method.base:
        changes["base"] = base
    return evolve(method, **changes) if changes else method


def grpo_gain(scale: Scale) -> float | None:
    """Give the points that GRPO gains on the learning curve, if this is a built-in scale's experiment."""

    def experiment(scale: Scale) -> tuple[object, ...]:
        train = scale.train
        sampled = train.decoding, train.curve_questions, train.curve_samples
        return scale.model.id, scale.instruction, train.data, train.questions, train.rollouts, sampled

    alike = (name for name in TUNED if experiment(SCALES[name]) == experiment(scale))
    reward = scale.train.reward
    pays_for_accuracy = type(reward) is Reward and reward.correct > reward.wrong and not reward.per_token
    return next((TUNED[name].get("grpo_gain") for name in alike if pays_for_accuracy), None)
