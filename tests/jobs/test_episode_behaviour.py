"""Tools and environments that answer from where no read is recorded, as from a server."""

import random
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from algorithms import GRPO
from claimsuite import Dataset, Step, Untrained, depends_on, workers
from claimsuite.data import load
from claimsuite.jobs.lookup import Lookup
from claimsuite.jobs.stages import Stages
from claimsuite.study.options import Options
from claimsuite.study.problems import ProblemLoader
from claimsuite.study.resolving import resolve
from claimsuite.tasks.graders import OWN_GRADER
from claimsuite.tasks.marking import Marker
from claimsuite.toy import Toy
from claimsuite.toy import look_up as toys_look_up


def with_tool(answer):
    def look_up(word: str) -> str:
        return answer()

    look_up.__doc__ = toys_look_up.__doc__
    return lambda part, size: Toy(part, size=size, tools=[look_up])


def with_environment(answer):
    class Game:
        def step(self, reply):
            return Step(answer())

    class TwoTurns(Toy):
        max_turns = 2

        def environment(self, row):
            return Game()

    return TwoTurns


@pytest.fixture(params=[with_tool, pytest.param(with_environment, marks=pytest.mark.nightly)])
def claim_on(request, declare, brief):
    def claim_on(answer):
        task = request.param(answer)
        scale = brief.with_training(data=Dataset("train", task=task("train", size=120)))
        scale = scale.with_evaluation(data=Dataset("test", task=task("test", size=8)))
        return declare({"grpo": GRPO(beta=0), "base": Untrained()}, scale)

    return claim_on


def test_another_answer_trains_and_samples_again(claim_on, judge, tmp_path):
    file = str(tmp_path / "server.parquet")
    claim = claim_on(lambda: pq.read_table(file)["answer"][0].as_py())
    for answer, trained in (("41", 3), ("41", 0), ("52", 3), ("41", 0)):
        pq.write_table(pa.table({"answer": [answer]}), file)
        finding = judge(claim, force=True, skip_rivals=True)
        for arm in finding.evidence.values():
            turns = [turn for group in arm.answers[0].samples() for each in group for turn in each.turns]
            assert {turn.observation for turn in turns} & {"41", "52"} == {answer}
        assert judge.trained == trained


def test_what_does_not_repeat_is_refused_before_training_until_it_has_a_version(claim_on, judge):
    def answer():
        return str(random.SystemRandom().randrange(10, 100))

    assert "@depends_on" in judge(claim_on(answer), force=True).message
    assert judge.trained == 0
    with_version = claim_on(depends_on("server-1")(answer))
    for trained in (3, 0):
        judge(with_version, force=True, skip_rivals=True)
        assert judge.trained == trained


@pytest.mark.parametrize(("later", "first_step"), [("41", 1), ("52", 0)])
def test_a_run_resumes_only_if_the_answers_are_as_they_were(
    claim_on, cache, tmp_path, monkeypatch, later, first_step
):
    file, progress = str(tmp_path / "server.parquet"), []
    pq.write_table(pa.table({"answer": ["41"]}), file)
    claim = claim_on(lambda: pq.read_table(file)["answer"][0].as_py())
    work = resolve(claim, Options(device="cpu"), ProblemLoader(cache)).arms["grpo"].work(0)
    monkeypatch.setattr(workers, "report", lambda *given: progress.append(given))
    with monkeypatch.context() as patch:
        patch.setattr(workers, "stop_requested", lambda: any(progress))
        with pytest.raises(workers.Stopped):
            Stages(Lookup(cache), checkpoint_seconds=300).perform([work])
    pq.write_table(pa.table({"answer": [later]}), file)
    progress.clear()
    Stages(Lookup(cache), checkpoint_seconds=300).perform([work])
    assert progress[0][1].startswith(f"step {first_step} of 2")


class Judged(Toy):
    """Only the grade shows what the judge said."""

    max_turns, lenient = 1, True

    def environment(self, row):
        return SimpleNamespace(step=lambda reply: Step(""), won=self.lenient)

    def grade(self, completion, row, environment):
        return environment.won


def test_a_replayed_episode_shows_the_grade_that_its_environment_gave():
    def outcome(lenient):
        task = type("Judged", (Judged,), {"lenient": lenient})("test", size=4)
        marker = Marker(OWN_GRADER, load(Dataset(f"judged-{lenient}", task=task)))
        steps, end, (correct, *_) = marker.play(["a reply"], 0, 7, False)
        return steps, end, correct

    assert [outcome(True), outcome(False)] == [([["", 0.0]], "max_turns", each) for each in (True, False)]
