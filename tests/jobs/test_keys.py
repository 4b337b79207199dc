"""Every setting that can change a result changes its key, and no other setting retrains."""

import copy
import shutil
from dataclasses import dataclass
from inspect import isabstract

import attrs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import algorithms
from claimsuite import (
    TOY,
    Arm,
    Beats,
    Claim,
    Evaluation,
    Model,
    PassAt,
    RandomReward,
    Reward,
    Training,
    Untrained,
)
from claimsuite.cache import Cache
from claimsuite.errors import DeclarationError
from claimsuite.study.options import Options
from claimsuite.study.problems import ProblemLoader
from claimsuite.study.resolving import resolve
from claimsuite.toy import MODEL_FOLDER
from claimsuite.usercode.fingerprints import fingerprint

BASE = TOY.with_training(questions=400, validation=40, curve_questions=8, lr=1e-4)
BASE = BASE.with_evaluation(data=TOY.test.data[0], questions=20)
rates = st.floats(1e-6, 1)
REWARDS = st.builds(Reward, correct=rates, wrong=rates, no_answer=rates, per_token=rates) | st.sampled_from(
    [RandomReward(), Reward(grader="strict"), lambda completion, gold: 1, lambda completion, gold: 0]
)
TRAINS = {
    "model.thinking": st.booleans(),
    "model.precision": st.sampled_from(["float32", "bfloat16"]),
    "model.lora_rank": st.integers(1, 64),
    "model.checkpointing": st.booleans(),
    "model.trained": st.sampled_from(["*.layers.0.*", "*.layers.1.*"]),
    "train.shuffle": st.booleans(),
    "train.optimizer": st.sampled_from(["adamw", "sgd", "muon"]),
    "train.betas": st.tuples(st.floats(0, 0.9), st.floats(0, 0.9)),
    "train.epsilon": rates,
    "model.gpus": st.integers(1, 8),
    "train.steps": st.integers(1, 1000),
    "train.prompts": st.integers(4, 64),
    "train.group_size": st.integers(8, 64),
    "train.updates": st.integers(1, 16),
    "train.lr": rates,
    "train.schedule": st.sampled_from(["constant", "cosine"]),
    "train.warmup": rates,
    "train.weight_decay": rates,
    "train.max_grad_norm": rates,
    "train.temperature": rates,
    "train.max_new_tokens": st.integers(1, 4096),
    "train.max_prompt_tokens": st.integers(1, 4096),
    "train.reward": REWARDS,
    "train.questions": st.integers(200, 500),
    "train.validation": st.integers(8, 80),
    "train.curve_points": st.integers(1, 20),
    "train.curve_questions": st.integers(1, 40),
    "train.curve_samples": st.integers(1, 8),
    "train.lag": st.integers(0, 64),
    "train.entropy_bonus": rates,
    "train.length_penalty": rates,
    "train.pass_rates": st.tuples(st.floats(0, 0.4), st.floats(0.5, 1)),
    "instruction": st.text(max_size=5),
    "embedder": st.sampled_from(["tfidf", "sentence-transformers/all-MiniLM-L6-v2"]),
}
EVALUATES = {
    "test.data": st.sampled_from([dataset.label for dataset in TOY.test.data[:3]]),
    "test.samples": st.integers(1, 64),
    "test.temperature": rates,
    "test.top_p": rates,
    "test.top_k": st.integers(1, 100),
    "test.max_new_tokens": st.integers(1, 4096),
    "test.questions": st.integers(1, 30),
    "test.grader": st.sampled_from(["symbolic", "strict", lambda completion, gold: True]),
}
FOR_PLANS = {"model.gpu_gb": 80}
# These count by the files and problems that they select.
BY_CONTENT = {"model.id", "model.revision", "train.data", "train.clean"}


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    loader = ProblemLoader(Cache(tmp_path_factory.mktemp("cache")))

    def keys(changes, seed=0, method=algorithms.XRPO(), **options):  # noqa: B008
        """Those of a run and of its grades."""
        claim = Claim(
            "A claim",
            arms={"a": method, "b": Untrained()},
            seeds=range(3),
            metric=PassAt(1),
            criterion=Beats("a", "b", points=1),
            scales={"toy": BASE},
        )
        options = Options(**{"device": "cpu", **options}, set=changes)
        work = resolve(claim, options, loader).arms["a"].work(seed)
        return work.run.key, work.grades[0].key

    return keys


