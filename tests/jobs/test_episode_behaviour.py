"""Tools and environments that answer from where no read is recorded, as from a server."""

import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from algorithms import GRPO
from claimsuite import Dataset, Step, Untrained, depends_on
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
