"""The built-in tasks' grades, on answers as models write them."""

import operator
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claimsuite import Dataset
from claimsuite.data import load
from claimsuite.errors import DataError, DeclarationError
from claimsuite.tasks import Calculation, Countdown, MultipleChoice, ReasoningGym
from claimsuite.tasks.arithmetic import evaluate

OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
CAPITALS = {"question": "Capital of France?", "choices": ["Rome", "Paris", "New York", "York"], "answer": "B"}


@pytest.mark.parametrize(
    ("completion", "status"),
    [
        *((text, "correct") for text in [" 3 * 4", "12", "(1 + 2) × 4", "3 x 4 = 12", "24 ÷ 2\nProblem: 5"]),
        *((text, "correct") for text in ["1,200 / 100", "$6 + $6", "0.1 * 120", r"\frac{24}{2}", "012"]),
        *((text, "wrong") for text in ["3 + 4", "-12", "12.0001"]),
        *((text, "no_answer") for text in ["", "3 *", "12 / 0", "3 + 4 = 12", "12 or 13", "12 13", "3(4)"]),
        *((text, "no_answer") for text in ["9**9**9", "25 // 2", "__import__('os')", "1.2e1", "()", "..."]),
        ("(" * 5000 + "12" + ")" * 5000, "no_answer"),
    ],
    ids=lambda value: value[:20],
)
def test_a_calculation_is_parsed_and_never_run(completion, status):
    assert Calculation().grade(completion, {"answer": "12"}).status.name.lower() == status


def test_a_calculation_that_was_cut_off_is_no_answer():
    assert not Calculation().grade("10 + 2", {"answer": "12"}, truncated=True).correct
    assert Calculation().grade("10 + 2\nProblem", {"answer": "12"}, truncated=True).correct


@given(st.integers(0, 999), st.lists(st.tuples(st.sampled_from("+-*/"), st.integers(1, 999)), max_size=6))
def test_arithmetic_is_exact(first, steps):
    text, value = str(first), Fraction(first)
    for sign, number in steps:
        text, value = f"({text}) {sign} {number}", OPERATIONS[sign](value, number)
    assert evaluate(text) == (value, (first, *(number for _, number in steps)))


@given(st.text("0123456789+-*/().= ,x\\$\n\0e_j", max_size=30))
def test_no_text_makes_a_task_raise(text):
    for task, row in [(Calculation(), {"answer": "1"}), (Countdown(), {"nums": [1, 2], "target": 3})]:
        assert not task.grade(text, row).failed


@pytest.mark.parametrize(
    ("completion", "with_all", "with_some"),
    [
        ("Try 3 + 3. No.\n<answer>(3 + 3) * 4 * 1</answer>", True, True),
        (r"\boxed{(3+3)\times 4 \div 1 = 24}", True, True),
        ("Let me see.\n4 / (1 / (3 + 3))", True, True),
        (r"<answer>\( 24 = 4\,[3 + 3] \times 1 \).</answer> I used <answer> tags.", True, True),
        (r"So:" "\n" r"**Answer:** `\frac{3 + 3}{\frac{1}{4}}`", True, True),
        ("<answer>4(3 + 3) / 1", True, True),
        ("<answer>(3 + 3) * 4</answer>", False, True),
        ("<answer>24</answer>", False, False),
        ("<answer>(3 + 3) * 4 * 1 * 1</answer>", False, False),
        ("<answer>3 + 3 + 4 + 1 = 24</answer>", False, False),
        ("<answer>(3 + 3) * 4 * 1</answer> or <answer>3 + 3</answer>", False, False),
        ("<think><answer>(3 + 3) * 4 * 1</answer></think>I give up.", False, False),
    ],
)
def test_countdown_needs_the_target_from_the_given_numbers(completion, with_all, with_some):
    row = {"numbers": [4, 3, 1, 3], "target": 24}
    assert Countdown().grade(completion, row).correct == with_all
    assert Countdown(use_all=False).grade(completion, row).correct == with_some


