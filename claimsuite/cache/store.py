"""The cache folder. KIND/KEY/ holds an entry; names that start with a dot are the cache's own."""

import json
import logging
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from attrs import field, frozen
from filelock import FileLock, Timeout

from claimsuite.cache.checkpoints import CheckpointStore
from claimsuite.cache.entry import (
    MANIFEST,
    WEIGHTS,
    DamagedError,
    Entry,
    check_files,
    delete,
    move_in,
    move_out,
    own_files,
    provenance,
    read_manifest,
    seal,
)
from claimsuite.cache.files import drafted, explained
from claimsuite.errors import CacheError
from claimsuite.files import default_root
from claimsuite.usercode import reads
from claimsuite.usercode.digests import digest

log = logging.getLogger(__name__)

_NAME = re.compile(r"\w[\w.-]*")
_READS_HASH = 8
KINDS = ("run", "samples", "grades", "calls", "neighbours", "overlap")
_KEY = re.compile(r"(?:[0-9a-f]{8}-)?[0-9a-f]{32}")
_DAMAGED = re.compile(rf"(?:{'|'.join(KINDS)})-{_KEY.pattern}-[0-9a-f]{{8}}")


class Built(NamedTuple):
    info: dict[str, Any]
    reads: reads.Reads


def _root(root: str | Path | None) -> Path:
    return (default_root() if root is None else Path(root).expanduser()).absolute()


