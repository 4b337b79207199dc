"""The saved state of a run that has not finished."""

import logging
import math
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from attrs import frozen

from claimsuite.cache.entry import DamagedError, check_files, delete, read_manifest, seal
from claimsuite.cache.files import drafted, explained, publish
from claimsuite.usercode import reads, recording

log = logging.getLogger(__name__)


@frozen
class CheckpointStore:
    """Numbered folders, of which the newest is kept. Use them inside `Cache.ensure`, which holds the lock."""

    folder: Path
    root: Path

    def save(self, write: Callable[[Path], None]) -> None:
        """Let `write` fill a new checkpoint. The one before stays until this one is on disk."""
        older = self._saved()
        number = int(older[0].name) + 1 if older else 1
        with explained(self.root), drafted(self.folder / "draft") as draft:
            write(draft)
            seal(draft, {"reads": recording.active.result() if recording.active else {}})
            publish(draft, self.folder / str(number))
        for folder in older:
            delete(folder)

    def latest(self) -> Path | None:
        """The newest checkpoint that is whole, and was made from inputs that have not changed since."""
        for folder in self._saved():
            try:
                check_files(folder, manifest := read_manifest(folder))
            except DamagedError as damage:
                log.warning("Ignoring the damaged checkpoint %s: %s.", folder, damage)
            else:
                if not any(reads.changed(manifest.get("reads", {}))):
                    return folder
        return None

    def resume(self) -> Path | None:
        """Give the latest checkpoint, and add what was read to make it to this run's record."""
        if (folder := self.latest()) and recording.active:
            recording.active.reads |= read_manifest(folder).get("reads", {})
        return folder

    def clear(self) -> None:
        for folder in self._saved():
            delete(folder)
        for folder in (self.folder / "draft", self.scratch):
            shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):
            self.folder.rmdir()

    @property
    def written(self) -> float:
        """The time of the last change. If a file vanishes meanwhile, the run is training now."""
        try:
            return max(path.lstat().st_mtime for path in (self.folder, *self.folder.rglob("*")))
        except FileNotFoundError:
            return math.inf

    @property
    def size(self) -> int:
        with suppress(FileNotFoundError):
            return sum(path.lstat().st_size for path in self.folder.rglob("*") if path.is_file())
        return 0

    @property
    def scratch(self) -> Path:
        """Where a script works, until its model is in the cache."""
        return self.folder / "script"

    def _saved(self) -> list[Path]:
        numbered = [folder for folder in self.folder.glob("*") if folder.name.isdecimal()]
        return sorted(numbered, key=lambda folder: -int(folder.name))
