"""Where a claim's runs go, and how much of the device each asks for."""

import json

import pytest
from attrs import evolve

from algorithms import GRPO, XRPO, Distillation
from claimsuite import LAPTOP, SMALL, TOY, Arm, Script, Untrained
from claimsuite.cache import Cache
from claimsuite.jobs.costs import memory_gb
from claimsuite.model.files import ModelFiles
from claimsuite.model.published import CONFIGS
from claimsuite.study import placing, resolving
from claimsuite.study.dispatch import job_for
from claimsuite.study.options import Options
from claimsuite.study.problems import ProblemLoader


@pytest.fixture
def plan(declare, shared_cache, monkeypatch):
    """Gives the plan of an arm on a machine with a GPU."""
    monkeypatch.setattr(placing, "default_device", lambda: "cuda")

    def plan(arm, scale=TOY, **options):
        claim = declare({"arm": arm, "other": GRPO(beta=0.5), "base": Untrained()}, scale)
        return resolving.resolve(claim, Options(**options), ProblemLoader(Cache())).arms["arm"]

    return plan


@pytest.mark.parametrize(
    ("arm", "options", "device"),
    [
        (GRPO(), {}, "cpu"),
        (GRPO(), {"device": "cuda:0"}, "cuda"),
        (GRPO(), {"gpu": "h100"}, "cuda"),
        (Arm(GRPO(), precision="float16"), {}, "cuda"),
        (Script("true {model} {out} {seed}"), {}, "cuda"),
    ],
)
def test_the_toy_stays_on_the_cpu_unless_something_asks_for_the_gpu(plan, arm, options, device):
    planned = plan(arm, **options)
    job = job_for([planned.work(0)], planned.lookup, Options(**options))
    assert (planned.model().device, job.gpus) == (device, device == "cuda")


@pytest.fixture
def asked(plan, tmp_path, monkeypatch):
    """Gives the gigabytes that a run asks for, with a scale's budget and a model that has only its config."""
    monkeypatch.setattr(ModelFiles, "gigabytes", 1.0)

    def asked(arm, like, device, config=None):
        (tmp_path / "config.json").write_text(
            json.dumps(CONFIGS[like.model.id.removesuffix("-Base")] if config is None else config)
        )
        budget = {
            name: getattr(like.train, name) for name in ("shuffle", "max_new_tokens", "max_prompt_tokens")
        }
        scale = TOY.with_training(**budget).with_evaluation(max_new_tokens=like.test.max_new_tokens)
        work = plan(arm, scale, device=device).work(0)
        model = evolve(work.model, files=ModelFiles("mine", tmp_path, ""), precision=like.model.precision)
        grades = tuple(evolve(each, samples=evolve(each.samples, model=model)) for each in work.grades)
        return memory_gb([evolve(work, grades=grades)])

    return asked


def test_on_a_cpu_a_run_asks_for_what_its_model_needs_and_one_of_unknown_size_for_all(asked):
    assert 5 < asked(GRPO(), LAPTOP, "cpu") < 5.5
    assert asked(GRPO(), LAPTOP, "cpu", config={}) == float("inf")


def test_a_gpu_is_shared_only_by_runs_that_would_leave_it_idle_and_hold_one_model(asked):
    assert 6.3 < asked(XRPO(), LAPTOP, "cuda") < 13  # An H100 held 6.3 GB for a step.
    assert asked(GRPO(), SMALL, "cuda") > 80
    assert asked(Arm(Distillation(), teacher="other"), LAPTOP, "cuda") is None
