"""Planning for a card that is not here."""

import re

import pytest

from algorithms import GRPO
from claimsuite import SMALL, ClaimsuiteError, Evaluation, Model, Scale, Training, Untrained
from claimsuite.cache.revisions import Repository
from claimsuite.report.plan import describe
from claimsuite.study.options import Options
from claimsuite.study.plan import make_plan
from claimsuite.study.schedule import Study
from claimsuite.tasks.data.catalogue import BUILT_IN

ARMS = {"grpo": GRPO(beta=0), "base": Untrained()}
QWEN_BYTES = 4 * 596_049_920


@pytest.fixture
def plan(cache, declare, monkeypatch):
    monkeypatch.setattr("claimsuite.model.files.from_hub", lambda *_: None)
    monkeypatch.setattr("claimsuite.model.files.config_from_hub", lambda *_: None)

    def plan(scale, **options):
        with Study(Options(skip_rivals=True, **options), cache) as study:
            return make_plan({"claim": declare(ARMS, scale)}, study)

    return plan


def small(**model):
    return SMALL.with_model(**model).with_training(data="toy-train").with_evaluation(data="toy-sums")


def test_a_plan_for_a_card_gives_hours_memory_and_disk_with_no_weights(plan):
    fast, slow = plan(small(), gpu="H100"), plan(small(), gpu="RTX 4090")
    assert 0 < 2 * fast.most.seconds < slow.most.seconds
    assert fast.most.disk == pytest.approx(3 * QWEN_BYTES, rel=0.02)
    text = " ".join(describe(fast).split())
    assert re.search(r"Qwen3-0.6B-Base 2\d GB 1 x 75 GB|Qwen3-0.6B-Base 1\d GB 1 x 75 GB", text)
    assert "On one h100. This is arithmetic" in text
    assert "unknown" not in text


@pytest.mark.parametrize(
    ("model", "prompts", "updates", "tokens", "measured"),
    [
        (Model("Qwen/Qwen3-0.6B"), 8, 1, 384, 1.07),
        (Model("Qwen/Qwen3-0.6B"), 8, 1, 4096, 29.8),
        (Model("HuggingFaceTB/SmolLM2-135M", precision="float32"), 16, 4, 16, 0.47),
    ],
)
def test_the_measured_steps_are_planned_as_measured(plan, model, prompts, updates, tokens, measured):
    train = Training("toy-train", prompts=prompts, updates=updates, max_new_tokens=tokens)
    made = plan(Scale(model=model, train=train, test=Evaluation("toy-sums")), gpu="h100")
    assert [each.step for each in made.timings.measured.values() if hasattr(each, "step")] == [
        pytest.approx(measured, rel=0.1)
    ]


def test_the_disk_is_known_although_the_time_is_not(plan):
    made = plan(small(), device="cpu")
    assert (made.most.timed, made.most.disk) == (0, pytest.approx(3 * QWEN_BYTES, rel=0.02))
    assert re.search(r"unknown +7.2 GB", describe(made))


@pytest.mark.parametrize("precision", ["float16", "float32"])
def test_small_fits_its_card(plan, precision):
    assert not re.search("tight|too little", describe(plan(small(precision=precision), gpu="rtx4090")))


def test_smalls_model_and_data_are_pinned():
    sets = [BUILT_IN[each.source].hub_id for each in (SMALL.train.data, *SMALL.test.data)]
    repositories = [Repository("models", SMALL.model.id), *(Repository("datasets", each) for each in sets)]
    assert all(re.fullmatch("[0-9a-f]{40}", each.revision or "") for each in repositories)


def test_an_unknown_card_is_refused_with_those_that_are_known():
    with pytest.raises(ClaimsuiteError, match="h100"):
        Options(gpu="h900")
