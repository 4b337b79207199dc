"""Decide which answer a completion commits to. The gold plays no part.

Every search near a box is confined to a short window, so the time is linear in the completion's length.
"""

import re
from itertools import takewhile
from typing import NamedTuple

from graders import phrases
from graders.asking import without_numbered_unit
from graders.boxes import MAX_ANSWER_CHARS, Box, last_boxes
from graders.reading import rounds
from graders.sentences import Reported
from graders.statements import VALUE, stated
from graders.thinking import opens_thinking, response
from graders.vocabulary import is_measure, noun_phrase

_WINDOW = 240


class Extracted(NamedTuple):
    """`offered` holds the final answer, or several that were given side by side."""

    offered: tuple[str, ...] = ()
    nearby: tuple[str, ...] = ()
    """With the earlier boxes of the same passage, for a gold that has several parts."""
    unit: str = ""
    """The words that name the unit, where they stand outside the answer."""


_TAGGED = re.compile(r"<answer>((?:(?!<answer>).)*?)</answer>", re.DOTALL)
# Such as <end_of_turn>, <|im_end|> and </s>, which a trainer may leave in the text.
_END_TOKEN = re.compile(r"<(?:[|\uff5c][\w▁]+[|\uff5c]|/s|(?:\w+:)?(?i:eos|pad|end_?of_?\w+)|\w+\|)>|\[EOS\]")
_STATED_VALUE = re.compile(rf"(?s)(?:{VALUE}|-?\\(?:[dt]?frac|sqrt|\$|\[).*)(?: \\text\{{.*)?|(?i:yes|no)")


def extract(completion: str, *, truncated: bool = False, question: str = "") -> Extracted:
    """Return the last answer that is boxed or stated. The question tells its own numbers from the result."""
    text = response(completion, opened=opens_thinking(question))
    text = without_numbered_unit(_END_TOKEN.sub("\n", text), question)
    if "<answer>" in text:
        tagged = list(_TAGGED.finditer(text))[-2:]
        if tagged and not last_boxes(text[text.rfind("<answer>") :]):
            gap = phrases.prose(text[tagged[0].end() : tagged[-1].start()][:_WINDOW])
            inners = (each[1].strip() for each in (tagged if phrases.JOINS.fullmatch(gap) else tagged[-1:]))
            said = [stated(each, question, False) or Reported(each) for each in inners]
            return _single(Reported(", ".join(dict.fromkeys(each.value for each in said)), said[-1].unit))
    if boxes := last_boxes(text):
        return _from_boxes(text, boxes, truncated, question)
    return _single(stated(text, question, truncated))


def _single(said: Reported | None) -> Extracted:
    value, unit = said or ("", "")
    return Extracted((value,), (), unit) if 0 < len(value) <= MAX_ANSWER_CHARS else Extracted()


def _before(text: str, box: Box) -> str:
    return phrases.prose(text[max(0, box.start - 60) : box.start])


def _after(text: str, box: Box) -> str:
    return phrases.following(text[box.end : box.end + _WINDOW].partition("\\boxed")[0], box.content or "")


def _is_aside(text: str, earlier: Box, box: Box) -> bool:
    """A box that leaves the one before it standing: "A, not B", "A (B was wrong)", "put in \\boxed{}"."""
    gap, before = text[earlier.end : box.start], _before(text, box)
    if box.content == "":
        return bool(phrases.MENTIONS_BOX.search(before))
    if phrases.DENIES.search(before):
        return "." not in gap
    in_brackets = phrases.prose(gap).count("(") > phrases.prose(gap).count(")")
    return in_brackets and bool(phrases.WITHDRAWS.search(_after(text, box)))


