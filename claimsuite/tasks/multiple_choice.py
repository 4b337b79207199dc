"""Multiple choice: an answer counts if it names exactly one option, by its letter or by its text."""

import json
import re
from collections.abc import Mapping
from itertools import takewhile
from string import ascii_uppercase

from attrs import frozen

from claimsuite.errors import DeclarationError
from claimsuite.tasks.task import Row
from claimsuite.tasks.worded import Worded, cell
from graders import Grade, Status
from graders.boxes import response

LETTERS = ascii_uppercase
_GOLD_FORMS = ("letter", "index", "text")
_MARKER = re.compile(
    r"<answer>|\b(?:answer|choice|option)[*_ ]{0,4}(?::|(?:is|would be)\b:?)|\\boxed", re.IGNORECASE
)
_TYPOGRAPHY = re.compile(r"</answer>|\\(?:boxed|text\w*|math\w+)|[{}$`]|\*\*|__")
# "A" and "I" before an ordinary word are English, and a letter in "U.S." or "B-cell" is part of a word.
_LETTER = re.compile(
    r"(?<![\w'\u2019-])(?<![A-Z]\.)(?![AI] (?!(?:or|and|is|because|since)\b)[a-z])"
    r"([A-Z])(?![\w'\u2019]|-[a-z]|\.[A-Z]\.)|\(([a-z])\)|^([a-z])(?=[).:]|$)"
)
_REASON = re.compile(
    r"\b(?:because|since)\b|(?<=\w{2})[.!]\s|(?<=\b[A-Z])\.\s(?=(?:This|That|It|The other)\b)"
)
_ALTERNATIVE = re.compile(r"\W*(?:or|and|maybe|also|but|wait|actually|no)\b", re.IGNORECASE)
_NEGATION = re.compile(r"\b(?:not|never|neither|wrong|incorrect|cannot)\b|n['\u2019]t\b", re.IGNORECASE)
LONGEST_STATEMENT = 5000


@frozen(kw_only=True)
class MultipleChoice(Worded):
    """A row holds `question`, `answer`, and either `choices` (or `options`) or the columns A, B, C..."""

    template: str = '{question}\nEnd with "Answer:" and the letter of one option.'
    gold_form: str | None = None
    """How the data gives the right option: "letter", "index" (from 0) or "text". Needed only if unclear."""
    match_rewordings = True

    def __attrs_post_init__(self) -> None:
        Worded.__attrs_post_init__(self)
        if self.gold_form not in (None, *_GOLD_FORMS):
            raise DeclarationError(
                f"MultipleChoice: gold_form is one of {_GOLD_FORMS}, not {self.gold_form!r}."
            )

    def question(self, row: Row) -> str:
        options = (f"{letter}. {text}" for letter, text in zip(LETTERS, _options(row).values(), strict=False))
        return "\n".join([str(cell(row, "question", "problem", "prompt")).strip(), *options])

    def gold(self, row: Row) -> str:
        """Return the right option's letter."""
        written, options = str(cell(row, "answer", "answerkey", "gold", "label")).strip(), _options(row)
        spellings = {
            "letter": [label.casefold() for label in options],
            "index": [str(index) for index in range(len(options))] * ("1" not in options),
            "text": [text.casefold() for text in options.values()],
        }
        found = {
            LETTERS[index]
            for form in ([self.gold_form] if self.gold_form else _GOLD_FORMS)
            for index, spelling in enumerate(spellings[form])
            if spelling == (written if form == "text" else written.strip("().")).casefold()
        }
        if not found:
            raise ValueError(f"The gold {written!r:.100} is no option's letter, index from 0 or text.")
        if len(found) > 1:
            raise ValueError(
                f"The gold {written!r:.100} could mean {' or '.join(sorted(found))}. "
                f"Say which form the data uses, with gold_form= one of {_GOLD_FORMS}."
            )
        return found.pop()

    def grade(self, completion: str, row: Row) -> bool | Grade:
        choice = _choice(completion, list(_options(row).values()))
        if choice is None:
            return Grade(False, None, Status.NO_ANSWER)
        right = choice == self.gold(row)
        return Grade(right, choice, Status.CORRECT if right else Status.WRONG)

    def answer(self, completion: str) -> str | None:
        return _choice(completion, [""] * len(LETTERS))

    def solution(self, row: Row) -> str | None:
        return self.gold(row) if self.plain else f"Answer: {self.gold(row)}"


