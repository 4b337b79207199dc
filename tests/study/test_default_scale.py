import pytest

from algorithms import GRPO
from claimsuite import SMALL, Beats, Claim, PassAt, Untrained
from claimsuite.errors import DataError
from claimsuite.model.files import locate


@pytest.mark.parametrize(
    ("declared", "scale"),
    [
        ([], "toy"),
        (["paper", "small", "laptop"], "toy"),
        (["mine", "toy"], "toy"),
        (["paper", "mine", "other"], "mine"),
    ],
)
def test_a_claim_takes_its_own_toy_or_else_its_first_scale_with_a_name_of_its_own(declared, scale):
    arms, scales = {"a": GRPO(), "b": Untrained()}, dict.fromkeys(declared, SMALL)
    claim = Claim("", arms=arms, seeds=[0], metric=PassAt(1), criterion=Beats(*arms, points=1), scales=scales)
    assert claim.default_scale == scale


def test_a_users_model_in_a_folder_called_toy_is_not_passed_over(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "toy").mkdir()
    assert locate("toy").folder.name == "model"
    (tmp_path / "toy/config.json").touch()
    with pytest.raises(DataError, match=r"write \./toy"):
        locate("toy")
