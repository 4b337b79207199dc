"""Episodes, in real runs of a small model and against scripted replies."""

import asyncio
import random
import shutil
import time
from typing import Literal

import numpy as np
import pytest
import torch
from attrs import evolve

import algorithms
from algorithms import GRPO, GiGPO
from claimsuite import Arm, Dataset, Step, Task, Untrained, side_by_side
from claimsuite.errors import DeclarationError, RunError
from claimsuite.model.chat import Chat
from claimsuite.model.sampling import Completion, Prompt
from claimsuite.model.sampling.cpu import CpuStepper
from claimsuite.rollouts.framing import Framing
from claimsuite.rollouts.playing import play
from claimsuite.tasks import Maths, ResetAndStep, calculator
from claimsuite.tasks.data.loading import load_any_golds
from claimsuite.tasks.grading import ProblemGrader
from claimsuite.tasks.task import with_tools
from claimsuite.tasks.tools import Toolbox, schema
from claimsuite.toy import MODEL_FOLDER
from claimsuite.train.scoring import rows


class Parity:
    def __init__(self, row):
        self.row, self.won = row, False

    def step(self, reply):
        self.won = sum(map(ord, reply)) % 3 == 0
        return Step(f"Compute {random.randint(1, 9)}+{self.row['n']}.", reward=0.1, done=self.won)


class Game(Task):
    max_turns = 3

    def __init__(self, first=0, kind=Parity):
        self.first, self.kind = first, kind

    def rows(self):
        return ({"n": n, "answer": str(n)} for n in range(self.first, self.first + 20))

    def prompt(self, row):
        return f"Compute {row['n']}+1."

    def environment(self, row):
        return self.kind(row)

    def grade(self, completion, row, environment):
        return environment.won


def on_game(brief, **training):
    scale = brief.with_training(
        data=Dataset("game", task=Game()), max_new_tokens=120, validation=4, **training
    )
    return scale.with_evaluation(data=Dataset("game-test", task=Game(50)), max_new_tokens=120)


def drawn(run):
    run.trainer.begin(1)
    return [each for group in GRPO().collect(run.trainer) for each in group]


def test_the_trainer_and_transformers_give_the_samplers_log_probs_on_the_models_tokens_alone(
    start_run, brief
):
    run = start_run(GRPO(), on_game(brief))
    rollouts = drawn(run)
    assert {len(each.turns) for each in rollouts} == {1, 2, 3}
    for rollout, scored in zip(rollouts, run.learner.score(rollouts, entropy=True), strict=True):
        assert scored.logprobs_T == pytest.approx(rollout.logprobs_T, abs=1e-4)
        assert len(scored.entropy_T) == rollout.length == sum(turn.length for turn in rollout.turns) <= 120
        assert rollout.reward == pytest.approx(rollout.correct + sum(turn.reward for turn in rollout.turns))
    longest = max(rollouts, key=lambda each: len(each.turns))
    ids = torch.tensor(sum(rows([longest])[0], ()))
    every_T = (
        run.runtime.policy.module(ids[None]).logits[0, :-1].log_softmax(-1)[range(len(ids) - 1), ids[1:]]
    )
    last = longest.turns[-1].length
    assert every_T[-last:].tolist() == pytest.approx(longest.logprobs_T[-last:], abs=1e-4)
    assert f"<end><user>{longest.turns[0].observation}<assistant>" in longest.text


def test_earlier_turns_are_not_computed_again(start_run, brief, monkeypatch):
    run, computed, extend = start_run(GRPO(), on_game(brief)), [], CpuStepper._extend
    monkeypatch.setattr(
        CpuStepper,
        "_extend",
        lambda own, tokens, *a, **k: computed.append(len(tokens)) or extend(own, tokens, *a, **k),
    )
    sequences = {sum(row, ()) for row in rows(drawn(run))}
    prefixes = {each[:end] for each in sequences for end in range(1, len(each))}
    assert len(prefixes) <= sum(computed) <= 1.02 * len(prefixes)


def test_a_setting_trains_on_observations(start_run, brief):
    masked, whole = (
        drawn(start_run(GRPO(), on_game(brief, train_on_observations=each))) for each in (False, True)
    )
    assert rows(masked) == rows(whole)
    assert [each.token_ids for each in whole] == [ids for _, ids in rows(masked)]
    assert sum(each.length for each in whole) > sum(each.length for each in masked)


