from decimal import Decimal
from fractions import Fraction

import pytest
import sympy
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from graders import Status, grade, strict_boxed
from graders.balls import ball
from graders.expressions import parse
from graders.heights import separation_bits
from graders.notation import clean

rationals = st.one_of(
    st.fractions(max_denominator=500).filter(lambda value: abs(value) < 10**30),
    st.builds(lambda n, power: n * Fraction(10) ** power, st.integers(-9999, 9999), st.integers(-30, 20)),
)


def renderings(value):
    sign, top, bottom = "-" * (value < 0), abs(value.numerator), value.denominator
    yield f"{sign}{top}/{bottom}"
    yield rf"{sign}\dfrac{{{3 * top}}}{{{3 * bottom}}}"
    yield rf"x = \frac{{{sign}{top}}}{{{bottom}}} \text{{ cm}}"
    yield rf"\mathbf{{{sign}{top}}} \cdot {bottom}^{{-1}}".replace("-", "−")
    if top > bottom > 1:
        yield rf"{sign}{top // bottom}\frac{{{top % bottom}}}{{{bottom}}}"
    if bottom == 1:
        yield rf"{sign}{top:,}.00"
        yield f"{sign}00{top}"
    if 10**30 % bottom == 0:
        digits = f"{sign}{top * 10**30 // bottom}"
        yield f"{digits}e-30"
        yield rf"{digits} \times 10^{{-30}}"
        yield format(Decimal(f"{digits}e-30"), "f")


def boxed(text):
    return rf"\boxed{{{text}}}"


@given(rationals)
def test_a_value_equals_each_of_its_renderings(value):
    for answer in renderings(value):
        for gold in renderings(value):
            assert grade(boxed(answer), gold).correct, (answer, gold)


@given(rationals, st.one_of(rationals, st.sampled_from([Fraction(1), Fraction(1, 10**30)])))
def test_different_values_never_match(value, gap):
    assume(gap)
    for answer in renderings(value + gap):
        for gold in renderings(value):
            assert grade(boxed(answer), gold).status is Status.WRONG, (answer, gold)


SENTENCES = [
    "There are 12 rows.",
    r"We use $\frac{3}{4}$ of them, so $x^{2} = 9$.",
    "This is not hard.",
    "Let me check: 3 + 4 = 7.\n\n",
    "A set such as {1, 2} has a sum.",
    "Either order works, or we could count twice.",
    "I hope it is correct.",
]
prose = st.lists(st.sampled_from(SENTENCES), max_size=8).map(" ".join)


@given(prose, prose, rationals, st.booleans())
def test_surrounding_prose_changes_nothing(before, after, value, right):
    for answer in renderings(value):
        gold = str(value + (not right))
        assert grade(f"{before} So ${boxed(answer)}$. {after}", gold) == grade(boxed(answer), gold)


PIECES = r"""\boxed{ { } ( ) [ ] \{ \} , ; = < \le + - * / ^ _ ! | . : % & \\ 0 1 2 x i e A \pi \infty \frac
\sqrt \pm \cup \in \text{ or and cm ° \sin \log \overline \begin{pmatrix} \end{pmatrix} \approx $ √ ½ ² «"""
notation = st.lists(st.sampled_from([*PIECES.split(), " "]), max_size=10).map("".join)


@settings(max_examples=500)
@given(st.one_of(st.text(), notation), st.one_of(st.text(), notation, st.just("1")))
def test_arbitrary_text_never_raises(text, gold):
    for grader in (grade, strict_boxed):
        for completion in (text, boxed(text), f"The answer is {text}"):
            result = grader(completion, gold)
            assert result.correct == (result.status is Status.CORRECT)
            assert result.status is not Status.ERROR


small = st.fractions(-20, 20, max_denominator=6)


@given(small, small, st.integers(1, 3))
def test_the_fast_path_agrees_with_the_parser(first, second, factor):
    for value in (first, second):
        answer = f"{value.numerator * factor}/{value.denominator * factor}"
        assert grade(boxed(answer), str(first)).correct == (value == first)
        assert grade(boxed(f"({answer})"), str(first)).correct == (value == first)


x = sympy.Symbol("x")
formulas = st.recursive(
    st.sampled_from([x, sympy.pi, sympy.sqrt(2), sympy.sqrt(3), sympy.Rational(2, 3), sympy.Integer(5)]),
    lambda inner: st.one_of(
        st.builds(lambda a, b: a + b, inner, inner),
        st.builds(lambda a, b: a * (b - 1), inner, inner),
        st.builds(lambda a, b: a / (b**2 + 1), inner, inner),
        st.builds(sympy.sin, inner),
    ),
    max_leaves=4,
)


