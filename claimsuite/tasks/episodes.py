"""An episode as text: the calls to its environment, and the record that they leave."""

import json
import random
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from inspect import signature
from itertools import takewhile
from typing import Any

import numpy as np
from attrs import define, field, frozen

from algorithms import Turn
from claimsuite.errors import RunError
from claimsuite.tasks.problems import Posed
from claimsuite.tasks.task import Step, Task
from claimsuite.tasks.tools import Toolbox
from claimsuite.usercode.calls import call
from claimsuite.usercode.together import HUNG, at_once, each_of
from graders import Grade, Status

CUT_OFF = ("max_new_tokens", "context")


@frozen
class Episode:
    turns: tuple[Turn, ...]
    end: str
    """Why it ended: "done", "max_turns", "max_new_tokens", "context" or "timeout"."""
    grade: Grade | None = None
    """The task's grade, if that needed the environment."""

    def as_json(self) -> str:
        grade = None if self.grade is None else [self.grade.correct, self.grade.answer, self.grade.status]
        return json.dumps({"turns": plain_turns(self.turns), "end": self.end, "grade": grade})

    @classmethod
    def of(cls, text: str) -> "Episode":
        stored = json.loads(text)
        grade = Grade(given[0], given[1], Status(given[2])) if (given := stored["grade"]) else None
        return cls(tuple(Turn(*each) for each in stored["turns"]), stored["end"], grade)


def plain_turns(turns: Sequence[Turn]) -> list[list[Any]]:
    return [[each.reply, each.observation, each.reward, each.tool_calls] for each in turns]


@define(eq=False)
class Game:
    """One environment in play. The global generators are seeded from its key before each call to it."""

    task: Task
    posed: Posed
    key: int
    environment: Any = None
    turns: list[Turn] = field(factory=list)
    end: str | None = None
    tagged: bool = field(default=False, kw_only=True)
    """Whether the model calls tools in tags."""
    seconds: float = field(default=0.0, init=False)
    """The time that its environment has taken."""

    def open(self) -> None:
        wants_seed = "seed" in signature(self.task.environment).parameters
        seed: dict[str, Any] = {"seed": self.key % 2**32} if wants_seed else {}
        make = partial(self.task.environment, **seed)
        self.environment = self._call(
            f"{type(self.task).__name__}.environment", make, deepcopy(self.posed.row)
        )
        if not callable(getattr(self.environment, "step", None)):
            raise RunError(
                f"{self.posed.place}: the environment {self.environment!r:.100} has no step(reply)."
            )

    def step(self, reply: str) -> Step:
        name = f"{type(self.environment).__name__}.step"
        if not isinstance(step := self._call(name, self.environment.step, reply), Step):
            raise RunError(f"{self.posed.place}: {name} must return a Step, not {step!r:.100}.")
        return step

    def _call(self, name: str, function: Callable[[Any], Any], argument: Any) -> Any:
        seed = self.key + len(self.turns) + (self.environment is not None)
        random.seed(seed)
        np.random.seed(seed % 2**32)
        began = time.perf_counter()
        try:
            return call(name, function, argument)
        except Exception as error:
            raise RunError(f"{self.posed.place}: {name} raised {type(error).__name__}: {error}") from error
        finally:
            self.seconds += time.perf_counter() - began


@contextmanager
def own_chance() -> Iterator[None]:
    """Put the global generators back, since environments seed them."""
    python, numpy = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


def open_all(games: Sequence[Game]) -> None:
    if not games:
        return
    if (task := games[0].task).tools:
        for game in games:
            game.environment = Toolbox(task.tools, tagged=game.tagged)
    else:
        with own_chance():
            opened = each_of([each.open for each in games], at_once(task.environment), task.turn_seconds)
        if HUNG in opened:
            raise RunError(
                f"{games[opened.index(HUNG)].posed.place}: {type(task).__name__}.environment took more than "
                f"turn_seconds={task.turn_seconds:g}."
            )


def step_all(games: Sequence[Game], replies: Sequence[str]) -> None:
    """Give each game its reply, and note the turn and any end."""
    if not games:
        return
    task, first = games[0].task, games[0].environment
    limit = min(map(at_once, task.tools or [first.step]))
    with own_chance():
        jobs = [partial(game.step, reply) for game, reply in zip(games, replies, strict=True)]
        steps = each_of(jobs, limit, task.turn_seconds)
    for game, reply, step in zip(games, replies, steps, strict=True):
        calls = game.environment.calls if task.tools else 0
        if step is HUNG:
            game.turns.append(Turn(reply, tool_calls=calls))
            game.end = "timeout"
        else:
            game.turns.append(Turn(reply, step.observation, float(step.reward), calls))
            game.end = "done" if step.done else "max_turns" if len(game.turns) >= task.max_turns else None


def play_alone(game: Game, replies: Iterable[str]) -> Game:
    """Play a game without a model, until it or the replies end."""
    open_all([game])
    for reply in takewhile(lambda _: game.end is None, replies):
        step_all([game], [reply])
    return game
