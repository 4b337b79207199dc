"""A loaded set of problems, with the task that asks and grades them."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from attrs import Factory, evolve, field, frozen

from claimsuite.conversation import Conversation
from claimsuite.errors import DataError
from claimsuite.tasks.maths import INSTRUCTION, Maths
from claimsuite.tasks.task import Row, Task


class Posed(NamedTuple):
    """A row, with what its task made of it."""

    place: str
    """The file and the row's number, for messages."""
    row: Row
    prompt: Conversation
    gold: Any
    """What a user's grader or reward is given, which need not be text."""
    others: Row = {}  # noqa: RUF012
    """The cells that a method may see."""


def _as_maths(problems: "ProblemSet") -> tuple[Posed, ...]:
    extra = {"tolerance": problems.tolerance} if problems.tolerance else {}
    return tuple(
        Posed(
            f"{problems.name}, row {number}", {"question": q, "answer": gold, **extra}, Conversation(q), gold
        )
        for number, (q, gold) in enumerate(zip(problems.questions, problems.golds, strict=False), start=1)
    )


@frozen(slots=False)
class ProblemSet:
    """Questions with their golds, which are always text."""

    name: str
    questions: tuple[str, ...] = field(repr=False)
    golds: tuple[str, ...] = field(repr=False)
    tolerance: float | None = None
    task: Task = field(factory=Maths, kw_only=True, hash=False)
    posed: tuple[Posed, ...] = field(
        default=Factory(_as_maths, takes_self=True), kw_only=True, eq=False, repr=False
    )

    unlabelled: str | None = field(default=None, kw_only=True, eq=False, repr=False)
    """Why no golds were found, if none were. They are then empty, which serves a method without labels."""

    def __attrs_post_init__(self) -> None:
        if len(self.questions) != len(self.golds):
            raise DataError(f"{self.name} has {len(self.questions)} questions but {len(self.golds)} golds.")
        # `evolve` with other questions or golds would otherwise keep the rows of the old ones.
        rows = [(each.row.get("question"), each.gold) for each in self.posed if isinstance(each.gold, str)]
        given = list(zip(self.questions, self.golds, strict=True))
        if self.task == Maths() and len(rows) == len(self.posed) and rows != given:
            object.__setattr__(self, "posed", _as_maths(self))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the content and its order. The name and the file's format play no part."""
        content: list[Any] = [self.questions, self.golds, self.tolerance]
        if not self.is_bare_maths:
            content += [_as_json([(each.row, each.prompt, each.gold) for each in self.posed])]
        elif any(solutions := [each.row.get("solution") for each in self.posed]):
            content += [_as_json(solutions)]
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()

    @cached_property
    def others_fingerprint(self) -> str:
        return hashlib.sha256(json.dumps(_as_json([each.others for each in self.posed])).encode()).hexdigest()

    @cached_property
    def is_bare_maths(self) -> bool:
        """Whether the questions, the golds' texts and any solutions say all that there is to say."""
        return self.task == Maths() and all(
            each.prompt == Conversation(question) and isinstance(each.gold, str)
            for question, each in zip(self.questions, self.posed, strict=True)
        )

    def prompts(self, instruction: str) -> list[Conversation]:
        """Return the prompts under a scale's instruction. The default one asks for a box, so is for maths."""
        if instruction == INSTRUCTION and not isinstance(self.task, Maths):
            instruction = ""
        pairs = zip(self.questions, self.posed, strict=True)
        return [each.prompt.instructed(question, instruction) for question, each in pairs]

    def __len__(self) -> int:
        return len(self.questions)

    def take(self, indices: Iterable[int]) -> "ProblemSet":
        chosen = list(indices)
        return evolve(
            self,
            questions=tuple(self.questions[index] for index in chosen),
            golds=tuple(self.golds[index] for index in chosen),
            posed=tuple(self.posed[index] for index in chosen),
        )

    def without(self, indices: Iterable[int]) -> "ProblemSet":
        dropped = set(indices)
        return self.take(index for index in range(len(self)) if index not in dropped)


def _as_json(value: Any) -> Any:
    """Spell out what a generator or Parquet may put in a row, with nothing that differs between processes."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {repr(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_as_json, value))
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if hasattr(value, "tolist"):  # An array's `repr` leaves out its middle.
        return _as_json(value.tolist())
    # The default `repr` is an address.
    return _as_json(vars(value)) if type(value).__repr__ is object.__repr__ else repr(value)
