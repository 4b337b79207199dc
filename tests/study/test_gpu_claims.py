"""Whole claims on a GPU, with the arms that hold a second set of weights or start a process."""

import pytest

from algorithms import GRPO, SFT, Distillation
from claimsuite import TOY, Arm, Script
from claimsuite.study.options import Options
from claimsuite.study.schedule import Study

pytestmark = pytest.mark.gpu

SHORT = TOY.with_training(
    steps=4, prompts=8, questions=400, curve_points=1, curve_questions=4
).with_evaluation(questions=12, samples=2, top_k=5)
TRAINER = """
import sys
from safetensors.torch import load_file, save_file

model, out, seed = sys.argv[1:]
weights = load_file(f"{model}/model.safetensors", device="cuda")
weights["model.norm.weight"] *= 1.1 + int(seed)
save_file(weights, f"{out}/model.safetensors")
"""


def judged(claim):
    with Study(Options(device="cuda", workers=1, force=True, skip_rivals=True)) as study:
        return study.judge({"claim": claim})["claim"]


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_arms_with_a_start_a_lag_or_a_teacher_train_on_the_card(declare, precision):
    arms = {
        "lagged": Arm(GRPO(), start="sft", lag=6),
        "student": Arm(Distillation(), teacher="sft"),
        "sft": Arm(SFT(), lr=1e-3),
    }
    finding = judged(declare(arms, SHORT.with_model(precision=precision), seeds=[0]))
    assert finding.verdict.effect is not None
    for name in arms:
        result = finding.evidence[name].results[0]
        assert result.run.provenance["hardware"]["gpu"]
        assert "plain torch" not in result.log.sampler
        assert result.log.totals()["grad_norm"] > 0


def test_a_script_is_given_the_card_and_its_model_is_tested_there(declare, tmp_path):
    (tmp_path / "train.py").write_text(TRAINER)
    script = Script("python train.py {model} {out} {seed}", cwd=tmp_path)
    finding = judged(declare({"theirs": script, "ours": GRPO()}, SHORT, seeds=[0]))
    assert finding.verdict.effect is not None
    assert finding.evidence["theirs"].results[0].run.has_weights
