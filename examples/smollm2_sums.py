"""A claim small enough to decide with a real pretrained model on a CPU.

    pytest examples/smollm2_sums.py

It also shows a claim's own scale, data files and grader.
"""

import re
from pathlib import Path

from algorithms import GRPO
from claimsuite import Beats, Claim, Dataset, Evaluation, PassAt, Reward, Scale, Training, Untrained


def sums(part: str) -> Dataset:
    return Dataset(Path(__file__).with_name(f"sums-{part}.csv"), question="question", answer="answer")


def first_sentence(completion: str, gold: str) -> bool:
    """Right if the first sentence's last number is. So small a model seldom boxes, and often rambles on."""
    sentence = re.split(r"\n|\.(?!\d)", completion.strip())[0]
    return re.findall(r"\d+(?:\.\d+)?", sentence)[-1:] == [gold]


SCALE = Scale(
    model="HuggingFaceTB/SmolLM2-135M-Instruct",
    instruction="",
    train=Training(
        sums("train"),
        steps=8,
        prompts=6,
        updates=2,
        lr=1e-5,
        temperature=0.7,
        max_new_tokens=16,
        reward=Reward(grader=first_sentence),
        curve_points=1,
        curve_questions=8,
    ),
    test=Evaluation([sums("test")], samples=4, max_new_tokens=16, grader=first_sentence),
)

claim = Claim(
    "GRPO teaches SmolLM2-135M to state a small sum in its first sentence",
    arms={"grpo": GRPO(), "base": Untrained()},
    seeds=range(3),
    metric=PassAt(1),
    criterion=Beats("grpo", "base", points=10),
    scales={"sums": SCALE},
    waivers={"truncated": "The claim is about a short first sentence, so a cut-off answer is a fair result."},
)