def _from_boxes(text: str, boxes: list[Box], truncated: bool, question: str) -> Extracted:
    while len(boxes) > 1 and boxes[-2].content != boxes[-1].content and _is_aside(text, *boxes[-2:]):
        text = text[: boxes.pop().start]
    last = boxes[-1]
    if len(boxes) == 1 and last.content and last.end == len(text) and text.endswith(". ", 0, last.start):
        return Extracted((last.content,))  # A box that is the whole last sentence has no words to hedge it.
    before, after = _before(text, last), _after(text, last)
    if not last.content:  # A model may repeat "put it in \\boxed{}", and then answer in words.
        is_quoted = last.content == "" and phrases.MENTIONS_BOX.search(before)
        return _single(stated(text[last.end :], question, truncated) if is_quoted else None)
    if phrases.DENIES.search(before) or phrases.WITHDRAWS.search(after):
        return _single(stated(text[last.end :], "", truncated, after_a_box=True))
    if later := outranking(text[last.end :], last.content, truncated):
        return _outranked(last.content, later)
    offered = _side_by_side(text, boxes)
    rivals = (len(offered) == 1 and phrases.RIVAL_BEFORE.search(before), phrases.RIVAL_AFTER.match(after))
    unboxed = (value for rival in rivals if rival for value in rival.groups() if value)
    offered += (value for value in unboxed if not rounds(value, last.content))
    nearby = _same_passage(text, boxes) if len(boxes) > len(offered) else ()
    unit = " ".join(takewhile(is_measure, noun_phrase(after)))
    return Extracted(tuple(dict.fromkeys(offered)), nearby, unit)


def outranking(tail: str, boxed: str, truncated: bool = False) -> Reported | None:
    """Return a value that the text after the last box states as the answer, unless it only rounds the box."""
    later = stated(tail, "", truncated, after_a_box=True)
    is_value = later and _STATED_VALUE.fullmatch(later.value) and not rounds(later.value, boxed)
    return later if is_value else None


def _outranked(boxed: str, later: Reported) -> Extracted:
    """The later answer counts, but a letter and a value name the same option."""
    first, second = phrases.OPTION.fullmatch(boxed), phrases.OPTION.fullmatch(later.value)
    if bool(first) == bool(second):
        return _single(later)
    return Extracted((f"({first[1]}) {later.value}" if first else f"({later.value.strip('()')}) {boxed}",))


def _side_by_side(text: str, boxes: list[Box]) -> list[str]:
    """The last box, with those that are listed beside it or offered as alternatives to it."""
    chosen = boxes[-1:]
    for earlier, later in zip(boxes[-2::-1], boxes[::-1], strict=False):
        if not earlier.content or later.start - earlier.end > _WINDOW or not _are_peers(text, earlier, later):
            break
        chosen.insert(0, earlier)
    if len({box.content for box in chosen}) == 1:
        return [boxes[-1].content or ""]
    labels = (phrases.LABELS.findall(_before(text, box)) for box in chosen)
    return [" = ".join([*label, box.content or ""]) for label, box in zip(labels, chosen, strict=True)]


def _are_peers(text: str, earlier: Box, later: Box) -> bool:
    """Say whether the later box stands beside the earlier, and neither follows from it nor corrects it."""
    gap = phrases.prose(text[earlier.end : later.start])
    if phrases.CORRECTS.search(gap) or phrases.WITHDRAWS.search(gap):
        return False
    is_listed = phrases.JOINS.fullmatch(gap) or phrases.OFFERS_ANOTHER.search(gap)
    if is_listed or phrases.WAVERS.search(_after(text, later)):
        return True
    (lead, rest), (next_lead, next_rest) = _sentence(text, earlier), _sentence(text, later)
    if phrases.CONDITION.search(lead + rest) and phrases.CONDITION.search(next_lead + next_rest):
        return True
    # "Option 1: ..." and "Option 2: ..." are alike but for their number.
    first, second = (phrases.ORDINAL.sub("", each.lower()).split() for each in (lead, next_lead))
    return first == second and lead != next_lead and not phrases.STAGE.search(lead)


def _sentence(text: str, box: Box) -> tuple[str, str]:
    """Return the words of a box's sentence that come before it and after it."""
    ends = r"[.!?](?:\s|$)|\n|\\boxed\{[^{}]*\}"
    before, after = text[max(0, box.start - _WINDOW) : box.start], text[box.end : box.end + _WINDOW]
    return phrases.prose(re.split(ends, before)[-1]), phrases.prose(re.split(ends, after)[0])


def _same_passage(text: str, boxes: list[Box]) -> tuple[str, ...]:
    contents = [boxes[-1].content or ""]
    for earlier, later in zip(boxes[-2::-1], boxes[::-1], strict=False):
        gap = text[earlier.end : later.start]
        is_undone = phrases.CORRECTS.search(gap) or phrases.WITHDRAWS.search(gap[:80])
        if not earlier.content or len(gap) > 80 or is_undone or phrases.DENIES.search(_before(text, earlier)):
            break
        contents.insert(0, earlier.content)
    return tuple(contents) if len(contents) > 1 else ()
