"""Advice for machines that we lack: their cards and their builds of torch are made up."""

import json
import os
import runpy
import shutil
from pathlib import Path
from unittest.mock import Mock

import pynvml
import pytest

from algorithms import GRPO
from claimsuite import Untrained
from claimsuite.cache import Cache
from claimsuite.cli import main
from claimsuite.cli.doctor import machine, training
from claimsuite.errors import DeclarationError
from claimsuite.study.options import Options
from claimsuite.study.problems import ProblemLoader
from claimsuite.study.resolving import resolve
from claimsuite.workers import Pool, cards, default_device
from claimsuite.workers.jobs import say_once

CUDA_13 = cards.TorchBuild("2.13.0+cu130", cuda="13.0")
H100 = ("NVIDIA H100", 79, (9, 0))
V100 = ("Tesla V100", 16, (7, 0))
T4 = ("Tesla T4", 15, (7, 5))


@pytest.fixture
def install(nvidia, monkeypatch):
    def install(*gpus, torch=CUDA_13, **driver):
        nvidia(*gpus, **driver)
        monkeypatch.setattr(cards, "torch_build", lambda: torch)
        say_once.cache_clear()

    return install


@pytest.fixture
def doctor(capsys, monkeypatch):
    """Give the exit status and the output, without the training, which would need the real device."""

    def doctor(*trials):
        monkeypatch.setattr(training, "trials", lambda: trials)
        return main(["doctor"]), " ".join(capsys.readouterr().out.split())

    return doctor


def test_this_machine_trains_and_leaves_nothing_in_the_cache(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("CLAIMSUITE_CACHE", str(tmp_path / "new"))
    assert main(["doctor"]) == 0
    said = " ".join(capsys.readouterr().out.split())
    assert "ok cpu 2 steps of the toy in float32" in said
    assert said.endswith("Claims can run here.")
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("gpu", "driver", "cause"),
    [
        (H100, {"driver": "535.104.05", "cuda": 12_020}, "needs driver 580 or later"),
        (V100, {}, "compute capability 7.0"),
    ],
)
def test_a_card_that_torch_cannot_drive_fails_with_the_build_that_can_and_stops_a_session(
    install, doctor, gpu, driver, cause
):
    install(gpu, **driver)
    status, said = doctor()
    with pytest.raises(DeclarationError) as refusal:
        Pool(default_device())
    assert status == 1
    for advice in (cause, "pip install torch==2.13.0+cu126", "--claim-device cpu"):
        assert advice in said
        assert advice in str(refusal.value)


def test_an_old_driver_will_do_under_a_compatibility_package(install):
    install(H100, driver="535.104.05", cuda=13_000)
    assert list(machine.usable_gpus()) == ["cuda:0"]


@pytest.mark.parametrize(
    ("code", "warned"),
    [(pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH, True), (pynvml.NVML_ERROR_LIBRARY_NOT_FOUND, False)],
)
def test_a_broken_driver_is_named_and_an_absent_one_is_not(install, capsys, monkeypatch, code, warned):
    install(H100)
    monkeypatch.setattr(pynvml, "nvmlInit", Mock(side_effect=pynvml.NVMLError(code)))
    assert default_device() == "cpu"
    assert ("driver does not answer" in capsys.readouterr().err) == warned


def test_one_such_card_among_good_ones_is_only_left_out(install, doctor):
    install(V100, H100)
    assert (doctor()[0], list(machine.usable_gpus())) == (0, ["cuda:1"])


@pytest.mark.parametrize(("gpu", "precision"), [(T4, "float32"), (H100, "bfloat16")])
def test_a_t4_runs_in_float32_and_is_told_so(install, doctor, declare, brief, gpu, precision):
    install(gpu)
    status, said = doctor()
    assert (status, "It has no bfloat16" in said) == (0, gpu == T4)
    claim = declare({"grpo": GRPO(), "base": Untrained()}, brief.with_model(precision="auto"))
    model = resolve(claim, Options(), ProblemLoader(Cache())).arms["grpo"].model()
    assert (model.device, model.precision) == ("cuda", precision)


def test_a_missing_compiler_is_a_warning_with_its_fix(install, doctor, monkeypatch, tmp_path):
    install(H100)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CC", raising=False)
    status, said = doctor()
    assert (status, "WARNING compiler There is no C compiler" in said) == (0, True)
    assert "Fix: Run `apt-get install gcc`" in said


