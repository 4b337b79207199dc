"""A model's sizes, and the memory that follows from them."""

import json
import re
import subprocess
import sys

import pytest
from attrs import evolve

from claimsuite.model import sizes
from claimsuite.model.counting import count, count_without_weights
from claimsuite.model.files import ModelFiles, locate
from claimsuite.model.memory import Footprint
from claimsuite.model.policy import Policy
from claimsuite.model.published import CONFIGS, SIZES
from claimsuite.model.sizes import Sizes, sizes_of

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M"


@pytest.fixture
def on_disk(tmp_path):
    def on_disk(config):
        (tmp_path / "config.json").write_text(json.dumps(config))
        return ModelFiles("mine", tmp_path, "")

    return on_disk


@pytest.mark.parametrize("name", CONFIGS)
def test_the_published_sizes_are_those_that_transformers_builds(name):
    published = sizes_of(ModelFiles(name, None, ""))
    # Which families have fused attention changes with the version of transformers.
    assert evolve(count_without_weights(CONFIGS[name]), eager_heads=published.eager_heads) == published
    if named := re.search(r"-([\d.]+)([bBM])", name):
        unit = 1e6 if named[2] == "M" else 1e9
        assert published.parameters == pytest.approx(float(named[1]) * unit, rel=0.1)
    else:
        assert sizes_of(locate(name)) == count(Policy(locate(name).folder).module)


def test_a_descendant_of_a_published_model_needs_no_counting_unless_it_differs(on_disk, monkeypatch):
    monkeypatch.setattr(sizes.subprocess, "run", lambda *_, **__: pytest.fail("It was counted."))
    assert sizes_of(on_disk(CONFIGS[SMOLLM2] | {"rope_theta": 1e5})).parameters == 134_515_008
    assert sizes_of(on_disk(CONFIGS[SMOLLM2] | {"quantization_config": {"bits": 4}})) is None
    assert sizes_of(on_disk({})) is None
    assert sizes.published_sizes(on_disk(CONFIGS[SMOLLM2] | {"tie_word_embeddings": False})) is None


def test_any_other_family_is_counted_without_torch_in_this_process(model_path):
    script = (
        "import sys; from claimsuite.model.files import locate; from claimsuite.model.sizes import sizes_of;"
        "print(sizes_of(locate(sys.argv[1])).parameters, 'torch' in sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, model_path("mamba")], capture_output=True, check=True
    )
    weights = sum(weight.numel() for weight in Policy(model_path("mamba")).module.parameters())
    assert done.stdout.decode().split() == [str(weights), "False"]


@pytest.mark.parametrize("name", ["qwen3", "gpt2", "gemma2"])
@pytest.mark.parametrize("lora_rank", [None, 4])
def test_the_footprint_is_that_of_the_loaded_model(model_path, name, lora_rank):
    policy = Policy(model_path(name), precision="bfloat16", lora_rank=lora_rank)
    assert policy.footprint.trained == sum(weight.nbytes for weight in policy.trainable().values())
    assert policy.footprint.loaded == sum(weight.nbytes for weight in policy.module.parameters())


@pytest.mark.parametrize(
    ("name", "settings", "tokens"),
    [
        ("toy", {}, 16_384),
        (SMOLLM2, {}, 980),
        (SMOLLM2, {"precision": "bfloat16"}, 1960),
        (SMOLLM2, {"checkpointing": True}, 7681),
        (SMOLLM2, {"gpus": 2}, 326),
        ("EleutherAI/pythia-6.9b", {}, 256),
    ],
)
def test_micro_batches_on_a_cpu_keep_their_size_since_it_decides_the_rounding(name, settings, tokens):
    footprint = Footprint(sizes=Sizes(*SIZES[name]), device="cpu", **{"precision": "float32"} | settings)
    assert footprint.micro_batch_tokens(None) == tokens