def _checked(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise CacheError(f"{name!r} is not a cache key or kind: use letters, digits, '_', '.' and '-'.")
    return name


@frozen
class Cache:
    """Entries that many processes, people and machines may read and build at once."""

    root: Path = field(default=None, converter=_root)

    def get(self, kind: str, key: str) -> Entry | None:
        """The entry, if it is there and whole. A damaged one is set aside."""
        with explained(self.root):
            try:
                entry = self._read(kind, key, self.root / ".digests")
            except DamagedError:
                # Whoever holds the lock is already replacing it.
                with suppress(Timeout), self.lock(kind, key, wait=False):
                    return self._read_or_set_aside(kind, key, self.root / ".digests")
                return None
        if entry is not None:
            with suppress(OSError):
                os.utime(entry.path)  # when it was last used, for pruning
        return entry

    def find(self, kind: str, key: str, is_current: Callable[[Entry], bool]) -> Entry | None:
        """Give the entry for this key that rests on no reads, or else one whose reads still hold."""
        if entry := self.get(kind, key):
            return entry
        matching = filter(is_current, self.variants(kind, key))
        return next(filter(None, (self.get(kind, entry.key) for entry in matching)), None)

    def variants(self, kind: str, key: str) -> Iterator[Entry]:
        """Give the entries that were made for this key from different reads. Their files are not checked."""
        return self._readable(
            sorted((self.root / _checked(kind)).glob(f"{'?' * _READS_HASH}-{_checked(key)}"))
        )

    def ensure(
        self,
        kind: str,
        key: str,
        build: Callable[[Path], dict[str, Any] | Built],
        *,
        label: str,
        inputs: dict[str, str],
        is_current: Callable[[Entry], bool] = lambda _: False,
    ) -> tuple[Entry, bool]:
        """The entry, and whether this call built it.

        `build` fills a folder and returns the entry's info, with any reads that it rests on.
        """
        if entry := self.find(kind, key, is_current):
            return entry, False
        memo = self.root / ".digests"
        with explained(self.root), self.lock(kind, key):
            if entry := self._read_or_set_aside(kind, key, memo) or self.find(kind, key, is_current):
                return entry, False
            with drafted(self.root / ".drafts" / kind / key) as draft:
                info, read = built if isinstance(built := build(draft), Built) else (built, {})
                path = self._path(
                    kind, f"{digest(sorted(read.items()))[:_READS_HASH]}-{key}" if read else key
                )
                fields = {"kind": kind, "key": path.name, "label": label, "inputs": inputs, "info": info}
                seal(draft, {**fields, "reads": read, "provenance": provenance()}, memo)
                self._remove(path)  # which is there only if its reads can never match
                move_in(draft, path)
            if kind == "run":
                self.checkpoints(key).clear()
            return Entry.of(path, read_manifest(path)), True

    def checkpoints(self, key: str) -> CheckpointStore:
        """Return the checkpoints of the run with this key. They are deleted when its entry is published."""
        return CheckpointStore(self.root / ".checkpoints" / _checked(key), self.root)

    def log_path(self, key: str) -> Path:
        return self.root / ".logs" / f"{_checked(key)}.log"

    def discard(self, kind: str, key: str) -> None:
        with explained(self.root), self.lock(kind, key):
            self._remove(self._path(kind, key))

    def _remove(self, path: Path) -> None:
        with suppress(FileNotFoundError):
            move_out(path, trash := self.root / ".trash" / uuid.uuid4().hex)
            shutil.rmtree(trash, ignore_errors=True)

    def drop_weights(self, entry: Entry) -> None:
        with explained(self.root):
            used = entry.path.stat()
            (entry.path / WEIGHTS).unlink(missing_ok=True)
            with suppress(OSError):
                os.utime(entry.path, ns=(used.st_atime_ns, used.st_mtime_ns))

    def stored(self, kind: str | None = None) -> list[tuple[str, str]]:
        """The kind and key of everything that lies where an entry would, whole or not."""
        return sorted(
            (each, path.name)
            for each in ([_checked(kind)] if kind else KINDS)
            for path in self._keyed(each)
            if self._is_ours(path)
        )

    def _keyed(self, folder: str) -> list[Path]:
        """The cache's folder may hold other things too. Ours are folders that are named by a key."""
        found = (path for path in (self.root / folder).glob("*") if _KEY.fullmatch(path.name))
        return [path for path in found if path.is_dir() and not path.is_symlink()]

    def _is_ours(self, path: Path) -> bool:
        """Say whether a folder has a manifest of ours, or lost the one that we wrote."""
        with suppress(OSError, ValueError, TypeError):
            if {"format", "checksum", "files"} <= set(json.loads((path / MANIFEST).read_bytes())):
                return True
        was_built_here = self._lock_path(path.parent.name, path.name[-32:]).exists()
        return was_built_here and ((path / MANIFEST).exists() or bool(own_files(path)))

    def entries(self, kind: str | None = None) -> Iterator[Entry]:
        """Every entry with a readable manifest. Their files are not checked."""
        return self._readable(self._path(*stored) for stored in self.stored(kind))

    def _readable(self, paths: Iterable[Path]) -> Iterator[Entry]:
        for path in paths:
            try:
                yield Entry.of(path, read_manifest(path))
            except (CacheError, PermissionError):
                continue

    def verify(self, kind: str, key: str) -> str | None:
        """Read every byte. If the entry is damaged, set it aside and say how."""
        with explained(self.root):
            try:
                self._read(kind, key, None)
            except DamagedError as damage:
                with self.lock(kind, key):
                    self._read_or_set_aside(kind, key, None)
                return str(damage)
        return None

    def leftovers(self, paused_before: float | None = None) -> list[Path]:
        """Give the damaged entries, the drafts, and the checkpoints of runs that ended or paused by then."""
        damaged = [path for path in (self.root / ".damaged").glob("*") if _DAMAGED.fullmatch(path.name)]
        finished = {key for _, key in self.stored("run")}
        saved = [
            path
            for path in self._keyed(".checkpoints")
            if path.name in finished
            or (paused_before and self.checkpoints(path.name).written <= paused_before)
        ]
        drafts = [path for kind in KINDS for path in self._keyed(f".drafts/{kind}")]
        return [*damaged, *self._keyed(".trash"), *drafts, *saved]

    def sweep(self, paused_before: float | None = None) -> None:
        """Delete the `leftovers`. Work in progress is left alone."""
        with explained(self.root):
            for path in self.leftovers(paused_before):
                if path.parent.name in (".damaged", ".trash"):
                    delete(path)
                    continue
                is_draft = path.parent.name in KINDS
                with (
                    suppress(Timeout),
                    self.lock(path.parent.name if is_draft else "run", path.name, wait=False),
                ):
                    if is_draft:
                        shutil.rmtree(path, ignore_errors=True)
                    else:
                        self.checkpoints(path.name).clear()

    @contextmanager
    def lock(self, kind: str, key: str, *, wait: bool = True) -> Iterator[None]:
        """The right to change an entry. The operating system releases it when its holder dies."""
        path = self._lock_path(kind, key)
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path, blocking=wait):
            yield

    def _lock_path(self, kind: str, key: str) -> Path:
        return self.root / ".locks" / _checked(kind) / _checked(key)

    def _path(self, kind: str, key: str) -> Path:
        return self.root / _checked(kind) / _checked(key)

    def _read(self, kind: str, key: str, memo: Path | None) -> Entry | None:
        path = self._path(kind, key)
        if not (path / MANIFEST).exists() and not own_files(path):
            return None
        manifest = read_manifest(path)
        if (manifest.get("kind"), manifest.get("key")) != (kind, key):
            raise DamagedError("it was stored under another key")
        check_files(path, manifest, memo)
        return Entry.of(path, manifest)

    def _read_or_set_aside(self, kind: str, key: str, memo: Path | None) -> Entry | None:
        """The caller holds the lock."""
        try:
            return self._read(kind, key, memo)
        except DamagedError as damage:
            aside = self.root / ".damaged" / f"{kind}-{key}-{uuid.uuid4().hex[:8]}"
            move_out(self._path(kind, key), aside)
            log.warning("The cached %s %s is damaged (%s). It was moved to %s.", kind, key, damage, aside)
            return None