def test_the_declared_size_of_a_gpu_changes_no_key(keys):
    assert keys(FOR_PLANS) == keys({})


def test_no_setting_is_left_out_of_these_tests():
    parts = {"model": Model, "train": Training, "test": Evaluation}
    names = {f"{part}.{name}" for part, cls in parts.items() for name in attrs.fields_dict(cls)}
    assert names | (attrs.fields_dict(type(TOY)).keys() - parts.keys()) == {
        *TRAINS,
        *EVALUATES,
        *BY_CONTENT,
        *FOR_PLANS,
        "seeds",
        "train.train_on_observations",  # It needs a task with turns.
    }


@pytest.mark.parametrize("name", [*TRAINS, *EVALUATES])
@settings(max_examples=3)
@given(data=st.data())
def test_a_setting_changes_the_keys_of_just_the_stages_it_acts_on(keys, name, data):
    a, b = data.draw(st.lists((TRAINS | EVALUATES)[name], min_size=2, max_size=2, unique=True))
    (run_a, grades_a), (run_b, grades_b) = keys({name: a}), keys({name: b})
    assert grades_a != grades_b
    assert (run_a != run_b) == (name in TRAINS)
    assert keys({name: a}) == (run_a, grades_a)


def test_the_seed_device_and_sampler_count_and_the_way_jobs_are_run_does_not(keys):
    assert len({keys({}), keys({}, seed=1), keys({}, device="cuda"), keys({}, sampler="vllm")}) == 4
    assert keys({}, workers=3, time_budget=5, checkpoint_seconds=1, seeds=9, force=True) == keys({})


def test_settings_count_by_value(keys):
    whole = {"train.temperature": 1, "test.temperature": 1, "train.reward": Reward(correct=2)}
    real = {"train.temperature": 1.0, "test.temperature": 1.0, "train.reward": Reward(correct=2.0)}
    assert keys(whole, method=algorithms.GRPO(beta=0)) == keys(real, method=algorithms.GRPO(beta=0.0))


def test_a_setting_that_an_arm_does_not_use_is_not_in_its_key(keys):
    for method in (algorithms.GRPO(), algorithms.IGRPO(), algorithms.XRPO(seeding=False)):
        assert keys({"embedder": "other/model"}, method=method) == keys({}, method=method)
    grpo = algorithms.GRPO()
    assert keys({"train.max_prompt_tokens": 77}, method=grpo) == keys({}, method=grpo)
    assert keys({"test.temperature": 0, "test.top_p": 0.5, "test.top_k": 3}) == keys({"test.temperature": 0})


@pytest.mark.parametrize("own", [False, True])
def test_an_embedder_in_a_folder_counts_by_its_weights(keys, tmp_path, own):
    def key(weights):
        (tmp_path / "model.safetensors").write_text(weights)
        if own:
            return keys({}, method=algorithms.XRPO(embedder=str(tmp_path)))
        return keys({"embedder": str(tmp_path)})

    assert key("a") == key("a") != key("b")


def test_a_misspelt_name_among_the_rates_gets_the_nearest(keys):
    with pytest.raises(DeclarationError, match=r"Unknown method 'XPRO'\. Did you mean 'XRPO'"):
        keys({"train.lr": {"GRPO": 1e-4, "XPRO": 3e-5}})
    assert keys({"train.lr": {"GRPO": 1e-4, "DAPO": 3e-5}}) == keys({"train.lr": 1e-4})


