"""A data set as it is declared, and as it is once loaded."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

from attrs import Factory, evolve, field, frozen

from claimsuite.data.catalogue import BUILT_IN
from claimsuite.errors import DataError, DeclarationError, unknown
from claimsuite.tasks import Countdown, Maths, ReasoningGym, Task
from claimsuite.tasks.conversation import Conversation
from claimsuite.tasks.maths import INSTRUCTION, QuestionAndAnswer
from claimsuite.tasks.task import Row, check_task, overrides
from claimsuite.tiny.problems import SETS as TINY_SETS

_FILE_ENDINGS = (
    ".jsonl",
    ".ndjson",
    ".json",
    ".csv",
    ".tsv",
    ".txt",
    ".parquet",
    ".pq",
    ".xlsx",
    ".xls",
    ".ods",
)


def _source_text(source: str | Path) -> str:
    if isinstance(source, Path):  # a Path is a file, even if it looks like a name or a hub id
        return str(source) if source.is_absolute() or _is_file(str(source)) else os.path.join(".", source)
    if not isinstance(source, str):
        raise DeclarationError(f"A data set is a built-in name, a file or a hub id, not {source!r}.")
    return source


def _is_file(source: str) -> bool:
    return source.lower().endswith(_FILE_ENDINGS) or source.startswith((".", "/", "~"))


@frozen
class Dataset:
    """Where problems come from: a built-in name, a file, or a hub id such as "openai/gsm8k".

    `question` and `answer` name the columns of a file or hub set. `tolerance` is relative to each gold.
    `task` says how a row is asked and graded. If it generates its own rows, `source` is only a name.
    """

    source: str = field(converter=_source_text)
    question: str | None = field(default=None, kw_only=True)
    answer: str | None = field(default=None, kw_only=True)
    split: str | None = field(default=None, kw_only=True)
    config: str | None = field(default=None, kw_only=True)
    name: str | None = field(default=None, kw_only=True)
    tolerance: float | None = field(default=None, kw_only=True)
    task: Task | None = field(default=None, kw_only=True, eq=id)  # Its own `==` may miss a setting.

    def __attrs_post_init__(self) -> None:
        if self.task is not None:
            check_task(self.task)
            if self.tolerance is not None and not isinstance(self.task, QuestionAndAnswer):
                raise DeclarationError(
                    f"tolerance= cannot take effect: {type(self.task).__name__} grades in its own way. "
                    "Remove it."
                )
            if isinstance(self.task, Countdown | ReasoningGym) and (self.question or self.answer):
                raise DeclarationError(
                    f"question= and answer= cannot take effect: {type(self.task).__name__} reads its "
                    "own columns."
                )
        unusable = {"hub": (), "file": ("split", "config"), "generated": ("split", "config")}.get(
            self.kind, ("question", "answer", "split", "config")
        )
        for option in unusable:
            if getattr(self, option) is not None:
                what = {"file": "a file", "generated": "generated"}.get(self.kind, "a built-in data set")
                raise DeclarationError(f"{option}= cannot take effect: {self.source!r} is {what}. Remove it.")
        if self.question is not None and self.question == self.answer:
            raise DeclarationError(f"question= and answer= both name the column {self.question!r}.")
        tolerance = self.tolerance
        if tolerance is not None and not (isinstance(tolerance, int | float) and 0 <= tolerance < 1):
            raise DeclarationError(
                f"tolerance is a share of the gold, such as 0.01 for 1%, not {tolerance!r}."
            )

    @property
    def kind(self) -> Literal["built-in", "tiny", "file", "hub", "generated"]:
        if self.task is not None and overrides(self.task, "rows"):
            if _is_file(self.source):
                raise DeclarationError(
                    f"{type(self.task).__name__} generates its rows, so {self.source!r} would not be read. "
                    "Give a name in its place."
                )
            return "generated"
        if self.source in BUILT_IN:
            return "built-in"
        if self.source in TINY_SETS:
            return "tiny"
        if _is_file(self.source):
            return "file"
        if re.fullmatch(r"[\w.-]+/[\w.-]+", self.source):
            return "hub"
        raise DeclarationError(
            unknown("data set", self.source, [*BUILT_IN, *TINY_SETS])
            + " Or give a .jsonl, .csv or .parquet file, or a hub id such as 'openai/gsm8k'."
        )

    @property
    def label(self) -> str:
        """Its name in tables and reports."""
        if self.name:
            return self.name
        if self.kind == "file":
            return Path(self.source).stem
        return ":".join(filter(None, (self.source, self.config, self.split)))


def as_dataset(source: str | Path | Dataset) -> Dataset:
    """The declaration for a name or a path. A wrong name fails at once, and nothing is read."""
    return source if isinstance(source, Dataset) else Dataset(source)


class Posed(NamedTuple):
    """A row, with what its task made of it."""

    place: str
    """The file and the row's number, for messages."""
    row: Row
    prompt: Conversation
    gold: Any
    """What a user's grader or reward is given, which need not be text."""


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
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()

    @cached_property
    def is_bare_maths(self) -> bool:
        """Whether the questions and the golds' texts say all that there is to say of these problems."""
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