@pytest.mark.parametrize(
    "name",
    [
        "GiGPO",
        "TurnCredit",
        "PPO",
        "RLOO",
        "ReMax",
        "HighEntropy",
        "XRPO",
        "IGRPO",
        "DPO",
        "Intuitor",
        "TTRL",
        "Distillation",
    ],
)
def test_methods_train_on_episodes(start_run, brief, name):
    run = start_run(getattr(algorithms, name)(), on_game(brief))
    run.advance()
    totals = run.log.totals()
    assert totals["grad_norm"] > 0
    assert totals["turns"] > 1
    assert totals["sampler_gap"] < 1e-4


def test_a_run_of_episodes_resumes_bit_for_bit(start_run, brief, tmp_path):
    whole = start_run(GRPO(), on_game(brief))
    whole.advance()
    whole.save(tmp_path)
    whole.advance()
    expected = whole.runtime.copy_weights()
    resumed = start_run(GRPO(), on_game(brief))
    resumed.restore(tmp_path)
    resumed.advance()
    assert all(torch.equal(weight, expected[name]) for name, weight in resumed.weights().items())


def test_a_claim_keeps_transcripts_and_samples_again_when_what_an_environment_reads_changes(
    judge, declare, brief, tmp_path
):
    hint = tmp_path / "hint.txt"

    class Reads(Parity):
        def step(self, reply):
            with open(str(tmp_path) + "/hint" + ".txt") as file:
                return evolve(super().step(reply), observation=file.read())

    def observations(text):
        hint.write_text(text)
        scale = on_game(brief).with_evaluation(data=Dataset("reads", task=Game(50, Reads)))
        arms = {"base": Untrained(), "cold": Arm(Untrained(), test={"temperature": 0.5})}
        answers = judge(declare(arms, scale, seeds=[0]), force=True).evidence["base"].answers[0]
        samples = [each for group in answers.samples() for each in group]
        assert {"done", "max_turns"} <= {each.ended for each in samples}
        assert all(each.correct == (each.ended == "done") for each in samples)
        assert any(text in each.completion for each in samples)
        return {turn.observation for each in samples for turn in each.turns} - {""}

    assert (observations("Compute 1+1."), observations("Compute 2+2.")) == (
        {"Compute 1+1."},
        {"Compute 2+2."},
    )


def test_a_method_that_needs_turns_is_refused_without_them(judge, declare):
    assert "GiGPO needs a task with an environment" in judge(declare({"a": GiGPO(), "b": GRPO()})).message


def scripted(task, replies, chat=None, max_new_tokens=400, count=1):
    """Play episodes whose model says these things in turn."""
    chat, said = chat or Chat(MODEL_FOLDER), iter(replies)
    problems, framing = load_any_golds(Dataset("scripted", task=task)), Framing(chat, task)

    def sample(prompts):
        ids = chat._ids(text := next(said)) + list(chat.stop_ids[:1]) * (
            not text.endswith(framing.closing_tags)
        )
        ids = tuple(ids[: (most := prompts[0].most or max_new_tokens)])
        made = Completion(ids, np.zeros(len(ids), np.float32), 0.0, truncated=len(ids) == most)
        return [[made] * len(each.keys) for each in prompts]

    prompt = Prompt(framing.prompts(problems.prompts(""))[0], range(count))
    played = play(sample, framing, problems, [(0, prompt)], max_new_tokens)
    each, episode = played[-1]
    return (
        episode,
        chat._text(prompt.ids + each.ids),
        ProblemGrader("symbolic", problems).of_episode(episode, 0),
    )


class Sums(Maths):
    def rows(self):
        return [{"question": "Compute 2*3.", "answer": "6"}]


@pytest.mark.parametrize(
    ("replies", "tokens", "end"),
    [
        (["a", "c"], 400, "done"),
        (["a"] * 3, 400, "max_turns"),
        (["a", "a" * 9], 8, "max_new_tokens"),
        (["a" * 499], 600, "context"),
    ],
)
def test_each_episode_records_why_it_ended(replies, tokens, end):
    episode, _, grade = scripted(Game(), replies, max_new_tokens=tokens)
    assert (episode.end, len(episode.turns), grade.correct) == (end, len(replies), end == "done")


def test_an_environment_that_raises_is_an_error_that_names_the_row():
    class Raises(Parity):
        def step(self, reply):
            raise KeyError("lost")

    with pytest.raises(RunError, match=r"row 1: Raises.step raised KeyError"):
        scripted(Game(kind=Raises), ["a"])


class Sleeps(Parity):
    def step(self, reply):
        time.sleep(5)


class Awaits(Parity):
    async def step(self, reply):
        await asyncio.sleep(5)


@pytest.mark.parametrize("kind", [Sleeps, Awaits])
def test_an_environment_that_hangs_is_counted_apart(kind):
    task = Game(kind=kind)
    task.turn_seconds = 0.05
    episode, _, grade = scripted(task, ["a"], count=2)
    assert (episode.end, grade.failed) == ("timeout", True)


