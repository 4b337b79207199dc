"""A word problem, answered with the calculation that solves it.

The model chooses the numbers and the operations, and the task does the arithmetic. That puts real word
problems within reach of a very small model.
"""

from fractions import Fraction

from claimsuite.tasks.arithmetic import evaluate
from claimsuite.tasks.maths import QuestionAndAnswer
from claimsuite.tasks.task import Row
from graders import Grade, Status

# One for each operation. The `laptop` scale is frozen with these, as with the other defaults below.
EXAMPLES = (
    ("Ann has 12 pens and loses 5. How many are left?", "12 - 5"),
    ("Each of 3 bags holds 9 nuts. How many nuts are there?", "3 * 9"),
    ("Raj saw 8 cows and 16 goats. How many animals did he see?", "8 + 16"),
    ("20 figs are shared by 4 girls. How many does each get?", "20 / 4"),
)


class Calculation(QuestionAndAnswer):
    """A completion is right if its first line evaluates to the gold. The defaults suit a base model."""

    system = "Write the calculation that solves each problem."
    examples = EXAMPLES
    template = "Problem: {question}\nCalculation:"
    plain = True
    stop = ("\n",)

    def grade(self, completion: str, row: Row, truncated: bool = False) -> bool | Grade:
        cut_off = truncated and "\n" not in completion.lstrip()  # More of the line was to come.
        if cut_off or (answer := self.answer(completion)) is None:
            return Grade(False, None, Status.NO_ANSWER)
        gold = self._value(row)
        right = abs(Fraction(answer) - gold) <= row.get("tolerance", 0) * abs(gold)
        return Grade(right, answer, Status.CORRECT if right else Status.WRONG)

    def answer(self, completion: str) -> str | None:
        """Return the value, so that `3 + 4` and `4 + 3` vote together."""
        expression = evaluate(completion.lstrip().partition("\n")[0])
        return None if expression is None else str(expression.value)

    def gold(self, row: Row) -> str:
        self._value(row)
        return row["answer"]

    def solution(self, row: Row) -> str | None:
        given = row.get("solution")
        expression = evaluate(given) if given else None
        return given if expression and expression.value == self._value(row) else None

    def _value(self, row: Row) -> Fraction:
        if (gold := evaluate(str(row["answer"]))) is None:
            raise ValueError(f"The gold {row['answer']!r:.100} is not a number.")
        return gold.value
