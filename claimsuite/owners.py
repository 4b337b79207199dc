"""Whose code a file holds. Users' child processes import this too, so it imports little."""

from __future__ import annotations

import os
import sys
from enum import Enum, auto
from functools import cache


class Owner(Enum):
    CLAIMSUITE = auto()
    """This includes `graders`. Version numbers stand for this code."""
    ALGORITHMS = auto()
    LIBRARY = auto()
    USER = auto()


_OURS = {"claimsuite": Owner.CLAIMSUITE, "graders": Owner.CLAIMSUITE, "algorithms": Owner.ALGORITHMS}
_BESIDE = os.path.dirname(os.path.dirname(__file__))
# Libraries even when they are installed from a checkout, or with `pip install --target`.
_LIBRARIES = {"torch", "transformers", "peft", "vllm", "accelerate", "numpy", "trl", "ray", "attr"}
_STDLIB = os.path.join(os.path.dirname(os.__file__), "")
STDLIB_MODULES = getattr(sys, "stdlib_module_names", sys.builtin_module_names)  # A child may run Python 3.9.


@cache
def owner(module: str, file: str | None) -> Owner:
    package = module.partition(".")[0]
    if file is None or file.startswith("<"):
        built_in = package in STDLIB_MODULES or package in _LIBRARIES or package in _OURS
        return Owner.LIBRARY if built_in and module != "__main__" else Owner.USER
    return Owner.LIBRARY if package in _LIBRARIES and package in file.split(os.sep) else owner_of_file(file)


def owner_of_file(file: str) -> Owner:
    for package, whose in _OURS.items():
        if os.path.join(file, "").startswith(os.path.join(_BESIDE, package, "")):
            return whose
    return Owner.LIBRARY if is_installed(file) else Owner.USER


def is_installed(path: str) -> bool:
    return os.path.join(path, "").startswith(_STDLIB) or site_of(path) is not None


def site_of(path: str) -> str | None:
    """Give the folder of installed packages that a path lies in, if it does."""
    parts = path.split(os.sep)
    places = [place for place, part in enumerate(parts) if part in ("site-packages", "dist-packages")]
    return os.sep.join(parts[: places[0] + 1]) if places else None