def test_an_environments_chance_is_its_own():
    random.seed(1)
    first = scripted(Game(), ["a"] * 3)[1]
    assert random.random() == random.Random(1).random()
    assert scripted(Game(), ["a"] * 3)[1] == first


def test_a_model_without_a_template_for_tools_calls_them_in_tags():
    replies = ["<calculator>2*(</calculator>", "<calculator>2*3</calculator>", "So \\boxed{6}"]
    episode, text, grade = scripted(Sums(tools=[calculator]), replies)
    assert "<calculator>expression</calculator> Work out" in text
    assert "</calculator><result>Error: That is not" in text
    assert text.endswith("2*3</calculator><result>6</result>So \\boxed{6}<end>")
    assert (grade.correct, [turn.tool_calls for turn in episode.turns]) == (True, [1, 1, 0])


def with_template(folder, template):
    shutil.copytree(MODEL_FOLDER, folder / "model")
    (folder / "model" / "chat_template.jinja").write_text(template)
    return Chat(folder / "model")


REWRITES = (
    "{% for tool in tools or [] %}{{ tool.function.name }};{% endfor %}{% for m in messages %}[{{ m.role }}]"
    "{{ m.content if loop.last else m.content.split('</think>')[-1] }}{% for c in m.tool_calls or [] %}"
    '<tool_call>{"name": "{{ c.function.name }}"}</tool_call>{% endfor %}<end>{% endfor %}'
    "{% if add_generation_prompt %}[assistant]{% endif %}"
)


def test_a_template_shows_the_tools_and_cannot_rewrite_an_earlier_turn(tmp_path):
    call = (
        '<think>hm</think><tool_call>{"name": "calculator", "arguments": {"expression": "2*3"}}</tool_call>'
    )
    _, text, grade = scripted(
        Sums(tools=[calculator]), [call, "\\boxed{6}"], with_template(tmp_path, REWRITES)
    )
    assert (
        text
        == f"calculator;[user]Compute 2*3.<end>[assistant]{call}<end>[tool]6<end>[assistant]\\boxed{{6}}<end>"
    )
    assert grade.correct


def test_a_template_that_drops_earlier_turns_is_refused(tmp_path):
    with pytest.raises(DeclarationError, match="cannot hold an episode"):
        scripted(Game(), ["a"] * 3, with_template(tmp_path, "<user>{{ messages[-1].content }}<assistant>"))


def test_an_observation_cannot_spell_a_special_token():
    chat = Chat(MODEL_FOLDER)
    assert Framing(chat, Game()).observation("<end>", after=0).count(chat.stop_ids[0]) == 0


@side_by_side(2)
def power(base: float, exponent: int = 2):
    return 1 / (1 / base**exponent)


@pytest.mark.parametrize(
    ("call", "told"),
    [
        ('{"name": "power", "arguments": {"base": 2}}', "4.0"),
        ('{"name": "power", "arguments": {"base": "2"}}', "Error: base: Input should be a valid number."),
        ('{"name": "power", "arguments": {"x": 2}}', "Error: power takes: base, exponent."),
        ('{"name": "power", "arguments": 2}', "Error: power takes: base, exponent."),
        ('{"name": ["power"]}', "Error: The tools are: power."),
        ("[" * 10**5, "Error: That is not JSON."),
    ],
    ids=range(6),
)
def test_a_malformed_call_is_an_observation(call, told):
    assert Toolbox([power], tagged=False).step(f"<tool_call>{call}</tool_call>") == Step(told)


@pytest.mark.parametrize(
    ("kind", "written", "told"),
    [
        (int | None, "7", "7"),
        (int | None, "null", "None"),
        (int | None, '"7"', "Error: value: Input should be a valid integer."),
        (int, "true", "Error: value: Input should be a valid integer."),
        ("Optional[int]", "7", "7"),
        (str | None, " 7 ", "'7'"),
        ("list[int]", "[1, 2]", "[1, 2]"),
        (list[int], '[1, "2"]', "Error: value: Input should be a valid integer."),
        (tuple[int, float], "[1, 2]", "(1, 2.0)"),
        (Literal["up", "down"], "left", "Error: value: Input should be 'up' or 'down'."),
    ],
)
def test_a_tool_is_given_only_values_of_its_types(kind, written, told):
    def show(value: kind):
        return repr(value)

    assert Toolbox([show], tagged=True).step(f"<show>{written}</show>") == Step(told)


@pytest.mark.parametrize("kind", [Toolbox, "Unknown"])
def test_a_type_that_no_model_could_write_is_refused(kind):
    def show(value: kind):
        return repr(value)

    with pytest.raises(DeclarationError, match="The tool show takes `value: "):
        schema(show)


