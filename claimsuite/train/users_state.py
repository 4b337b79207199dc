"""What users' code holds in the middle of a run, so that a resumed run equals one that was never stopped.

A checkpoint holds no pickle. So a reward, grader or task gets its state back by being given its calls again.
"""

import json
import random
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch

from claimsuite.errors import ClaimsuiteError, RunError
from claimsuite.tasks.marking import Call, episodes_apart, mark, replay, users_methods
from claimsuite.tasks.task import has_turns
from claimsuite.train.setup import Setup
from claimsuite.usercode.fingerprints import Trace, trace

_FILE = "users-state.json"
KEPT_EPISODES = 32


class CannotResumeError(RunError):
    """The code cannot be put back as it was. Its copy is spoilt, so the run must start from a new one."""


class UsersState:
    def __init__(self, setup: Setup, journal: list[Call]) -> None:
        self._setup, self._journal = setup, journal
        self._at_first = self._traces()

    def _traces(self) -> dict[str, Trace]:
        setup, reward = self._setup, self._setup.training.reward
        return users_methods(reward.grader, setup.problems.task, reward) | {"method": trace(setup.method)}

    def _changed(self) -> list[str]:
        """Name the parts that no longer hash as they did. State may also lie where no hash can see it."""
        now = {}
        with suppress(ClaimsuiteError):  # Some part has come to hold what cannot be hashed, such as a client.
            now = self._traces()
        if not now:
            with suppress(ClaimsuiteError):
                now = {"method": trace(self._setup.method)}
        return [
            name
            for name, first in self._at_first.items()
            if name not in now or now[name].digest != first.digest
        ]

    def save(self, folder: Path) -> None:
        name, keys, *rest = np.random.get_state()
        generators = [torch.get_rng_state(), *([torch.cuda.get_rng_state()] if self._on_gpu else [])]
        played, calls = episodes_apart([each for each in self._journal if each.method in self._at_first])
        # An episode leaves no state, so a few will do to show whether its tools have changed.
        calls += played[:: 1 + len(played) // KEPT_EPISODES]
        state = {
            "changed": self._changed(),
            "calls": calls,
            "random": random.getstate(),
            "numpy": [name, np.asarray(keys).tolist(), *rest],
            "torch": [each.tolist() for each in generators],
        }
        (folder / _FILE).write_text(json.dumps(state), encoding="utf-8")

    def restore(self, folder: Path) -> None:
        state, setup = json.loads((folder / _FILE).read_bytes()), self._setup
        if "method" in state["changed"]:
            raise CannotResumeError("its method keeps state outside trainer.state")
        if "grade" in state["changed"] and has_turns(setup.problems.task):
            raise CannotResumeError("its task keeps state outside its environments")
        self._journal[:] = [Call(*each) for each in state["calls"]]
        # Code with a declared version may be costly and need not repeat, so it is called only for its state.
        pinned = {name for name, each in self._at_first.items() if each.pinned}
        calls = [
            each for each in self._journal if each.method not in pinned or each.method in state["changed"]
        ]
        sets = {mark(each): each for each in (setup.problems, setup.curve_problems)}
        results = replay(calls, setup.training.reward.grader, sets, setup.training.reward)
        if any(
            each.result != now and each.method not in pinned for each, now in zip(calls, results, strict=True)
        ):
            raise CannotResumeError("its reward, grader or task no longer returns what it did")
        version, internal, gauss = state["random"]
        random.setstate((version, tuple(internal), gauss))
        np.random.set_state(tuple(state["numpy"]))
        for load, values in zip(
            (torch.set_rng_state, torch.cuda.set_rng_state), state["torch"], strict=False
        ):
            load(torch.tensor(values, dtype=torch.uint8))

    @property
    def _on_gpu(self) -> bool:
        return self._setup.model.device == "cuda" and torch.cuda.is_initialized()
