"""The grading stage: stored samples against the gold answers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from inspect import signature
from itertools import repeat, starmap
from typing import Any

import numpy as np
import pyarrow as pa

import graders
from claimsuite.errors import RunError
from claimsuite.tasks import Maths
from claimsuite.tasks.episodes import CUT_OFF, Episode, Game, play_alone
from claimsuite.tasks.graders import OWN_GRADER, Grader, grader_function
from claimsuite.tasks.maths import gold_text
from claimsuite.tasks.problems import ProblemSet
from claimsuite.tasks.toy.task import Toy
from claimsuite.usercode.calls import call, timed
from claimsuite.usercode.together import at_once, each_of
from graders.thinking import response

ABSTAINS = -1
_UNGRADED = graders.Grade(False, None, graders.Status.TIMEOUT)


class ProblemGrader:
    """A grader for one set of problems. It remembers every grade, so it serves one step or one evaluation.

    `template_thinks` says that the model's chat template opens the reasoning for it.
    """

    def __init__(self, grader: Grader, problems: ProblemSet, *, template_thinks: bool = False) -> None:
        self.problems, self._task, self._template_thinks = problems, problems.task, template_thinks
        self._own = grader == OWN_GRADER
        self._function: Callable[..., Any] = self._task.grade
        if callable(grader) and not isinstance(self._task, Maths):
            self._function = grader
        elif not self._own:
            self._function = grader_function(grader)  # which finds the answer as the maths graders do
        self._name = (
            f"{type(self._task).__name__}.grade"
            if self._own
            else f"The grader {getattr(grader, '__name__', grader)}"
        )
        offered = {"truncated", "environment"} if self._own else {"truncated", "tolerance", "question"}
        self._options = offered & signature(self._function).parameters.keys()
        self._is_users = callable(grader) or not self._task.grade.__module__.startswith("claimsuite.")
        self._named = isinstance(grader, str) and not self._own
        self.at_once = at_once(grader if callable(grader) else self._function)
        self._grades: dict[tuple[str, int, bool], graders.Grade] = {}

    def __call__(self, completion: str, problem: int, truncated: bool) -> graders.Grade:
        if (key := (completion, problem, truncated)) not in self._grades:
            with self._naming(completion, problem):
                self._grades[key] = self.grade(completion, problem, truncated)
        return self._grades[key]

    @contextmanager
    def _naming(self, completion: str, problem: int) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise RunError(
                f"{self.problems.posed[problem].place}: {self._name} raised {type(error).__name__}: "
                f"{error}\nThe completion was {completion!r:.200}."
            ) from error

    def of_episode(self, episode: Episode, problem: int) -> graders.Grade:
        if episode.end == "timeout":
            return _UNGRADED
        if self._own and episode.grade is not None:
            return episode.grade
        return self(episode.turns[-1].reply, problem, episode.end in CUT_OFF)

    def of_game(self, game: Game, problem: int) -> graders.Grade:
        """Grade a game that has ended, with its environment."""
        reply = game.turns[-1].reply
        with self._naming(reply, problem):
            return self._grade(reply, problem, game.end in CUT_OFF, game.environment)

    def note(self, game: Game, problem: int, grade: graders.Grade | None) -> None:
        """Be told of a game that has ended, with its grade if that needed the environment."""

    def all_at_once(self, asked: Iterable[tuple[str, int, bool]]) -> None:
        """Make these grades side by side, if the grader allows that, and remember them."""
        if self.at_once > 1:
            each_of([partial(self, *key) for key in dict.fromkeys(asked)], self.at_once)

    def grade(self, completion: str, problem: int, truncated: bool) -> graders.Grade:
        """Grade afresh, without the memo. An environment is given the completion at every turn."""
        if "environment" not in self._options:
            return self._grade(completion, problem, truncated)
        game = play_alone(Game(self._task, self.problems.posed[problem], key=0), repeat(completion))
        return (
            _UNGRADED
            if game.end == "timeout"
            else self._grade(completion, problem, truncated, game.environment)
        )

    def _grade(
        self, completion: str, problem: int, truncated: bool, environment: Any = None
    ) -> graders.Grade:
        posed = self.problems.posed[problem]
        if self.problems.unlabelled:
            return graders.Grade(False, None, graders.Status.BAD_GOLD)
        thinking = posed.prompt.opens_thinking(self._template_thinks)
        if thinking and self._own and not self._is_users and not response(completion, opened=True):
            return graders.Grade(False, None, graders.Status.NO_ANSWER)
        question = self.problems.questions[problem] + "\n<think>" * thinking
        given: dict[str, Any] = {
            "truncated": truncated,
            "tolerance": self.problems.tolerance,
            "question": question,
            "environment": environment,
        }
        against = posed.row if self._own else gold_text(posed.gold) if self._named else posed.gold
        if not (self._own and type(self._task) in (Maths, Toy)):  # Other code may change what it is given.
            against = deepcopy(against)
        result = call(
            self._name, self._function, completion, against, **{name: given[name] for name in self._options}
        )
        if isinstance(result, graders.Grade):
            return result
        if not isinstance(result, int | float | np.generic) or result not in (True, False):
            raise TypeError(f"it must return a bool or a Grade, not {result!r:.100}.")
        if not isinstance(answer := timed(self._task).answer(completion), str | None):
            answer = str(answer)
        wrong = graders.Status.NO_ANSWER if answer is None else graders.Status.WRONG
        return graders.Grade(bool(result), answer, graders.Status.CORRECT if result else wrong)

    def same_answer(self, a: str, b: str) -> bool:
        return bool(timed(self._task).same_answer(a, b))

    def all(self, samples: pa.Table) -> list[graders.Grade]:
        columns = samples.to_pydict()
        if "episode" in columns:
            return list(map(self.of_episode, map(Episode.of, columns["episode"]), columns["question"]))
        asked = list(zip(columns["completion"], columns["question"], columns["truncated"], strict=True))
        self.all_at_once(asked)
        return list(starmap(self, asked))


def grade_table(samples: pa.Table, grader: ProblemGrader, *, votes: bool) -> pa.Table:
    """A row for each sample. It repeats the lengths, so that scores never need the completions."""
    grades = grader.all(samples)
    answers = [grade.answer for grade in grades]
    n, same = len(grades) // len(grader.problems), grader.same_answer
    vote = [ABSTAINS] * len(grades)
    if votes:
        vote = [
            each for start in range(0, len(grades), n) for each in classes(answers[start : start + n], same)
        ]
    return pa.table(
        {
            "correct": [grade.correct for grade in grades],
            "failed": [grade.failed for grade in grades],
            "status": [str(grade.status) for grade in grades],
            "answer": pa.array(answers, pa.string()),
            "vote": vote,
            "length": samples["length"],
            "truncated": samples["truncated"],
        }
    )


def classes(
    answers: Sequence[str | None], same: Callable[[str, str], bool] = graders.equivalent
) -> list[int]:
    """Number the answers by equivalence, without the gold.

    Equivalence need not be transitive, so each answer is held against the first member of each class, in
    order.
    """
    firsts: list[str] = []
    numbers: dict[str | None, int] = {None: ABSTAINS}
    for answer in answers:
        if answer is not None and answer not in numbers:
            matches = (number for number, first in enumerate(firsts) if same(answer, first))
            numbers[answer] = next(matches, len(firsts))
            if numbers[answer] == len(firsts):
                firsts.append(answer)
    return [numbers[answer] for answer in answers]