def test_countdown_reads_a_spreadsheet_as_it_reads_json(jsonl, tmp_path):
    (tmp_path / "rows.csv").write_text('Nums,Target\n"[4, 3, 1]",8\n')
    files = [tmp_path / "rows.csv", jsonl([{"numbers": [4, 3, 1], "target": 8}])]
    sheet, lines = (load(Dataset(file, task=Countdown())) for file in files)
    assert (sheet.questions, sheet.golds) == (lines.questions, lines.golds)
    with pytest.raises(DataError, match=r"row 2: .* 2\.5 is not a whole number"):
        load(Dataset(jsonl([{"nums": [1], "target": 1}, {"nums": [2.5], "target": 1}]), task=Countdown()))


@pytest.mark.parametrize(
    ("completion", "choice"),
    [
        *((text, "B") for text in ["B", " b", "(B)", "B.", "**B**", "B) Paris", "Paris", "It is Paris."]),
        *((text, "B") for text in [r"\boxed{\text{B}}", "<answer>B</answer>", "The answer is (B) Paris."]),
        ("Rome is in Italy, so A is out.\nAnswer: B", "B"),
        ("Answer: B, because Rome is not in France.", "B"),
        ("Answer: B. A city on the Seine.", "B"),
        ("Answer: B\nExplanation: A and C lie elsewhere.", "B"),
        ("Answer: A\nOn reflection, that is off.\nAnswer: B", "B"),
        ("Answer: New York", "C"),
        ("Answer: B\n\nI hope this answer is helpful!\nAnd that is why I did not pick the others.", "B"),
        ("Answer: A\nThe wrong answer is B", "A"),
        ("The answer is B. Rome is in Italy.", "B"),
        ("Answer: B. Paris is the capital, not Rome.", "B"),
        ("The answer is B, not A.", "B"),
        ("I thought the answer is A, but that is wrong. Answer: B", "B"),
        *(
            (text, None)
            for text in ["Answer: B. Rome.", "Answer: B. Or maybe A", "Answer: anything except B"]
        ),
        ("Answer: A. Rome B. Paris C. New York", None),
        *((text, None) for text in ["", "A, B", "A B C D", "Answer: B or C", "Answer: B\nC\nD", "Answer: E"]),
        *((text, None) for text in ["Answer: not B", "Answer: B) Rome", r"\boxed{A} \boxed{B}", "AB"]),
        *((text, None) for text in ["Rome, Paris", "A. Rome\nB. Paris\nC. New York", "Answer: B/C"]),
    ],
)
def test_a_choice_counts_with_a_tail_or_by_its_text_and_a_list_does_not(completion, choice):
    grade = MultipleChoice().grade(completion, CAPITALS)
    assert (grade.answer, grade.correct) == (choice, choice == "B")


@pytest.mark.parametrize(
    ("options", "completion", "choice"),
    [
        (["AA", "Aa", "aa"], "Answer: aa", "C"),
        (["AA", "Aa", "aa"], "Answer: A. AA", "A"),
        (["C", "Java", "Go"], "Answer: A. C", "A"),
        (["C", "Java", "Go"], "Answer: C", "C"),
        (["yes", "no", "maybe"], "Answer: A. There is no doubt.", "A"),
        (["3", "4", "5"], "Answer: 4 apples", "B"),
        *((["3", "4", "5"], f"Answer: {text}", None) for text in ["1/4", "4^2", r"4\pi", "4 million", "4.5"]),
    ],
)
def test_an_options_text_counts_only_where_it_is_unmistakable(options, completion, choice):
    assert MultipleChoice().grade(completion, {"choices": options, "answer": "A"}).answer == choice


def test_the_named_columns_of_a_multiple_choice_file_are_asked_and_graded(jsonl):
    file = jsonl([CAPITALS | {"Stem": "Capital of Italy?", "fixed": "A"}])
    problems = load(Dataset(file, task=MultipleChoice(), question="stem", answer="fixed"))
    assert problems.prompts("")[0].message.startswith("Capital of Italy?\nA. Rome")
    assert problems.task.grade("A", problems.posed[0].row).correct