@pytest.mark.parametrize(
    ("free", "status", "advice"), [(10**6, 1, "it is full"), (10**10, 0, "enough for toy")]
)
def test_a_full_disk_fails_and_a_small_one_warns(doctor, monkeypatch, free, status, advice):
    usage = shutil.disk_usage(".")._replace(free=free)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    found, said = doctor()
    assert (found, advice in said, "claimsuite cache prune --weights" in said) == (status, True, True)


def test_a_cache_that_cannot_be_written_fails(doctor, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("CLAIMSUITE_CACHE", str(tmp_path / "file" / "cache"))
    status, said = doctor()
    assert (status, "cannot be written: Not a directory" in said) == (1, True)


@pytest.mark.parametrize(
    ("gpus", "torch", "system", "named"),
    [
        ([H100], cards.TorchBuild("2.13.0+cpu"), "Linux", "built without CUDA"),
        ([], cards.TorchBuild("2.13.0+rocm7.0", hip="7.0"), "Linux", "AMD GPUs (ROCm) are not supported"),
        ([], cards.TorchBuild("2.13.0"), "Darwin", "Apple silicon"),
    ],
)
def test_a_gpu_that_is_passed_over_is_named(install, capsys, monkeypatch, gpus, torch, system, named):
    install(*gpus, torch=torch)
    monkeypatch.setattr(cards.platform, "system", lambda: system)
    monkeypatch.setattr(cards.platform, "machine", lambda: "arm64")
    assert default_device() == "cpu"
    assert named in capsys.readouterr().err
    assert any(named in line.text and line.state == "warning" for line in machine.survey())


@pytest.mark.parametrize("ending", [training.Trained(2.0, 0.9, None), "CUDA error: an illegal instruction"])
def test_a_device_that_crashes_or_disagrees_fails(doctor, ending):
    status, said = doctor(training.line_for("cuda:0", "bfloat16", ending, 1))
    assert (status, "FAILED cuda:0" in said, "--claim-device cpu" in said) == (1, True, True)


def test_the_trial_tells_a_wrong_gradient_from_the_rounding_of_bfloat16(start_run, monkeypatch):
    from claimsuite import TOY
    from claimsuite.model import logprobs

    spec = start_run(GRPO(), TOY.with_model(precision="bfloat16").with_training(questions=300)).spec
    assert 1e-3 < training.train(spec, Cache()).gradient_error < training.TOLERANCE["bfloat16"] / 2
    product = logprobs.matmul
    monkeypatch.setattr(logprobs, "matmul", lambda *given, **named: product(*given, **named) / 2)
    assert training.train(spec, Cache()).gradient_error > training.TOLERANCE["bfloat16"]


def test_measuring_a_card_goes_on_past_a_part_that_fails_or_hangs(tmp_path):
    script = runpy.run_path(Path(__file__).parents[3] / "benchmarks" / "measure_card.py")
    assert sum(limit + script["reaper"].GRACE_SECONDS for limit, _ in script["PARTS"].values()) <= 15 * 60
    parts = {
        "hangs": (0.1, "-c 'import time; time.sleep(600)'"),
        "fails": (240, "-c 'exit(\"no room\")'"),
        "works": (240, """-c 'print("{\\"speedup\\": 3}")'"""),
    }
    assert not script["measure"](parts, tmp_path / "card.json")
    hangs, fails, works = json.loads((tmp_path / "card.json").read_text())["parts"].values()
    assert (hangs["timed_out"], hangs["ok"], fails["ok"], fails["output"]) == (
        True,
        False,
        False,
        ["no room"],
    )
    assert (works["ok"], works["figures"]) == (True, {"speedup": 3})


def test_the_tokenizer_of_the_cards_benchmarks_loads(tmp_path):
    from claimsuite.model.loading import load_tokenizer

    runpy.run_path(Path(__file__).parents[3] / "benchmarks" / "random_model.py")["write_tokenizer"](tmp_path)
    assert load_tokenizer(str(tmp_path)).encode("w1000 w151935") == [1000, 151935]


def test_a_failed_trial_quotes_the_end_of_its_log(monkeypatch):
    from claimsuite.cli.doctor import training

    def dies(*_):
        print("the driver said no", flush=True)
        os._exit(1)

    monkeypatch.setattr(training, "train", dies)
    monkeypatch.setattr(training, "usable_gpus", dict)
    [line] = training.trials()
    assert "exited with status 1" in line.text
    assert line.text.endswith("the driver said no")