@pytest.mark.parametrize(
    ("instructions", "device", "precision"),
    [(True, "cpu", "bfloat16"), (False, "cpu", "float32"), (True, "cuda", "float32")],
)
def test_cpu_bfloat16_is_bfloat16_only_on_a_cpu_that_has_it(
    keys, monkeypatch, instructions, device, precision
):
    monkeypatch.setattr("claimsuite.study.placing.cpu_multiplies_bfloat16", lambda: instructions)
    chosen, expected = (
        keys({"model.precision": each}, device=device) for each in ("cpu-bfloat16", precision)
    )
    assert chosen == expected


def test_a_model_counts_by_its_files(keys, tmp_path):
    folder = shutil.copytree(MODEL_FOLDER, tmp_path / "model")
    assert keys({}, model=str(folder)) == keys({})
    weights = folder / "model.safetensors"
    *start, last = weights.read_bytes()
    weights.write_bytes(bytes([*start, last ^ 1]))
    assert keys({}, model=str(folder))[0] != keys({})[0]


def test_training_data_counts_by_its_problems(keys, tmp_path):
    def run_key(name, last_row, **changes):
        rows = [
            "question,answer",
            *(f"What is {n} times {n + 7}?,{n * (n + 7)}" for n in range(20)),
            last_row,
        ]
        (tmp_path / name).write_text("\n".join(rows))
        return keys({"train.data": str(tmp_path / name), **changes})[0]

    plain = run_key("a.csv", "What is 0 times 7?,0")
    assert run_key("b.csv", "What is 0 times 7?,0") == plain
    assert run_key("c.csv", "What is 0 times 7?,1") != plain
    assert run_key("d.csv", "What is 0 times 7?,0", **{"train.clean": True}) != plain


def variants(value):
    """The value with one number, flag or word in it changed, however deep."""
    if attrs.has(type(value)):
        for field in attrs.fields(type(value)):
            for changed in variants(getattr(value, field.name)):
                variant = copy.copy(value)
                object.__setattr__(variant, field.name, changed)
                yield variant
    else:
        yield (
            (not value)
            if isinstance(value, bool)
            else value + 1
            if isinstance(value, int | float)
            else "other"
        )


def test_every_setting_of_every_method_changes_its_fingerprint():
    classes = [getattr(algorithms, name) for name in algorithms.__all__]
    methods = [
        c()
        for c in classes
        if isinstance(c, type) and algorithms.Method in c.__mro__[1:] and not isabstract(c)
    ]
    changed = [variant for method in methods for variant in variants(method)]
    assert len(methods) >= 12
    assert len(changed) > len(methods)
    assert len(set(map(fingerprint, methods + changed))) == len(methods + changed)


def run_key(arm, scale=BASE):
    arms, criterion = {"a": arm, "b": Untrained()}, Beats("a", "b", points=3)
    claim = Claim("A claim", arms=arms, metric=PassAt(1), criterion=criterion, scales={"toy": scale})
    return resolve(claim, Options(device="cpu"), ProblemLoader(Cache())).arms["a"].work(0).run.key


def test_a_tools_docstring_and_types_change_the_key():
    def key(docstring, kind):
        def double(number):
            return number * 2

        double.__doc__, double.__annotations__ = docstring, {"number": kind}
        return run_key(Arm(algorithms.GRPO(), tools=[double]))

    def pairs(times):
        @dataclass
        class Pair:
            x: int

            def total(self):
                return self.x * times

        return list[Pair]

    keys = [key("Double it.", int), key("Double it.", int), key("Halve it.", int), key("Double it.", str)]
    assert [each == keys[0] for each in keys] == [True, True, False, False]
    assert key("", pairs(2)) == key("", pairs(2)) != key("", pairs(3))


def test_a_worked_solution_changes_the_key(jsonl):
    def key(working):
        rows = [{"question": f"What is {n}+1?", "answer": f"{working} #### {n + 1}"} for n in range(40)]
        return run_key(algorithms.SFT(), BASE.with_training(data=jsonl(rows), validation=4, questions=None))

    assert key("Add one.") == key("Add one.") != key("Count on by one.")
