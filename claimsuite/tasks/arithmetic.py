"""Exact values of sums, differences, products and quotients. A text is parsed, and never run."""

import ast
import operator
import re
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

LONGEST = 200
"""The limit in characters also bounds the depth of brackets and the size of a value."""

_SPELLINGS = {
    r"\\left|\\right|\\?\$|(?<=\d),(?=\d{3}(?!\d))": "",
    r"\\times|\\cdot|[\u00d7\u00b7x]": "*",
    r"\\div|\u00f7": "/",
    r"\u2212": "-",
    r"\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}": r"((\1)/(\2))",
    r"(?<![\d.])0+(?=\d)": "",
}
_OPERATORS: dict[type, Callable[[Fraction, Fraction], Fraction]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


class Expression(NamedTuple):
    value: Fraction
    numbers: tuple[Fraction, ...]
    """The numbers that it is written with, in order and without their signs."""


def evaluate(text: str) -> Expression | None:
    """Evaluate an expression, or the left side of a true equation. Anything else gives None."""
    if len(text) > LONGEST:
        return None
    for spelling, plain in _SPELLINGS.items():
        text = re.sub(spelling, plain, text)
    if not re.fullmatch(r"[-+*/().=0-9 \t]+", text := text.strip()):
        return None
    try:
        sides = [_walk(ast.parse(side, mode="eval").body, side) for side in map(str.strip, text.split("="))]
    except (SyntaxError, ValueError, ZeroDivisionError):
        return None
    return sides[0] if all(side.value == sides[0].value for side in sides) else None


def _walk(node: ast.expr, text: str) -> Expression:
    match node:
        case ast.Constant():  # Read from its digits, since 0.1 as a float is not a tenth.
            number = Fraction(text[node.col_offset : node.end_col_offset])
            return Expression(number, (number,))
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            inner = _walk(operand, text)
            return Expression(-inner.value, inner.numbers)
        case ast.BinOp(op=op) if type(op) in _OPERATORS:
            left, right = _walk(node.left, text), _walk(node.right, text)
            return Expression(_OPERATORS[type(op)](left.value, right.value), left.numbers + right.numbers)
    raise ValueError("not one of the four operations")
