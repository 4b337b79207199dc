"""The same GRPO steps through claimsuite's training loop and through TRL's. See docs/performance.md.

python benchmarks/vs_trl.py toy        the toy scale on one CPU thread, with the accuracy that each reaches
python benchmarks/vs_trl.py laptop     the same for the laptop scale. TRL takes over two hours for each seed
python benchmarks/vs_trl.py general    pythia-70m, which takes the general path: 8 x 8 rollouts of 48 tokens
python benchmarks/vs_trl.py standard   random weights in Qwen3-0.6B's shape, 8 x 8 rollouts of 384 tokens
python benchmarks/vs_trl.py long       the same with 4,096 new tokens
python benchmarks/vs_trl.py uneven     up to 4,096 new tokens, each of which stops one time in 1,000

On a GPU each trainer gets a process of its own. The last line is JSON.
"""

import argparse
import json
import os
import sys
import tempfile
import time
import zlib
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from attrs import frozen
from random_model import write_random_model
from scipy import stats
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from algorithms import GRPO
from claimsuite import LAPTOP, TOY, AtLeast, Claim, Evaluation, Model, PassAt, Scale, Training
from claimsuite.cache import Cache
from claimsuite.study.arm_plan import ArmPlan
from claimsuite.study.options import Options
from claimsuite.study.problems import ProblemLoader
from claimsuite.study.resolving import resolve
from claimsuite.tasks.grading import ProblemGrader
from claimsuite.tasks.rewards import Attempt
from claimsuite.tasks.task import stop_strings
from claimsuite.workers.devices import cpu_multiplies_bfloat16, default_device

SCALES = {"toy": TOY, "laptop": LAPTOP.with_training(shuffle=True)}  # TRL always shuffles.
WORKS = {"standard": (384, 1), "long": (4096, 1), "uneven": (4096, 152)}  # new tokens, stop tokens
TRL_SETTINGS: dict[str, dict[str, Any]] = {
    "default": {},
    "static-cache": {"cache_implementation": "static"},
    "continuous-batching": {"use_transformers_continuous_batching": True},
    "bfloat16-weights": {"model_init_kwargs": {"dtype": "bfloat16"}},
    "autocast": {"bf16": True},  # on a GPU, the default has it
}


@frozen
class Setup:
    scale: Scale
    device: str
    folder: Path
    memory_gb: float | None

    def plan(self, steps: int) -> ArmPlan:
        claim = Claim(
            "benchmark",
            arms={"grpo": GRPO(beta=0.0)},  # no KL term, as in TRL by default
            seeds=range(3),
            metric=PassAt(1),
            criterion=AtLeast("grpo", points=1),
            scales={"benchmark": self.scale.with_training(steps=steps)},
        )
        options = Options(scale="benchmark", device=self.device)
        return resolve(claim, options, ProblemLoader(Cache(self.folder / "cache"))).arms["grpo"]


