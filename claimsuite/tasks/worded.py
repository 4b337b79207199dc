"""What the built-in tasks share: the settings that put a question into a prompt."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from attrs import field, frozen

from claimsuite.errors import DeclarationError
from claimsuite.tasks.conversation import Conversation
from claimsuite.tasks.task import Prompt, Row, Task
from graders.boxes import last_boxes, response

SLOT = "{question}"
_TAGGED = re.compile(r"<answer>((?:(?!<answer>).)*?)(?:</answer>|\Z)", re.DOTALL | re.IGNORECASE)


def as_examples(examples: Any) -> tuple[tuple[str, str], ...]:
    pairs = list(examples) if isinstance(examples, Iterable) else [examples]
    for pair in pairs:
        if not isinstance(pair, list | tuple) or [type(text) for text in pair] != [str, str]:
            raise DeclarationError(
                f"examples must list (question, solution) pairs of text, not {pair!r:.100}."
            )
    return tuple((question, solution) for question, solution in pairs)


def as_stop(stop: Any) -> Sequence[str]:
    return (stop,) if isinstance(stop, str) else tuple(stop) if isinstance(stop, list) else stop


@frozen(kw_only=True)
class Worded(Task):
    """A task whose prompt is a system message, some solved examples and then the question."""

    system: str = ""
    """The system message, or the first paragraph of a plain prompt."""
    examples: tuple[tuple[str, str], ...] = field(default=(), converter=as_examples)
    """Questions with their solutions."""
    template: str = SLOT
    """The text around each question, which takes the place of `{question}`."""
    plain: bool = False
    stop: Sequence[str] = field(default=(), converter=as_stop)

    def __attrs_post_init__(self) -> None:
        name = type(self).__name__
        if not isinstance(self.template, str) or SLOT not in self.template:
            raise DeclarationError(f"{name}: template must be text that holds {SLOT}, not {self.template!r}.")
        if not isinstance(self.system, str):
            raise DeclarationError(f"{name}: system must be text, not {self.system!r}.")

    def prompt(self, row: Row) -> Prompt:
        return self._around(Conversation(self.question(row)))

    def _around(self, given: Conversation) -> Prompt:
        """Put the system message and the examples around a row's question or its chat messages."""
        turns = [turn for turn in given.before if turn[0] == "system"]
        turns += [("system", self.system)] if self.system else []
        if self.system and len(turns) > 1:
            raise ValueError("The row has a system message, and so has the task. Remove one.")
        for question, solution in self.examples:
            turns += [("user", self.template.replace(SLOT, question)), ("assistant", solution)]
        turns += [turn for turn in given.before if turn[0] != "system"]
        whole = Conversation(self.template.replace(SLOT, given.message), tuple(turns), given.prefill)
        if not self.plain:
            return whole.messages if turns or given.prefill is not None else whole.message
        text = ""
        for turn in whole.messages:
            joint = gap(text) if turn["role"] == "assistant" else "\n\n" * bool(text)
            text += joint + turn["content"]
        return text


def gap(cue: str) -> str:
    """Return the space that a plain prompt needs between its cue and a solution."""
    return "" if cue[-1:].isspace() else " "


def marked_answer(completion: str) -> str | None:
    """Return the last answer in `<answer>` tags or else in a box, outside any thinking."""
    text = response(completion)
    tagged = _TAGGED.findall(text)
    boxes = last_boxes(tagged[-1] if tagged else text)
    return boxes[-1].content if boxes else tagged[-1].strip() if tagged else None


def cell(row: Row, *names: str) -> Any:
    """Return the row's value in the first of these columns that it has, in any letter case."""
    cells = {name.strip().casefold(): value for name, value in row.items() if value is not None}
    for name in names:
        if name in cells:
            return cells[name]
    raise ValueError(f"It needs a column named {' or '.join(names)}, and has: {', '.join(row)}.")