def _options(row: Row) -> dict[str, str]:
    """Return the options' texts, by their labels in the data."""
    cells = {name.strip().casefold(): value for name, value in row.items() if value not in (None, "")}
    if "a" in cells and not {"choices", "options"} & cells.keys():
        given = {letter: cells[letter] for letter in takewhile(cells.__contains__, LETTERS.lower())}
    else:
        given = cell(row, "choices", "options")
        given = json.loads(given) if isinstance(given, str) and given.lstrip()[:1] in "[{" else given
    if isinstance(given, Mapping) and {"label", "text"} <= given.keys():  # as in ARC and OpenBookQA
        given = dict(zip(given["label"], given["text"], strict=True))
    if not isinstance(given, Mapping | list | tuple) or not 2 <= len(given) <= len(LETTERS):
        raise ValueError(f"It needs a list of 2 to {len(LETTERS)} options, and has {given!r:.100}.")
    pairs = given.items() if isinstance(given, Mapping) else zip(LETTERS, given, strict=False)
    return {str(label): str(text).strip() for label, text in pairs}


def _choice(completion: str, options: list[str]) -> str | None:
    """Return the one option that the final statement names. A list, a hedge or a denial names none."""
    text = response(completion)
    markers = list(_MARKER.finditer(text))
    if markers:
        # From the first marker on the last such line, so that two boxes side by side are both read.
        line_start = text.rfind("\n", 0, markers[-1].start())
        text = text[next(marker for marker in markers if marker.start() > line_start).end() :]
    lines = [
        line.strip() for line in _TYPOGRAPHY.sub("", text[:LONGEST_STATEMENT]).splitlines() if line.strip()
    ]
    if not lines or (len(text) > LONGEST_STATEMENT and not markers):
        return None
    named = _named(lines[0], options, tail=True)
    if not markers and not _is_only_a_choice(lines[0], options):
        named = _named(" ".join(lines), options, tail=_LETTER.match(lines[0].lstrip("(")) is not None)
    for line in takewhile(
        lambda line: _is_only_a_choice(line, options) or _ALTERNATIVE.match(line), lines[1:]
    ):
        named |= _named(line, options, tail=False)
    return named.pop() if len(named) == 1 and "" not in named else None


def _named(statement: str, options: list[str], *, tail: bool) -> set[str]:
    """Return the letters of the options named, and "" for a negation. With `tail`, a reason is not read."""
    statement = _with_letters(statement, options)
    if tail:
        for reason in _REASON.finditer(statement):
            if _letters(statement[: reason.start()], options) and not _ALTERNATIVE.match(
                statement, reason.end()
            ):
                statement = statement[: reason.start()]
                break
    return _letters(statement, options) | ({""} if _NEGATION.search(statement) else set())


def _is_only_a_choice(line: str, options: list[str]) -> bool:
    line = _with_letters(line, options)
    return bool(_letters(line, options)) and not re.search(r"\w\w", line)


def _with_letters(statement: str, options: list[str]) -> str:
    """Replace each option's text by its letter. A longer text goes first, as it may hold a shorter one."""
    letters = {_TYPOGRAPHY.sub("", text).rstrip(".").casefold(): LETTERS[i] for i, text in enumerate(options)}
    texts = sorted((text for text in letters if text and text.upper() not in letters.values()), key=len)
    if not texts:
        return statement
    pattern = rf"(?<![\w.-])({'|'.join(map(re.escape, reversed(texts)))})(?!\w|[.,/]\d)"
    return re.sub(pattern, lambda found: f"({letters.get(found[0].casefold(), '')})", statement, flags=re.I)


def _letters(statement: str, options: list[str]) -> set[str]:
    found = {"".join(groups).upper() for groups in _LETTER.findall(statement)}
    return found & set(LETTERS[: len(options)])