class Stopwatch:
    """Seconds in each part of each step: wall-clock on a GPU, and the process's own on a CPU."""

    def __init__(self, setup: Setup) -> None:
        import torch

        self._gpu = torch.cuda if setup.device == "cuda" else None
        if self._gpu and setup.memory_gb:
            self._gpu.set_per_process_memory_fraction(setup.memory_gb * 1e9 / self._gpu.mem_get_info()[1])
        self._steps: list[dict[str, float]] = []
        self._began = 0.0

    def start_step(self) -> None:
        self._steps.append(defaultdict(float))
        self._began = self._now()

    def end_step(self) -> None:
        self._steps[-1]["step"] = self._now() - self._began

    def timed(self, part: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            began, result = self._now(), function(*args, **kwargs)
            self._steps[-1][part] += self._now() - began
            return result

        return wrapper

    def summary(self) -> dict[str, float]:
        """Means without the first step, which compiles and allocates, unless it is the only one."""
        steps = self._steps[1:] or self._steps
        row = {part: np.mean([step[part] for step in steps]) for part in ("step", "sample", "update")}
        row |= {"other": row["step"] - row["sample"] - row["update"], "first step": self._steps[0]["step"]}
        return row | ({"peak GB": self._gpu.max_memory_reserved() / 1e9} if self._gpu else {})

    def _now(self) -> float:
        if self._gpu is None:
            return time.process_time()
        self._gpu.synchronize()
        return time.perf_counter()


def accuracy(plan: ArmPlan, seed: int, weights: dict[str, Any]) -> dict[str, float]:
    """Pass@1 in points, by one evaluation for both trainers. Random weights have none."""
    from claimsuite.model.runtime import runtime_for

    if plan.scale.model not in (scale.model for scale in SCALES.values()):
        return {}
    work = plan.work(seed)
    runtime = runtime_for(work.model)
    runtime.policy.load_trainable(weights)
    runtime.weights_changed()
    graders = {spec: ProblemGrader(spec.grader, spec.problems) for spec in work.grades}
    graded = [grader.all(spec.samples.draw(runtime, grader)) for spec, grader in graders.items()]
    return {"pass@1": 100 * np.mean([each.correct for grades in graded for each in grades])}


def run_claimsuite(setup: Setup, steps: int, seed: int) -> dict[str, float]:
    from claimsuite.train.run import Run

    watch, plan = Stopwatch(setup), setup.plan(steps)
    run, lengths = Run(plan.run(seed), Cache(setup.folder / "cache")), []
    run.advance()  # the method's preparation
    run.runtime.sample = watch.timed("sample", run.runtime.sample)
    run.learner.learn = watch.timed("update", run.learner.learn)
    for _ in range(steps):
        watch.start_step()
        run.advance()
        watch.end_step()
        lengths.append(run.trainer.log.counts["tokens"] / run.trainer.log.counts["rollouts"])
    del run.runtime.sample  # the runtime outlives this run
    row = watch.summary() | {"tokens": np.mean(lengths[1:])}
    return row | accuracy(plan, seed, run.runtime.policy.trainable())


def run_trl(setup: Setup, steps: int, seed: int, setting: str, evaluate: bool) -> dict[str, float]:
    import datasets
    import transformers
    import trl

    watch, plan, lengths = Stopwatch(setup), setup.plan(steps), []
    spec = plan.run(seed)
    training, problems = spec.training, spec.problems
    tokenizer = transformers.AutoTokenizer.from_pretrained(spec.model.files.folder)
    chats, stop = problems.prompts(spec.instruction), stop_strings(problems.task)
    prompts = [chat.messages if tokenizer.chat_template else chat.message for chat in chats]
    if stop:  # TRL has no stop strings, but the laptop scale's is one token, which can end the sequence.
        tokenizer.pad_token = tokenizer.eos_token
        (tokenizer.eos_token_id,) = tokenizer.encode(*stop)
    grader = ProblemGrader(training.reward.grader, problems)

    def reward(completion_ids: list[list[int]], problem: list[int], **_: Any) -> list[float]:
        lengths.append(np.mean([len(ids) for ids in completion_ids]))
        paid = []
        for ids, index in zip(completion_ids, problem, strict=True):
            stopped = ids[-1] == tokenizer.eos_token_id
            text = tokenizer.decode(ids[:-1] if stopped else ids)
            grade = grader(text, index, not stopped)
            paid.append(training.reward.pay(Attempt(text, problems.golds[index], grade, len(ids), 0)))
        return paid

    class Steps(transformers.TrainerCallback):
        """TRL calls an update a step."""

        def on_step_begin(self, _: Any, state: Any, *__: Any, **___: Any) -> None:
            if state.global_step % training.updates == 0:
                watch.start_step()

        def on_step_end(self, _: Any, state: Any, *__: Any, **___: Any) -> None:
            if state.global_step % training.updates == 0:
                watch.end_step()

    trainer = trl.GRPOTrainer(
        str(spec.model.files.folder),
        reward,
        trl.GRPOConfig(**trl_config(setup, training, seed, setting)),
        datasets.Dataset.from_dict({"prompt": prompts, "problem": range(len(problems))}),
        processing_class=tokenizer,
        callbacks=[Steps()],
    )
    trainer.remove_callback(transformers.PrinterCallback)
    trainer._generate = watch.timed("sample", trainer._generate)
    for owner, name in ((trainer, "compute_loss"), (trainer.accelerator, "backward")):
        setattr(owner, name, watch.timed("update", getattr(owner, name)))
    trainer.train()
    row = watch.summary() | {"tokens": np.mean(lengths[1:] or lengths)}
    if not evaluate:
        return row
    return row | accuracy(plan, seed, dict(trainer.model.named_parameters()))


def trl_config(setup: Setup, training: Training, seed: int, setting: str) -> dict[str, Any]:
    mini_batch = training.prompts * training.group_size // training.updates
    accumulation = 1 if setup.scale is TOY else 4
    bf16 = setup.device == "cuda" and setup.scale.model.precision == "auto"
    cosine = {"lr_scheduler_type": "cosine_with_min_lr", "lr_scheduler_kwargs": {"min_lr_rate": 0.1}}
    # TRL's default keeps float32 weights, as we do. The other settings are let off that cost, and in
    # transformers 5.17 the static cache fails with it.
    weights = "bfloat16" if bf16 and setting != "default" else "float32"
    return {
        "output_dir": str(setup.folder / "trl"),
        "seed": seed,
        "use_cpu": setup.device == "cpu",
        "bf16": bf16,
        "model_init_kwargs": {"dtype": weights},
        "gradient_checkpointing": False,
        "max_steps": training.steps * training.updates,
        "num_generations": training.group_size,
        "per_device_train_batch_size": mini_batch // accumulation,
        "gradient_accumulation_steps": accumulation,
        "steps_per_generation": training.updates * accumulation,
        "max_completion_length": training.max_new_tokens,
        "temperature": training.temperature,
        "loss_type": "grpo",
        "beta": 0.0,
        "learning_rate": training.lr,
        **(cosine if training.schedule == "cosine" else {"lr_scheduler_type": training.schedule}),
        "warmup_steps": round(training.warmup * training.steps * training.updates),
        "weight_decay": training.weight_decay,
        "max_grad_norm": training.max_grad_norm,
        "logging_strategy": "no",
        "save_strategy": "no",
        "report_to": "none",
        "disable_tqdm": True,
        **TRL_SETTINGS[setting],
    }


def scrambled(completion: str, gold: str) -> float:
    """A reward under which every group has a gradient."""
    return zlib.crc32(completion.encode()) / 2**32


def random_scale(arguments: argparse.Namespace, folder: Path) -> Scale:
    new_tokens, stop_tokens = WORKS[arguments.work]
    apart(write_random_model, folder, arguments.device, stop_tokens)
    return Scale(
        model=Model(folder / "model", lora_rank=arguments.lora_rank, checkpointing=arguments.checkpointing),
        train=Training(
            folder / "train.jsonl", prompts=8, updates=1, max_new_tokens=new_tokens, reward=scrambled
        ),
        test=Evaluation(folder / "test.jsonl"),
        instruction="",
    )


def general_scale() -> Scale:
    train = Training("gsm8k-train", prompts=8, updates=1, max_new_tokens=48, questions=200, reward=scrambled)
    return Scale(model=Model("EleutherAI/pythia-70m"), train=train, test=Evaluation("gsm8k", questions=1))


def apart(function: Callable[..., Any], *args: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def measure(function: Callable[..., dict[str, float]], setup: Setup, *args: Any) -> dict[str, float]:
    row = apart(function, setup, *args) if setup.device == "cuda" else function(setup, *args)
    print(
        function.__name__,
        args,
        {name: round(float(value), 3) for name, value in row.items()},
        file=sys.stderr,
    )
    return row


def try_trl(setup: Setup, settings: list[str], steps: int) -> dict[str, dict[str, float]]:
    rows = {}
    for setting in settings:
        try:
            rows[setting] = measure(run_trl, setup, steps, 0, setting, False)
        except Exception as error:  # not every setting runs on every machine
            print(f"TRL's {setting} setting did not run: {error!r}", file=sys.stderr)
    if not rows:
        sys.exit("None of TRL's settings ran.")
    return rows


def compare(
    setup: Setup, arguments: argparse.Namespace
) -> tuple[dict[str, dict[str, float]], dict[str, Any]]:
    real = arguments.work in SCALES
    steps, seeds = (
        arguments.steps or (setup.scale.train.steps if real else 4),
        range(arguments.seeds if real else 1),
    )
    ours = [measure(run_claimsuite, setup, steps, seed) for seed in seeds]
    rows = {f"claimsuite, seed {seed}": row for seed, row in zip(seeds, ours, strict=True)}
    result: dict[str, Any] = {"claimsuite_seconds": np.mean([row["step"] for row in ours]), "speedup": None}
    if arguments.trl:
        fastest, trials = arguments.trl[0], {}
        if not real or len(arguments.trl) > 1:  # At laptop, the trial of one setting takes minutes.
            trials = try_trl(setup, arguments.trl, steps={"toy": 3, "laptop": 1}.get(arguments.work, 2))
            fastest = min(trials, key=lambda setting: trials[setting]["step"])
        theirs = (
            [measure(run_trl, setup, steps, seed, fastest, True) for seed in seeds]
            if real
            else [trials[fastest]]
        )
        rows |= {f"TRL, {setting}": row for setting, row in trials.items()}
        result |= {"trl_setting": fastest, "trl_seconds": np.mean([row["step"] for row in theirs])}
        result["speedup"] = result["trl_seconds"] / result["claimsuite_seconds"]
        if real:
            rows |= {f"TRL, {fastest}, seed {seed}": row for seed, row in zip(seeds, theirs, strict=True)}
            result["trl_accuracy"] = [row["pass@1"] for row in theirs]
        if len(seeds) > 1:
            # Welch's, since a seed gives the two trainers different problems.
            test = stats.ttest_ind([row["pass@1"] for row in ours], result["trl_accuracy"], equal_var=False)
            result["accuracy_difference_95"] = list(test.confidence_interval())
    return rows, result | ({"claimsuite_accuracy": [row["pass@1"] for row in ours]} if real else {})


def usual_settings(work: str, device: str) -> list[str]:
    """On a CPU, continuous batching takes many gigabytes and is far slower than the others.

    The laptop scale's updates are too small for bfloat16 weights, which would round them away.
    """
    if work == "standard":
        return [setting for setting in TRL_SETTINGS if setting != "autocast"]
    autocast = work == "laptop" and (device == "cuda" or cpu_multiplies_bfloat16())
    return ["default", "static-cache", *["autocast"] * autocast] if work not in WORKS else []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "work", nargs="?", choices=[*SCALES, "general", *WORKS], help="default: standard if there is a GPU"
    )
    parser.add_argument("--device", choices=["cpu", "cuda"], default=default_device())
    parser.add_argument("--steps", type=int, help="at least 2, since the first is not timed")
    parser.add_argument("--seeds", type=int, help="for each trainer; default: 3 at toy, 1 at laptop")
    parser.add_argument(
        "--trl", nargs="*", choices=TRL_SETTINGS, help="the settings to try; none leaves TRL out"
    )
    parser.add_argument("--memory-gb", type=float, help="cap what torch may allocate on the GPU")
    parser.add_argument("--lora-rank", type=int)
    parser.add_argument("--checkpointing", action="store_true")
    arguments = parser.parse_args()
    arguments.work = arguments.work or ("standard" if arguments.device == "cuda" else "toy")
    adapted = arguments.lora_rank or arguments.checkpointing
    if arguments.trl is None:
        arguments.trl = [] if adapted else usual_settings(arguments.work, arguments.device)
    if arguments.trl and (adapted or arguments.work == "uneven"):
        parser.error("TRL is not set up here for LoRA, checkpointing or several stop tokens")
    if adapted and arguments.work in SCALES:
        parser.error("--lora-rank and --checkpointing are for the random model")
    if arguments.steps is not None and arguments.steps < 2:
        parser.error("--steps must be at least 2")
    if arguments.seeds is None:
        arguments.seeds = 1 if arguments.work == "laptop" else 3
    if arguments.seeds < 1:
        parser.error("--seeds must be at least 1")
    os.environ.update(OMP_NUM_THREADS="1", HF_HUB_DISABLE_PROGRESS_BARS="1")
    threadpool_limits(1)  # numpy has already read the environment

    with tempfile.TemporaryDirectory() as name:
        scale = (
            random_scale(arguments, Path(name))
            if arguments.work in WORKS
            else SCALES.get(arguments.work) or general_scale()
        )
        rows, result = compare(Setup(scale, arguments.device, Path(name), arguments.memory_gb), arguments)
    table = [{"seconds": label, **row} for label, row in rows.items()]
    print(tabulate(table, "keys", tablefmt="github", floatfmt=".3f"))
    print(json.dumps({"work": arguments.work, "device": arguments.device, **result}))


if __name__ == "__main__":
    main()
