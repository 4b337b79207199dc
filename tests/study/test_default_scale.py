import pytest

from algorithms import GRPO
from claimsuite import SMALL, Arm, Beats, Checkpoints, Claim, Dataset, PassAt, RandomReward, Reward, Untrained
from claimsuite.errors import DataError
from claimsuite.model.files import locate
from claimsuite.study.default_scale import default_scale
from claimsuite.study.options import Options
from claimsuite.toy import Toy


def chosen(arm=None, declared=(), on_record=(), **options):
    arms, scales = {"a": arm or GRPO(), "b": Untrained()}, dict.fromkeys(declared, SMALL)
    claim = Claim("", arms=arms, seeds=[0], metric=PassAt(1), criterion=Beats(*arms, points=1), scales=scales)
    return default_scale(claim, Options(**options), on_record)


@pytest.mark.parametrize(
    ("declared", "on_record", "scale"),
    [
        ([], [], "toy"),
        (["paper", "small", "laptop"], ["laptop"], "toy"),
        (["tiny", "toy"], ["tiny"], "toy"),
        (["mine", "tiny"], ["toy"], "tiny"),
        (["mine"], ["tiny"], "tiny"),
        ([], ["tiny", "toy"], "toy"),
        ([], ["tiny", "toy --claim-seeds 3"], "tiny"),
        (["paper", "mine", "other"], [], "mine"),
    ],
)
def test_it_follows_what_a_claim_declares_and_has_on_record(declared, on_record, scale):
    assert chosen(declared=declared, on_record=on_record) == scale


@pytest.mark.parametrize(
    ("setting", "scale"),
    [
        ({"arm": Arm(GRPO(), data="tiny-train")}, "tiny"),
        ({"arm": Arm(GRPO(), model="Qwen/Qwen3-0.6B")}, "tiny"),
        ({"arm": Arm(GRPO(), reward=Reward(grader="strict"))}, "tiny"),
        ({"arm": Checkpoints("runs/{seed}")}, "tiny"),
        ({"arm": Checkpoints({0: "./toy"})}, "tiny"),
        ({"model": "Qwen/Qwen3-0.6B"}, "tiny"),
        ({"set": {"test.data": ["gsm8k"]}}, "tiny"),
        ({"set": {"test.data": ["toy-moves"]}}, "toy"),
        ({"arm": Arm(GRPO(), reward=RandomReward(), steps=5)}, "toy"),
        ({"arm": Arm(GRPO(), data=Dataset("moves", task=Toy(families="moves")))}, "toy"),
        ({"arm": Checkpoints("runs/{seed}"), "on_record": ["toy"]}, "toy"),
    ],
)
def test_a_claim_that_brings_another_model_or_maths_stays_at_tiny(setting, scale):
    assert chosen(**setting) == scale


def test_a_users_model_in_a_folder_called_toy_is_not_passed_over(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "toy").mkdir()
    assert locate("toy").folder.name == "model"
    (tmp_path / "toy/config.json").touch()
    with pytest.raises(DataError, match=r"write \./toy"):
        locate("toy")
