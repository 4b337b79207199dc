"""Writes a file in one step."""

import uuid
from pathlib import Path


def write_whole(path: Path, text: str) -> None:
    """A reader finds the old file or the new, never a part."""
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
