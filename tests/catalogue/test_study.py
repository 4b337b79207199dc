import importlib.util
import os
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.skipif("CLAIMSUITE_DATA" not in os.environ, reason="needs GSM8K in $CLAIMSUITE_DATA")

# Accuracy, reward and KL at seed 42, from github.com/daiwk/auto-research at e71ebf3.
PUBLISHED = {
    "untrained": (0.1641, 0.3126, 0),
    "dpo": (0.8047, 0.8347, 0.0683),
    "kto": (0.8359, 0.8560, 0.0143),
    "orpo": (0.8438, 0.8618, 0.8973),
    "grpo": (0.7812, 0.8169, 1.0401),
    "dapo": (0.7578, 0.7996, 1.0870),
    "gspo": (0.8281, 0.8509, 0.7017),
    "ppo": (0.8125, 0.8335, 0.8731),
    "rloo": (0.8281, 0.8509, 0.5707),
    "remax": (0.7031, 0.7554, 0.7939),
}


@pytest.fixture(scope="module")
def study():
    path = Path(__file__).parents[2] / "claims" / "six_candidate" / "study.py"
    spec = importlib.util.spec_from_file_location("study", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.mark.parametrize("method", PUBLISHED)
def test_seed_42_gives_the_published_row(method, study):
    weights = np.zeros(study.FEATURES) if method == "untrained" else study.train(method, 42)
    results = study.evaluate(weights, 42)
    row = [results.correct_Q.mean(), results.reward_Q.mean(), results.kl_Q.mean()]
    assert row == pytest.approx(PUBLISHED[method], abs=1e-4)


def test_each_arm_scores_the_figure_that_the_claims_cite(study):
    arms = {**study.METHODS, "untrained": study.untrained}
    assert {name: 100 * arm(42).mean() for name, arm in arms.items()} == pytest.approx(
        study.SOURCE.figures, abs=0.01
    )


def test_the_untrained_rule_picks_the_whole_number_with_the_highest_check(study):
    def is_right(question):
        features = question.features_CF
        whole = np.flatnonzero(features[:, study.WHOLE])
        return whole[features[whole, study.CHECK].argmax()] == question.gold

    assert study.two_feature_rule(42).tolist() == [is_right(question) for question in study.held_out(42)]