@given(formulas)
def test_formulas_as_sympy_prints_them_equal_their_expansions_only(formula):
    gold = sympy.latex(formula)
    assert parse(clean(gold)) is not None
    assert grade(boxed(sympy.latex(formula.expand())), gold).correct
    assert (
        grade(boxed(sympy.latex(formula.expand() + sympy.Rational(1, 10**20))), gold).status is Status.WRONG
    )


ZEROS = [
    r"\ln 6 - \ln 2 - \ln 3",
    r"\sqrt{8} - 2\sqrt{2}",
    r"\sin^2 1 + \cos^2 1 - 1",
    r"4\arctan 1 - \pi",
    r"e^{\ln 2} - 2",
]
powers = st.integers(0, 1500)
hostile = st.one_of(
    st.builds(lambda zero, n, shift: rf"{shift} + 10^{{{n}}}({zero})", st.sampled_from(ZEROS), powers, small),
    st.builds(lambda n, k: rf"\sqrt{{10^{{{2 * n}}} + {k}}} - 10^{{{n}}}", powers, st.integers(0, 9)),
    st.builds(
        lambda n, name: rf"\{name}(10^{{{n}}})", st.integers(0, 99), st.sampled_from(["sin", "arctan"])
    ),
    notation,
)
unequal = st.lists(
    st.sampled_from(["0", "1", "-1", "2", "742", "1/2", r"4\sqrt7", "x", r"\pi"]), unique=True, min_size=4
)


@given(hostile, unequal)
def test_no_answer_is_accepted_for_two_unequal_golds(answer, golds):
    assert sum(grade(boxed(answer), gold).correct for gold in golds) <= 1


SHAPES = [
    r"\frac{{{0}\sqrt{{{1}}}}}{{101}} + {2}",
    r"({0}, {1}, {2})",
    r"{0}x^2 + {1}x + {2}",
    r"[{0}, 200) \cup \{{{1}00, {2}000\}}",
    r"a = {0}, b = {1}, c = {2}",
    r"\begin{{pmatrix}} {0} & {1} \\ {2} & 1 \end{{pmatrix}}",
    r"y = {0}\ln {1} + {2}x",
    r"{0} + {1}i + {2}\pi",
]
parts = st.lists(st.integers(2, 99), min_size=3, max_size=3)


@given(st.sampled_from(SHAPES), parts, st.integers(0, 2), st.sampled_from(["digit", "sign"]))
def test_a_changed_digit_or_sign_is_refused(shape, numbers, place, change):
    changed = list(numbers)
    changed[place] = numbers[place] + 1 if change == "digit" else f"-{numbers[place]}"
    assert not grade(boxed(shape.format(*changed)), shape.format(*numbers)).correct


@given(
    st.lists(st.integers(-99, 99), min_size=2, max_size=5, unique=True),
    st.sampled_from(["{}", "({})", r"\{{{}\}}"]),
)
def test_a_part_more_or_less_is_refused(numbers, brackets):
    whole, short = (brackets.format(", ".join(map(str, each))) for each in (numbers, numbers[1:]))
    assert not grade(boxed(short), whole).correct
    assert not grade(boxed(whole), short).correct


REWRITINGS = [
    lambda text: text.replace(r"\frac", r"\dfrac"),
    lambda text: text.replace("(", r"\left(").replace(")", r"\right)") if "[" not in text else text,
    lambda text: text.replace(" + ", "+").replace(", ", r",\, "),
    lambda text: rf"\displaystyle {text}.",
    lambda text: text.replace(r"\pi", "π"),
]


@given(st.sampled_from(SHAPES), parts, st.lists(st.sampled_from(REWRITINGS), min_size=1, unique=True))
def test_a_harmless_rewriting_is_accepted_with_or_without_the_question(shape, numbers, rewritings):
    answer = gold = shape.format(*numbers)
    for rewrite in rewritings:
        answer = rewrite(answer)
    for question in (None, f"What follows from ${numbers[0]} + {numbers[1]}$ and {numbers[2]}?"):
        assert grade(boxed(answer), gold, question=question).correct


