"""`claimsuite cache`: look into the cache, check it, thin it out, and take a model out of it."""

import json
import math
import re
import time
import uuid
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

from attrs import asdict
from tabulate import tabulate

from claimsuite.cache import Cache, Entry
from claimsuite.cache.entry import WEIGHTS
from claimsuite.cache.files import drafted, explained, publish
from claimsuite.cache.store import KINDS
from claimsuite.errors import CacheError, DataError, unknown
from claimsuite.text import one_line, plain
from claimsuite.usercode.reads import portable

_SHORT_KEY = 12
_MOST_DIFFERENCES = 4
_KEY_HELP = "an entry's key, or enough of its start to tell it apart"


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("cache", help="list, show, verify, prune or export cached entries")
    commands = parser.add_subparsers(dest="action", required=True)

    def command(name: str, run: Callable[[Cache, Namespace], int], summary: str) -> ArgumentParser:
        added: ArgumentParser = commands.add_parser(name, help=summary, description=summary)
        added.set_defaults(run=lambda args: run(Cache(), args))
        return added

    listing = command("list", _list, "list the entries")
    _add_filters(listing)
    listing.add_argument("--json", action="store_true", help="print JSON instead of a table")

    command("show", _show, "print all that is recorded of an entry").add_argument("key", help=_KEY_HELP)
    command("verify", _verify, "read every byte and set damaged entries aside; exit 1 if there were any")

    prune = command("prune", _prune, "delete damaged entries and leftovers, and the entries that are chosen")
    _add_filters(prune)
    prune.add_argument("--all", action="store_true", help="choose every entry")
    prune.add_argument("--weights", action="store_true", help="drop only the weights, and keep the scores")
    prune.add_argument(
        "--checkpoints", action="store_true", help="also delete what paused runs would resume from"
    )
    prune.add_argument("--dry-run", action="store_true", help="say what is chosen and delete nothing")

    export = command("export", _export, "write a run as a folder that transformers loads")
    export.add_argument("key", help=_KEY_HELP)
    export.add_argument("folder", type=Path, help="a new or empty folder")
    export.add_argument("--model", help="where the run's base model is now, if it has moved")


def _add_filters(parser: ArgumentParser) -> None:
    parser.add_argument("keys", nargs="*", metavar="KEY", help=_KEY_HELP)
    parser.add_argument("--kind", help="only entries of this kind: run, samples, grades...")
    parser.add_argument("--label", metavar="TEXT", help="only entries whose label contains this, in any case")
    parser.add_argument("--older-than", type=_days, metavar="DAYS", help="only entries unused for this long")


def _days(text: str) -> float:
    try:
        days = float(text)
    except ValueError:
        days = math.nan
    if not 0 <= days < math.inf:
        raise ArgumentTypeError(f"{text!r} is not a number of days, such as 30")
    return days


def _find(cache: Cache, start: str, kind: str | None = None) -> tuple[str, str]:
    found = [stored for stored in cache.stored(kind) if start and stored[1].startswith(start)]
    if not found:
        raise CacheError(
            f"No {kind or 'entry'} in {cache.root} has the key {start!r}. See `claimsuite cache list`."
        )
    if len(found) > 1:
        raise CacheError(f"{len(found)} keys start with {start!r}. Give more of it.")
    return found[0]


def _whole(cache: Cache, start: str, kind: str | None = None) -> Entry:
    entry = cache.get(*_find(cache, start, kind))
    if entry is None:
        raise CacheError(f"The entry {start} was damaged. It will be rebuilt when a claim next needs it.")
    return entry


def _chosen(cache: Cache, args: Namespace) -> list[Entry]:
    kinds = KINDS
    if args.kind is not None and args.kind not in kinds:
        raise CacheError(unknown("kind", args.kind, kinds))
    named = {_find(cache, start, args.kind) for start in args.keys}
    return [
        entry
        for entry in cache.entries(args.kind)
        if not named or (entry.kind, entry.key) in named
        if (args.label or "").casefold() in entry.label.casefold()
        if args.older_than is None or time.time() - entry.last_used >= args.older_than * 86_400
    ]