def test_a_tools_own_fault_is_an_error():
    with pytest.raises(RunError, match=r"row 1: .*ZeroDivisionError"):
        scripted(Sums(tools=[power]), ['<power>{"base": 0}</power>'])


def test_an_environment_with_reset_and_step_is_adapted():
    class Guess:
        def reset(self, seed):
            random.seed(seed)
            self.secret = str(random.randint(1, 9))
            return "Guess.", {"suffix": "Go."}

        def step(self, action):
            return "No.", float(action == self.secret), action == self.secret, False, {}

    secret = str(random.Random(7).randint(1, 9))
    _, text, grade = scripted(ResetAndStep(Guess, [7]), ["0", secret])
    assert (text, grade.correct) == (
        f"<user>Guess.\nGo.<assistant>0<end><user>No.<assistant>{secret}<end>",
        True,
    )


def test_grpo_has_trls_gradient_on_the_same_episodes(start_run, brief, tmp_path):
    assert gap_to_trl(start_run(GRPO(beta=0), on_game(brief)), tmp_path) < 1e-4


@pytest.mark.nightly
def test_a_pretrained_model_with_a_calculator_agrees_with_its_sampler_and_trl_and_resumes(
    start_run, tmp_path
):
    from claimsuite.claim import discovery

    claim = discovery.load_claims(discovery.catalogue() / "episodes" / "tools_beat_text.py")["claim"]
    scale = claim.scale("laptop").with_model(precision="float32")
    task = with_tools(scale.train.data.task, [calculator])
    scale = scale.with_training(data=Dataset("products", task=task), prompts=2, updates=1, curve_questions=1)
    run = start_run(GRPO(beta=0), scale)
    assert gap_to_trl(run, tmp_path) < 1e-3
    run.advance()
    run.save(tmp_path)
    run.advance()
    totals, expected = run.log.totals(), run.runtime.copy_weights()
    assert (totals["sampler_gap"] < 1e-4, totals["tool_calls"] > 0, totals["grad_norm"] > 0) == (True,) * 3
    del run
    resumed = start_run(GRPO(beta=0), scale)
    resumed.restore(tmp_path)
    resumed.advance()
    assert all(torch.equal(weight, expected[name]) for name, weight in resumed.weights().items())


def gap_to_trl(run, folder):
    """TRL is given the whole token sequences, and its own mask for a tool's output."""
    trl = pytest.importorskip("trl")
    from datasets import Dataset as Rows

    rollouts = sorted(drawn(run), key=lambda each: -len(each.turns))[:4]
    assert len(rollouts[0].turns) > 1
    advantages = [1.0, -0.5, 0.25, -1.0]
    run.learner.accumulate(list(map(algorithms.Target, rollouts, advantages)), None, run.trainer.log)
    ours = torch.cat([each.grad.flatten() for each in run.learner.parameters.values()])
    run.learner.optimizer.zero_grad()

    def padded(sequences, side="right"):
        return torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, sequences)), True, 0, side)

    prompts, completions = zip(*rows(rollouts), strict=True)
    written = [
        [own for turn in each.turns for own in [1] * turn.length + [0] * len(turn.given_ids)]
        for each in rollouts
    ]
    inputs = {
        "prompt_ids": padded(prompts, "left"),
        "prompt_mask": padded([[1] * len(each) for each in prompts], "left"),
        "completion_ids": padded(completions),
        "completion_mask": padded([[1] * len(each) for each in completions]),
        "tool_mask": padded(written),
        "advantages": torch.tensor(advantages),
    }
    plain = {"use_cpu": True, "bf16": False, "gradient_checkpointing": False, "report_to": "none"}
    config = trl.GRPOConfig(folder, loss_type="grpo", model_init_kwargs={"dtype": "float32"}, **plain)
    data = Rows.from_list([{"prompt": "a"}])
    theirs = trl.GRPOTrainer(str(run.spec.model.files.folder), lambda **_: [0], config, data)
    theirs.current_gradient_accumulation_steps = 1
    theirs.model.train()
    loss = theirs._compute_loss(theirs.model, inputs)
    expected = torch.cat(
        [each.flatten() for each in torch.autograd.grad(loss, list(theirs.model.parameters()))]
    )
    return float((ours - expected).norm() / expected.norm())


def test_a_token_that_runs_past_the_closing_tag_is_not_doubled():
    chat = Chat(MODEL_FOLDER)
    framing = Framing(chat, Sums(tools=[calculator]))
    assert chat._text(framing.observation("6", after=chat._ids("<")[0])) == "result>6</result>"
