"""Source files: whose they are, where they lie and what they say. Nothing here imports them."""

import ast
import linecache
import sys
import sysconfig
from enum import Enum, auto
from functools import cache, cached_property, lru_cache
from importlib.util import find_spec
from pathlib import Path

from attrs import frozen

from claimsuite.cache.files import digest
from claimsuite.errors import DeclarationError


class Owner(Enum):
    CLAIMSUITE = auto()
    """This includes `graders`. Version numbers stand for this code."""
    ALGORITHMS = auto()
    LIBRARY = auto()
    USER = auto()


_OURS = {"claimsuite": Owner.CLAIMSUITE, "graders": Owner.CLAIMSUITE, "algorithms": Owner.ALGORITHMS}
# Libraries even when they are installed from a checkout.
_LIBRARIES = {"torch", "transformers", "peft", "vllm", "accelerate", "numpy", "trl", "ray"}
_STDLIB = Path(sysconfig.get_path("stdlib"))
_INERT = {"annotation", "returns", "type_comment", "type_ignores", "type_params", "kind", "ctx"}


@cache
def owner(module: str, file: str | None) -> Owner:
    package = module.partition(".")[0]
    if file is None or file.startswith("<"):
        built_in = package in sys.stdlib_module_names or package in _LIBRARIES or package in _OURS
        return Owner.LIBRARY if built_in and module != "__main__" else Owner.USER
    path = Path(file)
    if package in _OURS and path.is_relative_to(Path(__file__).parents[2] / package):
        return _OURS[package]
    library = is_installed(path) or (package in _LIBRARIES and package in path.parts)
    return Owner.LIBRARY if library else Owner.USER


def is_installed(path: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts) or path.is_relative_to(_STDLIB)


def canonical(node: object) -> object:
    """Return a syntax tree without positions, docstrings or annotations.

    Empty fields are left out, so that those which a later Python adds change nothing.
    """
    if isinstance(node, list):
        kept = (it for it in node if not (isinstance(it, ast.Expr) and isinstance(it.value, ast.Constant)))
        return list(map(canonical, kept))
    if isinstance(node, ast.Constant):
        return repr(node.value)
    if not isinstance(node, ast.AST):
        return node
    fields = ((name, canonical(value)) for name, value in ast.iter_fields(node) if name not in _INERT)
    return (type(node).__name__, [(name, value) for name, value in fields if value not in (None, [])])


@frozen(slots=False)
class SourceFile:
    module: str
    file: str
    text: str

    @cached_property
    def tree(self) -> ast.Module:
        return ast.parse(self.text, self.file)

    @cached_property
    def digest(self) -> str:
        return digest(canonical(self.tree))


_shared = lru_cache(maxsize=1024)(SourceFile)


def read(module: str, file: str, *, fresh: bool = True) -> SourceFile:
    """Read through linecache, which also holds notebook cells and the files that a job brought along."""
    if fresh:
        linecache.checkcache(file)
    return _shared(module, file, "".join(linecache.getlines(file)))


def locate(module: str) -> Path | None:
    """Find the file of a module, or the folder of a package."""
    package, *parts = module.split(".")
    try:
        spec = find_spec(package)
    except ValueError:  # a module made at run time
        return None
    if spec is None or not spec.submodule_search_locations:
        origin = getattr(spec, "origin", None) or ""
        return Path(origin) if origin.endswith(".py") and not parts else None
    paths = (Path(folder, *parts) for folder in spec.submodule_search_locations)
    return next((each for path in paths for each in (path, path.with_suffix(".py")) if each.exists()), None)


def of_module(module: str) -> SourceFile | None:
    path = locate(module)
    return read(module, str(path if path.suffix == ".py" else path / "__init__.py")) if path else None


def source_fingerprint(*packages_or_modules: str) -> str:
    """Hash their source, without comments, docstrings, annotations or layout."""
    digests = []
    for name in packages_or_modules:
        path = locate(name)
        if path is None:
            raise DeclarationError(f"Cannot fingerprint {name!r}: there is no Python source of that name.")
        for file in sorted(path.rglob("*.py")) if path.is_dir() else [path]:
            digests.append((name, file.relative_to(path).as_posix(), read(name, str(file)).digest))
    return digest(digests)
