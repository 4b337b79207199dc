"""Any generator of reasoning-gym (arXiv 2505.24760), graded by its own verifier."""

from collections.abc import Iterable, Mapping
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from attrs import field, frozen

from claimsuite.errors import DeclarationError, unknown
from claimsuite.tasks.task import Row
from claimsuite.tasks.worded import Worded, marked_answer
from graders.boxes import response

MOST_PROBLEMS = 100_000
"""reasoning-gym seeds problem i with `seed + i`, so sets must lie this far apart to share none."""
MOST_SEEDS = 10_000


def _installed_version() -> str:
    try:
        return version("reasoning-gym")
    except PackageNotFoundError:
        raise DeclarationError(
            'ReasoningGym needs the extra `gym`: pip install ".[gym]" in the clone.'
        ) from None


@frozen(kw_only=True)
class ReasoningGym(Worded):
    """Only the verifier's full score is right. The answer is in tags or a box, or is the whole reply."""

    generator: str = field(kw_only=False)
    size: int = 500
    seed: int = 0
    """Give the training set and the test set different seeds."""
    config: Mapping[str, Any] = field(factory=dict, hash=False)
    """The generator's own settings."""
    template: str = "{question}\nPut your final answer between <answer> and </answer>."
    library: str = field(factory=_installed_version, init=False, repr=False)
    """It is a field so that an upgrade of the verifier changes the cache's keys."""

    def __attrs_post_init__(self) -> None:
        Worded.__attrs_post_init__(self)
        for name, least, most in (("size", 1, MOST_PROBLEMS), ("seed", 0, MOST_SEEDS)):
            if not isinstance(value := getattr(self, name), int) or not least <= value <= most:
                raise DeclarationError(
                    f"ReasoningGym: {name} must be a whole number from {least} to {most:,}, not {value!r}."
                )

    def rows(self) -> Iterable[Row]:
        return list(self._problems())

    def question(self, row: Row) -> str:
        return row["question"].strip()

    def grade(self, completion: str, row: Row) -> bool:
        answer = self.answer(completion)
        return answer is not None and self._problems().score_answer(answer, row) >= 1

    def answer(self, completion: str) -> str | None:
        return marked_answer(completion) or response(completion).strip() or None

    def solution(self, row: Row) -> str | None:
        if row["answer"] is None:
            return None
        return f"<answer>{row['answer']}</answer>" if "<answer>" in self.template else str(row["answer"])

    def _problems(self) -> Any:
        from reasoning_gym.factory import DATASETS, create_dataset

        if (key := repr(self)) not in _built:
            if self.generator not in DATASETS:
                raise DeclarationError(unknown("reasoning-gym generator", self.generator, DATASETS))
            seed = self.seed * MOST_PROBLEMS
            _built[key] = create_dataset(self.generator, size=self.size, seed=seed, **self.config)
        return _built[key]


_built: dict[str, Any] = {}
"""Some generators read word lists as they start, which is too slow to repeat for each grade."""
