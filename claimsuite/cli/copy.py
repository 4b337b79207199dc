"""`claimsuite copy`: put the catalogue in a user's project."""

import shlex
from argparse import Namespace
from pathlib import Path
from typing import Any

from claimsuite.claim.discovery import FOLDER, catalogue


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("copy", help=f"copy the catalogue to {FOLDER}/; no file is overwritten")
    parser.add_argument(
        "project", nargs="?", type=Path, default=Path(), metavar="PROJECT", help="by default, this folder"
    )
    parser.set_defaults(run=_run)


def _run(args: Namespace) -> int:
    source = catalogue()
    target = args.project if args.project.resolve().name == FOLDER else args.project / FOLDER
    files = [file for file in sorted(source.rglob("*")) if file.is_file() and "__pycache__" not in file.parts]
    copied = 0
    for file in files:
        copy, content = target / file.relative_to(source), file.read_bytes()
        copy.parent.mkdir(parents=True, exist_ok=True)
        try:
            with copy.open("xb") as stream:
                stream.write(content)
            copied += 1
        except FileExistsError:
            if not copy.is_file() or copy.read_bytes() != content:
                print(f"Kept your {copy}, which differs from the catalogue's.")
    print(f"Copied {copied} of {len(files)} files. Next: pytest {shlex.quote(str(target))} --claim-plan")
    return 0