algebraic = st.recursive(
    st.one_of(
        st.fractions(1, 9, max_denominator=4).map(sympy.Rational),
        st.sampled_from([sympy.cos(sympy.pi / 7), sympy.sqrt(2), sympy.cbrt(3)]),
    ),
    lambda inner: st.one_of(
        st.builds(lambda a, b: a + b, inner, inner),
        st.builds(lambda a, b: a / b, inner, inner),
        st.builds(sympy.sqrt, inner),
    ),
    max_leaves=3,
)


@given(algebraic, st.integers(1, 10**12))
def test_no_close_fraction_comes_under_the_separation_bound(value, denominator):
    assume(not value.is_Rational)
    near = Fraction(str(value.evalf(60))).limit_denominator(denominator)
    gap = parse(clean(f"{sympy.latex(value)} - {near}"))
    size = abs((value - sympy.Rational(near)).evalf(30))
    assume(size > 1e-50)
    assert size > sympy.Rational(1, 2) ** separation_bits(gap)
    assert float(abs(ball(gap, 512))) == pytest.approx(float(size), rel=1e-9, abs=0)


OPENINGS = ["Therefore, she has ", "She has ", "So it is ", "The answer is ", "#### ", "So she gets #### "]
NOUNS = ["", " pens", " hours", " minutes", " more pens", " square inches", " in change"]
LINKS = [
    ", ",
    " and ",
    " or ",
    " to ",
    ", or maybe ",
    " but ",
    " for ",
    " after ",
    " with ",
    "; ",
    ". So ",
    " (",
]
QUESTIONS = ["", "How many pens has she?", "She has 7 pens. How many hours does it take?"]
distinct = st.lists(st.integers(2, 99), min_size=2, max_size=4, unique=True)


def paid(completion, golds, question):
    return [gold for gold in golds if grade(completion, str(gold), question=question).correct]


@settings(max_examples=400)
@given(st.sampled_from(OPENINGS), distinct, st.data(), st.sampled_from(QUESTIONS))
def test_a_sentence_that_offers_several_values_is_never_paid_for_more_than_one_gold(
    opening, values, data, question
):
    parts = [f"{value}{data.draw(st.sampled_from(NOUNS))}" for value in values]
    sentence = opening + parts[0] + "".join(data.draw(st.sampled_from(LINKS)) + part for part in parts[1:])
    for completion in (f"{sentence}.", boxed(rf"\text{{{sentence}}}"), f"<answer>{sentence}</answer>"):
        assert len(paid(completion, values, question)) <= 1, completion


@settings(max_examples=200)
@given(
    st.sampled_from(OPENINGS),
    distinct,
    st.sampled_from(NOUNS),
    st.sampled_from([", ", " and ", " or ", ", or maybe "]),
    st.sampled_from(QUESTIONS[:2]),
)
def test_values_that_are_offered_alike_are_paid_for_none(opening, values, noun, link, question):
    sentence = opening + link.join(f"{value}{noun}" for value in values)
    assert paid(f"{sentence}.", values, question) == []


# Consonant and vowel in turn, so that no made-up word is an English one.
made_up = st.lists(st.sampled_from(["ko", "vu", "zi", "fe", "ju"]), min_size=3, max_size=4).map("".join)


@given(made_up, made_up, st.integers(0, 10**6), st.sampled_from(["", "<end_of_turn>", "<|im_end|>\n"]))
def test_a_verb_or_noun_that_no_list_could_hold_changes_nothing(verb, noun, value, end):
    for completion in (
        f"Therefore, Ola can {verb} {value} {noun} at the {noun}.",
        f"Ola will {verb} #### {value:,} {noun}",
        boxed(rf"{value} \text{{ {noun}}}"),
    ):
        assert paid(completion + end, [value, value + 1, -value - 1], None) == [value]


WORDS = [
    "not",
    "or",
    "maybe",
    "wrong",
    "The answer is",
    "Wait",
    "7",
    "12+7=19;",
    "x =",
    "apples",
    "\\boxed{7}",
]


@given(
    st.lists(st.sampled_from(WORDS), max_size=5).map(" ".join),
    st.sampled_from([". ", " ", ""]),
    st.sampled_from(["7", "8", "14/2", "-7", "3+4", "(7)"]),
)
def test_a_closing_box_is_graded_alike_with_and_without_the_short_cuts(words, gap, answer):
    text = words + gap + boxed(answer)
    assert grade(text, "7") == grade(text + "\n", "7")  # Neither short cut takes a box with text after it.
