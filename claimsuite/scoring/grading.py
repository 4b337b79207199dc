"""The grading stage: stored samples against the gold answers."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import pyarrow as pa

import graders
from claimsuite.declare.rewards import Grader, grader_function

if TYPE_CHECKING:
    from claimsuite.models.chat import Chat
    from claimsuite.sampling import Completion, Meanwhile

ABSTAINS = -1


class Marker:
    """A grader with a data set's tolerance. It remembers every grade, so it serves one step or one set."""

    def __init__(self, grader: Grader, tolerance: float | None) -> None:
        self._grader, self._tolerance = grader_function(grader), tolerance
        self._grades: dict[tuple[str, str, bool], graders.Grade] = {}

    def __call__(self, completion: str, gold: str, truncated: bool) -> graders.Grade:
        if (key := (completion, gold, truncated)) not in self._grades:
            self._grades[key] = self._grader(completion, gold, tolerance=self._tolerance, truncated=truncated)
        return self._grades[key]

    def ahead(self, chat: "Chat", golds: Sequence[str]) -> "Meanwhile":
        """Lets a sampler have answers graded while it draws the rest. `golds` has one for each prompt."""

        def grade(prompt: int, completion: "Completion") -> None:
            # The error comes again when the grade is asked for, by when the samples are safe.
            with suppress(Exception):
                self(chat.decode([completion.ids])[0], golds[prompt], completion.truncated)

        return grade

    def all(self, samples: pa.Table, golds: Sequence[str]) -> list[graders.Grade]:
        columns = samples.to_pydict()
        rows = zip(columns["completion"], columns["question"], columns["truncated"], strict=True)
        return [self(completion, golds[question], truncated) for completion, question, truncated in rows]


def grade_table(samples: pa.Table, golds: Sequence[str], marker: Marker, *, votes: bool) -> pa.Table:
    """A row for each sample. It repeats the lengths, so that scores never need the completions."""
    grades = marker.all(samples, golds)
    answers = [grade.answer for grade in grades]
    n = len(grades) // len(golds)
    vote = [ABSTAINS] * len(grades)
    if votes:
        vote = [each for start in range(0, len(grades), n) for each in classes(answers[start : start + n])]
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


def classes(answers: Sequence[str | None]) -> list[int]:
    """Number the answers by equivalence, without the gold.

    Equivalence need not be transitive, so each answer is held against the first member of each class, in
    order.
    """
    firsts: list[str] = []
    numbers: dict[str | None, int] = {None: ABSTAINS}
    for answer in answers:
        if answer is not None and answer not in numbers:
            matches = (number for number, first in enumerate(firsts) if graders.equivalent(answer, first))
            numbers[answer] = next(matches, len(firsts))
            if numbers[answer] == len(firsts):
                firsts.append(answer)
    return [numbers[answer] for answer in answers]
