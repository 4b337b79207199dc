"""Verdicts as text for a terminal."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

from tabulate import tabulate

from claimsuite.checks.check import blocking
from claimsuite.report import words
from claimsuite.report.document import ClaimReport, NoVerdict
from claimsuite.study.trial import SKIPPED
from claimsuite.text import one_line, plain
from claimsuite.verdicts import Outcome
from claimsuite.verdicts.verdict import number

CAUSE_LINES = 2
ERROR_LINES = 5
INDENT = "    "
_FRAME = re.compile(r'File "(.+)", line (\d+)')


def headline(claim: ClaimReport) -> str:
    verdict = claim.verdict.verdict
    return verdict.upper() + words.headline(claim).removeprefix(verdict)


def wrapped(text: str, width: int = 110, indent: str = "", max_lines: int | None = None) -> str:
    """Wrap a paragraph with a hanging indent, and never inside a word, a path or an option."""
    wrapper = textwrap.TextWrapper(
        width, indent, f"{indent}  ", break_long_words=False, break_on_hyphens=False, max_lines=max_lines
    )
    return wrapper.fill(plain(text))


def verdict_table(
    claims: Sequence[ClaimReport], errors: Sequence[NoVerdict], remarks: Mapping[str, str], width: int
) -> str:
    """Give each claim's headline, and under it the evidence and the cause. `remarks` go by claim id."""
    rows = [
        (
            claim.id,
            headline(claim),
            [wrapped(text, width, INDENT, CAUSE_LINES) for text in _causes(claim, width)],
        )
        for claim in claims
    ]
    rows += [
        (error.id, error.word, [wrapped(gist(error.message), width, INDENT, ERROR_LINES)]) for error in errors
    ]
    column = max(len(one_line(claim_id)) for claim_id, _, _ in rows)
    lines = []
    for claim_id, verdict, causes in rows:
        lines += [f"{one_line(claim_id):<{column}}  {one_line(verdict)}", *causes]
        lines += [wrapped(remarks[claim_id], width, INDENT)] if remarks.get(claim_id) else []
    return "\n".join(lines)


def _causes(claim: ClaimReport, width: int) -> list[str]:
    verdict = claim.verdict
    inconclusive = verdict.verdict == Outcome.INCONCLUSIVE
    found = verdict.evidence if inconclusive and not verdict.parts else verdict.statement.removesuffix(".")
    if verdict.parts and verdict.verdict == Outcome.REPRODUCED:
        found = words.effect(verdict)
    said = {*(reason.check for reason in verdict.reasons), *(each for each in verdict.scope if each in found)}
    limits = [limit for limit in words.qualifiers(claim) if limit not in said]
    seeds = words.counted(len(claim.seeds), "seed")
    evidence = f"{claim.metric}, {seeds}: {found}" if words.was_run(claim) and found else ""

    failed = blocking(claim.checks, claim.waivers)
    named = {check.name for check in failed}
    seen = [f"[{check.name}] {check.value}." for check in failed]
    seen += [f"[{reason.check}] {reason.message}" for reason in verdict.reasons if reason.check not in named]
    with_fix = f"{seen[0]} {failed[0].fix}." if len(seen) == len(failed) == 1 else ""
    cause = with_fix if 0 < len(with_fix) <= width - len(INDENT) else " ".join(seen)
    unfinished = [
        f"[{rival.name}] {gist(rival.weakest.obstacle)}"
        for rival in verdict.rivals
        if rival.weakest.obstacle not in ("", SKIPPED)
    ]
    return list(filter(None, ["; ".join(filter(None, [evidence, *limits])), cause, *unfinished[:1]]))


def gist(message: str) -> str:
    """Return an error's message, with its traceback cut down to the last place."""
    kept = [line for line in message.splitlines() if not line.startswith((" ", "Traceback"))]
    places = [f"({Path(file).name}, line {line})" for file, line in _FRAME.findall(message)]
    return " ".join([*kept, *places[-1:]]) or message


def details(claim: ClaimReport, width: int = 100) -> str:
    """Give a claim's verdict with its evidence, and all that qualifies it."""
    paragraphs = [f"{claim.metric}: {claim.verdict.statement}"]
    paragraphs += [f"- {part.verdict}: {part.statement}" for part in claim.verdict.parts]
    paragraphs += [f"[{reason.check}] {reason.message}" for reason in claim.verdict.reasons]
    paragraphs += [
        f"Rival {rival.name}, {retest.change}: {words.retest_result(retest)}. {words.retest_evidence(retest)}"
        for rival in claim.verdict.rivals
        for retest in rival.retests
    ]
    paragraphs += filter(None, [claim.verdict.assumption])
    unseen: dict[str, list[str]] = {}
    for check in claim.checks:
        if check.passed is None:
            unseen.setdefault(check.value, []).append(check.name)
    paragraphs += [f"Not checked: {', '.join(names)}. {why}." for why, names in unseen.items()]
    paragraphs += [f"Waived {check}: {reason}" for check, reason in claim.waivers.items()]
    paragraphs += [f"Departure: {departure}" for departure in claim.departures]
    paragraphs += [f"Departure: {' '.join(claim.overrides)}"] if claim.overrides else []
    acted = [check.value for check in claim.checks if check.name == "mechanism-inactive" and check.passed]
    paragraphs += [*(f"{value}." for value in acted), *claim.notes]
    lines = [wrapped(text, width, indent="  ") for text in paragraphs]
    if by_seed := _seed_table(claim):
        lines.insert(1, textwrap.indent(by_seed, "    "))
    return plain("\n".join([f"{headline(claim)}: {' '.join(claim.title.split())}", *lines]))


def _seed_table(claim: ClaimReport) -> str:
    scored = {name: arm.scores for name, arm in claim.arms.items() if arm.scores}
    if not scored:
        return ""
    seeds = claim.seeds
    columns = [
        [*map(dict(zip(scores.seeds, scores.by_seed, strict=True)).get, seeds), scores.mean]
        for scores in scored.values()
    ]
    table = [["seed", *scored]]
    table += [
        [str(seed), *("-" if value is None else number(value) for value in row)]
        for seed, *row in zip([*seeds, "mean"], *columns, strict=True)
    ]
    # The longer of seeds and arms runs down the page, once it would not fit across.
    rows = table if len(seeds) > 12 else list(zip(*table, strict=True))
    return tabulate(rows, tablefmt="plain", stralign="right", disable_numparse=True)
