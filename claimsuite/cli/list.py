"""`claimsuite list`: the claims of the catalogue, or of a folder, with the verdicts on record."""

import re
import sys
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from claimsuite.claim import discovery
from claimsuite.errors import DeclarationError
from claimsuite.results.record import FILE, Recorded, read_record
from claimsuite.text import plain
from claimsuite.verdicts.verdict import Outcome, amount, number

if TYPE_CHECKING:
    from claimsuite.claim.claim import Claim

NONE = "none"


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("list", help="list the catalogue's claims, or your own")
    parser.add_argument(
        "path", nargs="?", type=Path, metavar="PATH", help="a claim file or folder, in place of the catalogue"
    )
    parser.add_argument("--paper", metavar="TEXT", help="keep the claims whose source holds this text")
    parser.add_argument(
        "--method", metavar="NAME", help="keep those with an arm of this method, such as GRPO"
    )
    parser.add_argument(
        "--verdict",
        type=lambda text: text.lower().replace("-", " "),
        choices=[*map(str, Outcome), NONE],
        help="keep those with this verdict on record",
    )
    parser.add_argument("--scale", metavar="NAME", help="look only at the verdicts at this scale")
    parser.set_defaults(run=_run)


def _run(args: Namespace) -> int:
    from tabulate import tabulate

    path = (args.path or discovery.catalogue()).resolve()
    rows, count, broken = [], 0, False
    for file in _claim_files(path):
        try:
            claims = discovery.load_claims(file)
        except Exception as error:  # The user's own code; the other files are still listed.
            print(f"claimsuite: {plain(str(file))}: {discovery.mistake(error, file)}", file=sys.stderr)
            broken = True
            continue
        count += len(claims)
        record = read_record(discovery.home(file) / FILE)
        for name, claim in claims.items():
            claim_id = discovery.claim_id(file, name)
            verdicts = _one_for_each_scale(record.of(claim_id), args.scale)
            if _is_wanted(claim, [each["verdict"] for each in verdicts.values()] or [NONE], args):
                shown = "\n".join(described(*each) for each in verdicts.items())
                rows.append([plain(cell) for cell in (claim_id.removesuffix("::claim"), claim.title, shown)])
    if not count and not broken:
        raise DeclarationError(f"{path} holds no claims. `claimsuite new NAME` writes one.")
    if rows:
        print(tabulate(rows, ["Claim", "Title", "On record"], disable_numparse=True))
    elif count:
        print(f"No claim matches, of {count}.")
    if args.path is None:
        print("\n`claimsuite copy` puts these in ./claims, to run or to edit.")
    return 2 if broken else 0


def _claim_files(path: Path) -> list[Path]:
    """List the claim files that pytest would collect."""
    if not path.exists():
        raise DeclarationError(f"There is no file or folder {path}.")
    if path.is_file():
        return [path]
    visible = (
        file
        for file in sorted(path.rglob("*.py"))
        if not any(part.startswith(".") or part == "site-packages" for part in file.relative_to(path).parts)
    )
    return [file for file in visible if discovery.claims_root(file) and discovery.may_hold_claims(file)]


def _one_for_each_scale(recorded: Mapping[str, Recorded], only: str | None) -> dict[str, Recorded]:
    """Of a scale's verdicts, take that of the experiment as declared on the most seeds.

    A verdict with overrides is on record under its scale's name, followed by their flags.
    """

    def rank(setting: str) -> tuple[int, int]:
        return -len(re.findall(" --claim-(?!seeds)", setting)), len(recorded[setting].get("seeds", ()))

    kept = (setting for setting in recorded if only in (None, setting, setting.partition(" --")[0]))
    best = {setting.partition(" --")[0]: setting for setting in sorted(kept, key=rank)}
    return {best[scale]: recorded[best[scale]] for scale in sorted(best)}


def _is_wanted(claim: "Claim", verdicts: list[str], args: Namespace) -> bool:
    paper = claim.source.paper if claim.source else ""
    methods = {_key(type(arm.kind.method).__name__) for arm in claim.arms.values() if arm.kind.method}
    return (
        (args.paper or "").casefold() in paper.casefold()
        and (args.method is None or _key(args.method) in methods)
        and args.verdict in (None, *verdicts)
    )


def _key(method: str) -> str:
    """Let a method be named as papers write it: Dr. GRPO, KL-Cov or REINFORCE++."""
    return re.sub(r"\W|_", "", method.replace("+", "plus")).casefold()


def described(setting: str, entry: Recorded) -> str:
    figures, unit = [], entry.get("unit", "")
    if (effect := entry.get("effect")) is not None:
        ends = ", ".join(
            "unbounded" if end is None else number(end, unit) for end in entry.get("interval") or ()
        )
        figures.append(amount(effect, unit) + f" [{ends}]" * bool(ends))
    figures += [f"{len(entry['seeds'])} seeds"] if "seeds" in entry else []
    rivals = entry.get("rivals", {}) | ({"format": None} if "format_gain" in entry else {})
    doubts = ", ".join(
        f"{'open' if holds is None else 'fails'}: {name}" for name, holds in rivals.items() if not holds
    )
    verdict = f"{entry['verdict']} at {setting}" + f" ({doubts})" * bool(doubts)
    return f"{verdict}: {', '.join(figures)}" if figures else verdict
