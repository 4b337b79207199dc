"""Every call that a run or a grading makes to its task, grader, reward, environments and tools.

Arguments and results are plain values, so the calls can be written down and made again.
"""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from functools import partial, wraps
from itertools import groupby, starmap
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
import pyarrow as pa

from algorithms import Turn
from claimsuite.tasks.episodes import CUT_OFF, Episode, Game, plain_turns, play_alone
from claimsuite.tasks.graders import OWN_GRADER, Grader
from claimsuite.tasks.grading import ProblemGrader
from claimsuite.tasks.problems import ProblemSet
from claimsuite.tasks.rewards import Attempt, Reward, payment
from claimsuite.tasks.task import Task, grades_environment, has_turns
from claimsuite.usercode.calls import timed
from claimsuite.usercode.fingerprints import Trace, trace
from claimsuite.usercode.together import each_of
from graders import Grade, Status

_PROBLEM_AT = {"grade": 1, "pay": 1, "play": 1, "solution": 0}
"""Which of a method's arguments is the problem."""
_Method = TypeVar("_Method", bound=Callable[..., Any])


class Call(NamedTuple):
    method: str
    """The name of a method of `Marker`."""
    problems: str
    """The start of the fingerprint of the marker's problems."""
    template_thinks: bool
    arguments: Sequence[Any]
    result: Any = None
    seconds: float = 0.0

    @property
    def problem(self) -> int | None:
        return self.arguments[_PROBLEM_AT[self.method]] if self.method in _PROBLEM_AT else None

    def on_problem(self, problem: int | None) -> "Call":
        at = _PROBLEM_AT.get(self.method)
        return self._replace(
            arguments=[problem if place == at else each for place, each in enumerate(self.arguments)]
        )


def _noted(method: _Method) -> _Method:
    @wraps(method)
    def noted(marker: "Marker", *arguments: Any) -> Any:
        if marker.journal is None:
            return method(marker, *arguments)
        began = time.perf_counter()
        result = method(marker, *arguments)
        call = marker.call(method.__name__, *arguments)
        marker.journal.append(call._replace(result=_plain(result), seconds=time.perf_counter() - began))
        return result

    return cast(_Method, noted)


def _plain(value: Any) -> Any:
    return [bool(value.correct), value.answer, str(value.status)] if isinstance(value, Grade) else value