def _size(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"


def _differences(entries: list[Entry]) -> dict[Path, str]:
    """Say what tells each entry from the others with its label."""
    alike: dict[tuple[str, str], dict[Path, dict[str, str]]] = {}
    for entry in entries:
        described = {name: entry.info[name] for name in ("method", "reward", "script") if name in entry.info}
        facts = {name: _short(value) for name, value in (entry.inputs | portable(entry.reads)).items()}
        facts |= {
            name: f"{text} #{facts.get(name, '')}".removesuffix(" #") for name, text in described.items()
        }
        alike.setdefault((entry.kind, entry.label), {})[entry.path] = facts
    apart = {}
    for group in alike.values():
        every = dict.fromkeys(name for facts in group.values() for name in facts)
        names = [name for name in every if len({facts.get(name) for facts in group.values()}) > 1]
        for path, facts in group.items():
            shown = [f"{name}={facts[name]}" for name in names if facts.get(name)]
            apart[path] = ", ".join(shown[:_MOST_DIFFERENCES]) + (
                ", ..." if shown[_MOST_DIFFERENCES:] else ""
            )
    return apart


def _short(value: str) -> str:
    return re.sub(r"\b([0-9a-f]{6})[0-9a-f]{6,}\b", r"\1", value)


def _table(entries: list[Entry]) -> str:
    apart = _differences(entries)
    rows = [
        (
            entry.key[:_SHORT_KEY],
            entry.kind,
            "".join(c if c.isprintable() else " " for c in entry.label),
            one_line(apart.get(entry.path, "")),
            _size(entry.size),
            f"{datetime.fromtimestamp(entry.last_used):%Y-%m-%d %H:%M}",
            ("kept" if entry.has_weights else "none") if entry.kind == "run" else "",
        )
        for entry in sorted(entries, key=lambda entry: (entry.kind, entry.label))
    ]
    return tabulate(
        rows, ("key", "kind", "label", "differs in", "size", "last used", "weights"), disable_numparse=True
    )


def _record(entry: Entry) -> dict[str, Any]:
    return {**asdict(entry), "path": str(entry.path), "bytes": entry.size, "has_weights": entry.has_weights}


def _list(cache: Cache, args: Namespace) -> int:
    entries = _chosen(cache, args)
    if args.json:
        print(json.dumps([_record(entry) for entry in entries], indent=2))
        return 0
    if entries:
        print(_table(entries), end="\n\n")
    print(f"Entries in {cache.root}: {len(entries)} ({_size(sum(entry.size for entry in entries))}).")
    if unreadable := len(cache.stored()) - len(list(cache.entries())):
        print(f"Entries that cannot be read: {unreadable}. `claimsuite cache verify` says why.")
    return 0


def _show(cache: Cache, args: Namespace) -> int:
    entry = _whole(cache, args.key)
    log = cache.log_path(entry.spec_key)
    print(json.dumps({**_record(entry), "log": str(log) if log.exists() else None}, indent=2))
    return 0


def _verify(cache: Cache, args: Namespace) -> int:
    stored, faults = cache.stored(), 0
    for kind, key in stored:
        try:
            damage = cache.verify(kind, key)
            fault = damage and f"{damage}; set aside"
        except CacheError as refusal:
            fault = str(refusal)
        if fault:
            faults += 1
            print(f"{kind} {key}: {fault}")
    print(f"Whole entries in {cache.root}: {len(stored) - faults} of {len(stored)}.")
    return int(faults > 0)


def _prune(cache: Cache, args: Namespace) -> int:
    filtered = bool(args.keys or args.kind or args.label) or args.older_than is not None
    if args.all and filtered:
        raise CacheError(
            "--all chooses every entry, so it cannot go with keys, --kind, --label or --older-than."
        )
    if args.checkpoints and (args.keys or args.kind or args.label):
        raise CacheError(
            "Keys, --kind and --label cannot choose a paused run, so give --checkpoints without them."
        )
    paused_before = time.time() - (args.older_than or 0) * 86_400 if args.checkpoints else None
    entries = _chosen(cache, args) if filtered or args.all or args.weights else []
    if args.weights:
        entries = [entry for entry in entries if entry.has_weights]
    size = sum((entry.path / WEIGHTS).stat().st_size if args.weights else entry.size for entry in entries)
    summary = f"{'the weights of ' if args.weights else ''}{len(entries)} entries ({_size(size)})"
    if args.dry_run:
        leftovers = [plain(str(path)) for path in cache.leftovers(paused_before)]
        print(f"{_table(entries)}\n\nWould delete {summary}.")
        if leftovers:
            print(
                "Would also delete these damaged entries and leftovers, unless in use:",
                *leftovers,
                sep="\n  ",
            )
        return 0
    for entry in entries:
        if args.weights:
            cache.drop_weights(entry)
        else:
            cache.discard(entry.kind, entry.key)
    cache.sweep(paused_before)
    print(f"Deleted {summary}, and any damaged entries and leftovers.")
    return 0


def _export(cache: Cache, args: Namespace) -> int:
    entry, folder = _whole(cache, args.key, "run"), args.folder.expanduser().resolve()
    if not entry.has_weights:
        raise CacheError(
            f"{entry.label} has no weights: they were dropped, or it diverged. To train it again, run "
            f"`claimsuite cache prune {entry.key}` and then a claim that needs its weights."
        )
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise DataError(f"{folder} exists and is not an empty folder.")
    base = entry.path if "script" in entry.info else _base_model(entry, args.model)
    try:
        with explained(cache.root), drafted(folder.with_name(f".{uuid.uuid4().hex}")) as draft:
            _write_model(entry, base, draft)
            publish(draft, folder)
    except OSError as error:
        raise DataError(f"Cannot write {folder}: {error.__cause__ or error}") from error
    print(f"Wrote {entry.label} to {folder}.")
    return 0


def _base_model(entry: Entry, moved_to: str | None) -> Path:
    from claimsuite.model.files import locate

    name = moved_to or entry.info["model"]
    # `tiny` was once shipped too, and must not be looked for on the hub.
    base = None if name == "tiny" else locate(name, None if moved_to else entry.info.get("revision"))
    if base is None or base.folder is None or base.fingerprint != entry.inputs["model"]:
        kept = " The weights of earlier releases are in claimsuite's repository, under tests/stored."
        raise DataError(
            f"{name} is not the model that this run started from. Give that one with --model."
            + kept * (name in ("toy", "tiny"))
        )
    return base.folder


def _write_model(entry: Entry, base: Path, folder: Path) -> None:
    from safetensors.torch import load_file

    from claimsuite.model.chat import Chat
    from claimsuite.model.policy import Policy

    policy = Policy(base, lora_rank=entry.info.get("lora_rank"), trained=entry.info.get("trained"))
    if base != entry.path:  # A script's entry is a whole model.
        policy.load_trainable(load_file(entry.path / WEIGHTS))
    policy.export(folder)
    Chat(base, thinking=None).save(folder)
