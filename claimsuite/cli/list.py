"""`claimsuite list`: the claims of the catalogue, or of a folder, with the verdicts on record."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from claimsuite.claim import discovery
from claimsuite.errors import DeclarationError
from claimsuite.records.verdicts import FILE, Record
from claimsuite.text import plain


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("list", help="list the catalogue's claims, or your own")
    parser.add_argument(
        "path", nargs="?", type=Path, metavar="PATH", help="a claim file or folder, in place of the catalogue"
    )
    parser.set_defaults(run=_run)


def _run(args: Namespace) -> int:
    from tabulate import tabulate

    path = (args.path or discovery.catalogue()).resolve()
    rows, broken = [], False
    for file in _claim_files(path):
        try:
            claims = discovery.load_claims(file)
        except Exception as error:  # The user's own code; the other files are still listed.
            print(f"claimsuite: {plain(str(file))}: {discovery.mistake(error, file)}", file=sys.stderr)
            broken = True
            continue
        for name, claim in claims.items():
            cells = [
                discovery.claim_id(file, name).removesuffix("::claim"),
                claim.title,
                _on_record(file, name),
            ]
            rows.append([plain(cell) for cell in cells])
    if not rows and not broken:
        raise DeclarationError(f"{path} holds no claims. `claimsuite new NAME` writes one.")
    print(tabulate(rows, ["Claim", "Title", "On record"], disable_numparse=True))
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


def _on_record(file: Path, name: str) -> str:
    record, claim_id = Record(discovery.home(file) / FILE), discovery.claim_id(file, name)
    rivals = record.rivals(claim_id)

    def doubts(scale: str) -> str:
        named = [
            f"{'open' if holds is None else 'fails'}: {rival}"
            for rival, holds in rivals[scale].items()
            if not holds
        ]
        return f" ({', '.join(named)})" if named else ""

    return "; ".join(
        f"{verdict} at {scale}{doubts(scale)}" for scale, verdict in record.by_scale(claim_id).items()
    )
