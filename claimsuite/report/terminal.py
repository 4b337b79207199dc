"""Verdicts as text for a terminal."""

import re
import textwrap
from collections.abc import Sequence

from tabulate import tabulate

from claimsuite.report import words
from claimsuite.report.document import ClaimReport, NoVerdict
from claimsuite.verdicts.verdict import number

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
"""This also matches marks that reverse the direction of text, and halves of characters."""


def headline(claim: ClaimReport) -> str:
    return f"{claim.verdict.verdict.upper()} at {claim.scale} scale"


def plain(text: str) -> str:
    """A user's text with its control characters spelt out, so that it cannot drive the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def wrapped(text: str, width: int = 110, indent: str = "") -> str:
    """Wrap a paragraph with a hanging indent, and never inside a word, a path or an option."""
    wrapper = textwrap.TextWrapper(
        width, indent, f"{indent}  ", break_long_words=False, break_on_hyphens=False
    )
    return wrapper.fill(text)


def details(claim: ClaimReport, width: int = 100) -> str:
    """A claim's verdict with its evidence, and all that qualifies it."""
    paragraphs = [f"{claim.metric}: {claim.verdict.statement}"]
    paragraphs += [f"- {part.verdict}: {part.statement}" for part in claim.verdict.parts]
    paragraphs += [f"[{reason.check}] {reason.message}" for reason in claim.verdict.reasons]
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


def verdict_table(claims: Sequence[ClaimReport], errors: Sequence[NoVerdict]) -> str:
    rows = [[claim.id, headline(claim), *_estimate(claim), str(len(claim.seeds))] for claim in claims]
    rows += [[error.id, error.word, "", "", "", ""] for error in errors]
    headers = ["claim", "verdict", "effect", "interval", "claimed", "seeds"]
    return plain(tabulate(rows, headers, disable_numparse=True))


def _estimate(claim: ClaimReport) -> list[str]:
    verdict = claim.verdict
    if verdict.parts:
        return [words.effect(verdict), "", ""]
    signed = verdict.null == 0
    effect = "" if verdict.effect is None else words.effect(verdict)
    interval = ""
    if verdict.interval is not None:
        low, high = (number(end, verdict.unit, signed=signed) for end in verdict.interval)
        interval = f"[{low}, {high}]" + (f" at {100 * verdict.level:.3g}%" if verdict.level else "")
    return [effect, interval, "" if verdict.claimed is None else f"{verdict.claimed:.3g}"]