@pytest.mark.parametrize(
    ("change", "message"),
    [({"choices": ["a", "b", None, "d"]}, "no empty one"), ({"question": " "}, "The question is empty")],
)
def test_a_multiple_choice_row_with_a_gap_is_refused(jsonl, change, message):
    with pytest.raises(DataError, match=f"row 1: .*{message}"):
        load(Dataset(jsonl([CAPITALS | change]), task=MultipleChoice()))


@pytest.mark.parametrize(
    "row",
    [
        CAPITALS | {"answer": 1.0, "choices": [*CAPITALS["choices"], None, float("nan")]},
        CAPITALS | {"choices": repr(CAPITALS["choices"])},
        CAPITALS | {"choices": [{"label": "ABCD"[i], "text": t} for i, t in enumerate(CAPITALS["choices"])]},
        CAPITALS | {"question": [{"role": "user", "content": CAPITALS["question"]}]},
        CAPITALS | {"answer": 1},
        CAPITALS | {"answer": "paris"},
        {"Question": "Capital of France?", "Answer": "(b)"}
        | dict(zip("ABCD", CAPITALS["choices"], strict=True)),
        {
            "question": "Capital of France?",
            "choices": {"label": list("1234"), "text": CAPITALS["choices"]},
            "answerKey": "2",
        },
    ],
)
def test_the_usual_layouts_of_choices_read_alike(row):
    task = MultipleChoice()
    assert (task.prompt(row), task.gold(row)) == (task.prompt(CAPITALS), "B")


def test_a_gold_that_could_be_an_index_or_an_option_is_refused_until_its_form_is_given(jsonl):
    file = jsonl([{"question": "1 + 0?", "choices": ["1", "2", "3"], "answer": 1}])
    with pytest.raises(DataError, match=r"row 1: .* could mean A or B.*gold_form="):
        load(Dataset(file, task=MultipleChoice()))
    assert load(Dataset(file, task=MultipleChoice(gold_form="text"))).golds == ("A",)


@pytest.mark.parametrize("generator", ["leg_counting", "word_sorting", "countdown", "n_queens"])
def test_reasoning_gym_is_graded_by_its_own_verifier(generator):
    pytest.importorskip("reasoning_gym")
    problems = load(Dataset("gym", task=ReasoningGym(generator, size=3)))
    for posed in problems.posed:
        assert problems.task.grade(f"So: {problems.task.solution(posed.row)}", posed.row).correct
        assert problems.task.grade("<answer>-1</answer>", posed.row).status == "wrong"  # Some pay a little.


def test_a_verifier_that_evaluates_answers_neither_runs_a_program_nor_hangs(tmp_path):
    pytest.importorskip("reasoning_gym")
    task = ReasoningGym("countdown", size=1)
    (row,) = task.rows()
    program = f"open({str(tmp_path / 'ran')!r}, 'w')"
    for answer in (program, f"sin({program!r})"):
        assert task.grade(answer, row).status == "wrong"
    assert not (tmp_path / "ran").exists()
    assert task.grade("9**9**9**9", row).status == "timeout"
    assert task.grade(row["answer"], row).correct


def test_a_verifier_that_raises_gives_no_grade_and_one_that_accepts_anything_is_refused():
    pytest.importorskip("reasoning_gym")
    task = ReasoningGym("prime_factorization", size=1)
    assert task.grade("I do not know", task.rows()[0]).failed
    with pytest.raises(DeclarationError, match="cannot grade"):
        ReasoningGym("game_of_life_halting", size=3).rows()


def test_reasoning_gyms_seeds_give_other_problems_and_a_wrong_name_gets_the_nearest():
    pytest.importorskip("reasoning_gym")
    first, second = (load(Dataset("gym", task=ReasoningGym("leg_counting", size=20, seed=s))) for s in (0, 1))
    assert not set(first.questions) & set(second.questions)
    with pytest.raises(DeclarationError, match="leg_counting"):
        load(Dataset("gym", task=ReasoningGym("leg_count")))
