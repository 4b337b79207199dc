"""What users' code returns for given inputs, from its fresh and seeded state.

Recording its reads cannot see native code, other programs or the network. A changed result shows any of them.
"""

import gc
import json
import math
import random
import statistics
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from algorithms import Method
from claimsuite.tasks.gaming import FORMS, distinct_golds
from claimsuite.tasks.graders import Grader
from claimsuite.tasks.marking import Call, Marker, episodes_apart, mark, replay, users_methods
from claimsuite.tasks.problems import ProblemSet
from claimsuite.tasks.rewards import Reward
from claimsuite.train.training import Training
from claimsuite.usercode.calls import call, own_variables
from claimsuite.usercode.digests import digest
from claimsuite.usercode.fingerprints import Trace, trace
from claimsuite.usercode.packing import Packed
from graders import Grade, Status

STANDARD_PROBLEMS = 4
FEWEST_KEPT, MOST_KEPT = 4, 2048
KEPT_SECONDS, KEPT_CHARACTERS = 0.1, 2**21
"""As many of a stage's calls are kept as can be made again in this time, and stored in this space."""
DIGITS = 7
"""Results are compared to this many digits, since sums may be taken in another order elsewhere."""


@frozen(slots=False, eq=False)
class UsersCode:
    """The code that one stage calls, with the problems that it calls it on."""

    grader: Grader
    sets: Mapping[str, ProblemSet]
    """By their marks. The first holds the stage's main problems."""
    reward: Reward | None = None
    method: Method | None = None
    training: Training | None = field(default=None, kw_only=True)

    @cached_property
    def traces(self) -> dict[str, Trace]:
        """Give the parts whose behaviour is checked: "method", and those of `Marker`'s methods."""
        parts = users_methods(self.grader, next(iter(self.sets.values())).task, self.reward)
        parts["method"] = trace(self.method)
        return {name: each for name, each in parts.items() if each.foreign and not each.pinned}

    @cached_property
    def identity(self) -> str:
        sizes = self.training and (self.training.group_size, self.training.max_new_tokens)
        return digest([(name, each.digest) for name, each in self.traces.items()], list(self.sets), sizes)

    def standard(self) -> "Replay":
        """Give a right and a wrong answer to each of a few problems. These need no run."""
        name, problems = next(iter(self.sets.items()))
        few = distinct_golds(problems, STANDARD_PROBLEMS)
        marker, calls = Marker(self.grader, few), []
        for index, right in ((index, right) for index in range(len(few)) for right in (True, False)):
            answer = few.golds[index] if right else few.golds[index - 1] + "0" * (len(few) == 1)
            text = FORMS[index].format(answer)
            grade = Grade(right, answer, Status.CORRECT if right else Status.WRONG)
            calls += [
                marker.call("grade", text, index, False),
                marker.call("pay", text, index, grade, 8, 0.5),
            ]
        calls.sort(key=lambda each: each.method)  # Calls of one kind may then run side by side.
        method = self.method if "method" in self.traces else None
        code = evolve(self, sets={name: few}, method=method)
        return Replay(
            code,
            [each._replace(problems=name) for each in calls if each.method in self.traces],
            self._uses_torch,
        )

    def again(self, calls: Sequence[Call]) -> "Replay":
        """Give a stage's own calls, with only the problems that they need, since all must be sent."""
        used: dict[str, dict[int | None, int]] = {name: {0: 0} for name in self.sets}
        moved = [
            each.on_problem(used[each.problems].setdefault(each.problem or 0, len(used[each.problems])))
            for each in calls
        ]
        sets = {name: problems.take(each or 0 for each in used[name]) for name, problems in self.sets.items()}
        return Replay(evolve(self, sets=sets, method=None), moved, self._uses_torch)

    def worth_keeping(self, journal: Sequence[Call]) -> list[Call]:
        """Episodes have an allowance of their own, so that a slow tool crowds out no grade or reward."""
        calls = [each for each in journal if each.method in self.traces and not _grader_failed(each)]
        played, others = episodes_apart(calls)
        return _varied(others) + _varied(played)

    @property
    def _uses_torch(self) -> bool:
        return any(name == "method" or "torch" in each.packages for name, each in self.traces.items())


def by_mark(*sets: ProblemSet) -> dict[str, ProblemSet]:
    return {mark(each): each for each in sets if len(each)}


def _varied(calls: Sequence[Call]) -> list[Call]:
    """Choose calls with unlike results and problems, from all through the stage."""
    if not calls:
        return []
    seconds = statistics.median(each.seconds for each in calls)
    size = statistics.mean(len(str(each.arguments)) for each in _spread(calls, 100))
    count = max(FEWEST_KEPT, int(min(MOST_KEPT, KEPT_SECONDS / max(seconds, 1e-9), KEPT_CHARACTERS / size)))
    by_result = {(each.method, str(each.result)): at for at, each in enumerate(calls)}
    by_problem = {(each.method, each.problems, each.problem): at for at, each in enumerate(calls)}
    chosen = set(_spread([by_result[each] for each in sorted(by_result)], count // 2))
    chosen.update(_spread(list(by_problem.values()), count - len(chosen)))
    chosen.update(_spread(range(len(calls)), count - len(chosen)))
    return [calls[at]._replace(result=None, seconds=0.0) for at in sorted(chosen)]


def _spread(items: Sequence[Any], count: int) -> list[Any]:
    return [items[at] for at in np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int)]


def _grader_failed(made: Call) -> bool:
    """A grader that ran out of time may not do so again."""
    return made.method == "grade" and Grade(False, None, Status(made.result[2])).failed


@frozen(eq=False)
class Replay:
    """Calls to make of some code. Its method, if it has one, is rehearsed after them."""

    code: UsersCode
    calls: Sequence[Call]
    uses_torch: bool

    def afresh(self) -> list[Any]:
        """Make the calls of a new copy of the code."""
        with Packed.pack(self).unpacked() as load, own_variables():
            results = call("Loading your code", load).as_it_stands()
        gc.collect(1)  # which closes the copy's files and connections, and so frees their locks
        return results

    def as_it_stands(self) -> list[Any]:
        code = self.code
        if self.uses_torch:
            import torch

            torch.manual_seed(0)
        random.seed(0)
        np.random.seed(0)
        results = replay(self.calls, code.grader, code.sets, code.reward)
        if code.method and code.training:
            from claimsuite.train.rehearsal import rehearse

            results += rehearse(code.method, code.training, next(iter(code.sets.values())))
        return rounded(results)


def rounded(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(rounded, value))
    if isinstance(value, dict):
        return {name: rounded(each) for name, each in value.items()}
    if isinstance(value, float):
        return f"{round(value, 12) if math.isfinite(value) else value:z.{DIGITS}g}"
    return value


def signature(results: list[Any]) -> str:
    return digest(json.dumps(results, default=str))
