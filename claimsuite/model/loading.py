"""Reading models from a folder or the hub, quietly and with errors that name the model."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from transformers.utils import logging

from claimsuite.errors import DataError


@contextmanager
def no_progress_bars() -> Iterator[None]:
    shown = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        if shown:
            logging.enable_progress_bar()


def pretrained(loader: Any, path: str | Path, what: str, **options: Any) -> Any:
    """`loader.from_pretrained(path)`, where `what` names the part being read."""
    try:
        with no_progress_bars():
            return loader.from_pretrained(str(path), **options)
    except (OSError, ValueError, SafetensorError) as error:
        raise DataError(f"Cannot read the {what} of the model {str(path)!r}: {error}") from error