class Marker(ProblemGrader):
    """Grades and pays the answers to one set of problems. With a `journal`, it notes each call there."""

    def __init__(
        self,
        grader: Grader,
        problems: ProblemSet,
        reward: Reward | None = None,
        *,
        template_thinks: bool = False,
        journal: list[Call] | None = None,
    ) -> None:
        super().__init__(grader, problems, template_thinks=template_thinks)
        self._reward, self.journal = reward, journal

    def call(self, method: str, *arguments: Any) -> Call:
        """Write a call down without making it."""
        return Call(method, mark(self.problems), self._template_thinks, list(map(_plain, arguments)))

    grade = _noted(ProblemGrader.grade)
    same_answer = _noted(ProblemGrader.same_answer)

    @_noted
    def pay(
        self,
        completion: str,
        problem: int,
        grade: Grade,
        length: int,
        chance: float,
        turns: Sequence[Any] = (),
    ) -> float | None:
        """An answer that the reward cannot judge gets None. The `turns` are as `plain_turns` gives them."""
        assert self._reward is not None
        posed, played = self.problems.posed[problem], tuple(starmap(Turn, turns))
        attempt = Attempt(completion, posed.gold, grade, length, chance, posed.row, played)
        return payment(self._reward, attempt, posed.place)

    def pay_all(self, asked: Iterable[Sequence[Any]]) -> list[float | None]:
        """Call `pay` with each list of arguments, side by side if the reward allows that."""
        assert self._reward is not None
        return each_of([partial(self.pay, *each) for each in asked], self._reward.at_once)

    def pay_table(self, samples: pa.Table) -> list[float | None]:
        """Pay stored samples. An episode is paid for its last reply, as in training."""
        rows, chances = samples.to_pylist(), np.random.default_rng(0).random(len(samples)).tolist()
        turns = [Episode.of(row["episode"]).turns if "episode" in row else () for row in rows]
        return self.pay_all(
            (
                own[-1].reply if own else row["completion"],
                row["question"],
                grade,
                row["length"],
                chance,
                plain_turns(own),
            )
            for row, grade, chance, own in zip(rows, self.all(samples), chances, turns, strict=True)
        )

    def play(self, replies: Sequence[str], problem: int, key: int, tagged: bool) -> list[Any]:
        """Give an episode's replies to a new environment, or to the tools."""
        game = play_alone(Game(self._task, self.problems.posed[problem], key, tagged=tagged), replies)
        grades = grades_environment(self._task) and game.end != "timeout"
        return _outcome(
            game, ProblemGrader(OWN_GRADER, self.problems).of_game(game, problem) if grades else None
        )

    def note(self, game: Game, problem: int, grade: Grade | None) -> None:
        """Write an episode down as a call of `play`, unless it was cut short or ran no tool."""
        reached = not self._task.tools or game.environment.has_run
        if self.journal is not None and reached and game.end not in (*CUT_OFF, "timeout"):
            call = self.call("play", [each.reply for each in game.turns], problem, game.key, game.tagged)
            self.journal.append(call._replace(result=_outcome(game, grade), seconds=game.seconds))

    @_noted
    def answer(self, completion: str) -> str | None:
        answer = timed(self._task).answer(completion)
        return None if answer is None else str(answer)

    @_noted
    def solution(self, problem: int) -> str | None:
        text = timed(self._task).solution(deepcopy(self.problems.posed[problem].row))
        return text if isinstance(text, str) and text.strip() else None


def _outcome(game: Game, grade: Grade | None) -> list[Any]:
    return [[[each.observation, each.reward] for each in game.turns], game.end, _plain(grade)]


def episodes_apart(calls: Sequence[Call]) -> tuple[list[Call], list[Call]]:
    """Give the calls of `play`, and the others."""
    return [each for each in calls if each.method == "play"], [
        each for each in calls if each.method != "play"
    ]


def mark(problems: ProblemSet) -> str:
    return problems.fingerprint[:8]


def users_methods(grader: Grader, task: Task, reward: Reward | None) -> dict[str, Trace]:
    """Give the methods of a `Marker` that would reach users' code, each with the trace of that code."""
    traces = {"grade": trace((grader, task, *task.tools)), "pay": trace(reward)}
    traces |= dict.fromkeys(("answer", "same_answer", "solution"), trace(task))
    traces |= {"play": trace((task, *task.tools))} if has_turns(task) else {}
    return {name: each for name, each in traces.items() if each.foreign}


def replay(
    calls: Iterable[Call], grader: Grader, sets: Mapping[str, ProblemSet], reward: Reward | None = None
) -> list[Any]:
    """Make the calls in order, on the `sets` by their marks. One that raises gives its exception's name."""
    markers = {
        (name, thinks): Marker(grader, problems, reward, template_thinks=thinks)
        for name, problems in sets.items()
        for thinks in (False, True)
    }

    def make(call: Call) -> Any:
        arguments = list(call.arguments)
        if call.method == "pay":
            correct, answer, status = arguments[2]
            arguments[2] = Grade(correct, answer, Status(status))
        method = getattr(markers[call.problems, call.template_thinks], call.method)
        try:
            return _plain(method(*arguments))
        except Exception as error:
            return {"raised": type(error.__cause__ or error).__name__}

    limits = {"pay": reward.at_once if reward else 1, "grade": next(iter(markers.values())).at_once}
    return [
        result
        for method, alike in groupby(calls, lambda call: call.method)
        for result in each_of([partial(make, each) for each in alike], limits.get(method, 1))
    ]
