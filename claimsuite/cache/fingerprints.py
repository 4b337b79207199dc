"""One hash for any setting, with the code and the data files that it reaches."""

import hashlib
import io
import logging
import os
import sys
import threading
from collections import deque
from collections.abc import Mapping
from enum import Enum
from functools import partial
from pathlib import Path, PurePath
from types import BuiltinFunctionType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

from claimsuite.cache import members, sources, syntax
from claimsuite.cache.code import code_of
from claimsuite.cache.files import digest, files_fingerprint
from claimsuite.cache.sources import Definitions, Owner, Source
from claimsuite.errors import DeclarationError

_ATOMS = (type(None), type(...), bool, int, float, complex, bytes)
_PLUMBING = (
    logging.Logger,
    type(threading.Lock()),
    type(threading.RLock()),
    threading.local,
    type(os.environ),
)


def fingerprint(value: object, aliases: Mapping[str, str] = MappingProxyType({})) -> str:
    """A hash that changes when the value, or code or data behind it, does.

    Comments, docstrings, annotations, layout and the place of a file do not count. Installed libraries count
    by name alone. A function whose code's digest is in `aliases` counts as the code that it is mapped to.
    """
    walk = _Walk(None, aliases)
    result = walk.run(value)
    # Whether a path is an input or an output is known only once all the code has been seen.
    return _Walk(walk, aliases).run(value) if walk.met_path else result


class _Walk:
    """Values are hashed as a tree. Globals, which functions share in cycles, go into a set beside it.

    `via` is the name by which a user's code knows the value in hand, and None outside their code.
    """

    def __init__(self, survey: "_Walk | None", aliases: Mapping[str, str]) -> None:
        self.survey, self.aliases = survey, aliases
        self.met_path = False
        self.outputs: set[str] = set()
        self.folders: set[Path] = set()
        self.bases: set[Path] = set()
        self.written: set[tuple[str, str]] = set()
        self.definitions = Definitions()
        self.facts: set[str] = set()
        self.globals: deque[tuple[str, str, dict[str, Any], Source | None]] = deque()
        self.followed: set[FunctionType | ModuleType] = set()
        self.classes: dict[type, str] = {}
        self.open: dict[int, str | None] = {}

    def run(self, value: object) -> str:
        root = self.visit(value, None)
        while self.globals:
            self.visit_global(*self.globals.popleft())
        for statement, source in self.definitions.statements.items():
            if sources.owner(source.module, source.file) is Owner.USER:
                self.outputs |= syntax.outputs(statement)
                self.facts.add(digest(self.data_files(syntax.path_literals(statement), source.file)))
        return digest(root, sorted(self.facts), sorted(self.definitions.digests))

    def visit(self, value: Any, via: str | None) -> str:
        if type(value) in _ATOMS:
            return hex(value) if type(value) is int else repr(value)
        if type(value) is str:
            return self.path(value, via) if via and _looks_like_path(value) else repr(value)
        if id(value) in self.open:
            return f"cycle {len(self.open) - list(self.open).index(id(value))}"
        self.open[id(value)] = via
        try:
            return digest(self.parts(value, via))
        finally:
            del self.open[id(value)]

    def parts(self, value: Any, via: str | None) -> object:
        kind = type(value)
        if kind in (tuple, list):
            return kind.__name__, [self.visit(item, via) for item in value]
        if isinstance(value, set | frozenset):
            return "set", sorted(self.visit(item, via) for item in value)
        if kind in (dict, MappingProxyType):
            items = [(self.visit(key, None), self.visit(item, via)) for key, item in value.items()]
            return "dict", items if via else sorted(items)  # a user's code may depend on the order
        if isinstance(value, PurePath):
            return self.path(value, via)
        if isinstance(value, type):
            return self.cls(value)
        if isinstance(value, FunctionType):
            return self.function(value)
        if isinstance(value, ModuleType):
            return self.module(value)
        if isinstance(value, MethodType):
            return "method", self.visit(value.__func__, via), self.visit(value.__self__, via)
        if isinstance(value, BuiltinFunctionType) and isinstance(value.__self__, ModuleType | None):
            return value.__module__, value.__qualname__
        if isinstance(value, partial):
            return self.visit(value.func, via), self.visit(value.args, "args"), self.named(value.keywords)
        if hasattr(kind, "cache_info"):  # functools.cache
            return self.visit(value.__wrapped__, via)
        return self.instance(value, via)

    def named(self, values: dict[str, Any], *, users: bool = True, via: str | None = None) -> object:
        return [(name, self.visit(values[name], name if users else via)) for name in sorted(values)]

    def instance(self, value: Any, via: str | None) -> object:
        kind = type(value)
        if isinstance(value, _PLUMBING) or value is sys.stdout or value is sys.stderr:
            return "plumbing"
        if isinstance(value, Enum):
            return self.cls(kind), value.name, self.visit(value.value, None)
        if array := _array(value):
            return array
        if (fields := members.fields_of(value)) is not None:
            return self.cls(kind), self.named(fields, users=members.owner_of(kind) is Owner.USER, via=via)
        try:
            parts = members.reduced(value)
        except Exception as error:
            trail = " -> ".join(dict.fromkeys(name for name in self.open.values() if name))
            where = f" in `{trail}`" if trail else ""
            fix = "Keep its path, and open it" if isinstance(value, io.IOBase) else "Make it"
            raise DeclarationError(
                f"Cannot fingerprint the {kind.__name__}{where} ({error}), so the "
                f"cache could not tell when it changes. {fix} inside the function that uses it."
            ) from error
        return self.visit(parts, via)

    def cls(self, cls: type) -> str:
        if cls not in self.classes:
            whose = members.owner_of(cls)
            self.classes[cls] = _name(cls, whose)
            if whose in (Owner.USER, Owner.ALGORITHMS):
                body = self.named(members.class_members(cls), users=whose is Owner.USER)
                self.classes[cls] = digest(cls.__name__, [self.cls(base) for base in cls.__bases__], body)
            elif whose is Owner.LIBRARY and Owner.ALGORITHMS in map(members.owner_of, cls.__mro__):
                # A method from an installed package is not a mere library.
                package = sources.source_fingerprint(cls.__module__.partition(".")[0])
                self.classes[cls] = digest(cls.__name__, [self.cls(base) for base in cls.__bases__], package)
        return self.classes[cls]

    def function(self, function: FunctionType) -> object:
        whose = members.owner_of(function)
        cells = _closure(function)
        if whose in (Owner.LIBRARY, Owner.GRADERS):
            if hasattr(function, "registry") and hasattr(function, "dispatch"):  # functools.singledispatch
                return self.visit(function.registry, None)
            # A wrapper's closure holds the user's function and the decorator's arguments.
            return _name(function, whose), function.__code__.co_qualname, self.named(cells, users=False)
        code, users = code_of(function), whose is Owner.USER
        if function not in self.followed:
            self.followed.add(function)
            self.follow(function)
        return (
            self.aliases.get(code.digest, code.digest),
            self.named(cells, users=users),
            self.named({"defaults": function.__defaults__, **(function.__kwdefaults__ or {})}, users=users),
            self.named({k: v for k, v in vars(function).items() if not k.startswith("__")}, users=users),
            self.data_files(code.literals, function.__code__.co_filename) if users else None,
        )

    def follow(self, function: FunctionType) -> None:
        code = code_of(function)
        self.outputs |= code.outputs
        self.definitions.add_imports(code.imports)
        for chain in code.writes:
            name, _, source = _resolve(chain, function.__globals__, code.source)
            if source is not None:
                self.written.add((source.file, name))
        for chain in sorted(code.reads):
            name, namespace, source = _resolve(chain, function.__globals__, code.source)
            self.enqueue(self.aliases.get(code.digest, code.digest), name, namespace, source)

    def enqueue(self, reader: str, name: str, namespace: dict[str, Any], source: Source | None) -> None:
        if name in namespace and not (name.startswith("__") and name.endswith("__")):
            # Code comes first, because it tells which of the other globals are state.
            add = self.globals.appendleft if _is_code(namespace[name]) else self.globals.append
            add((reader, name, namespace, source))

    def visit_global(self, reader: str, name: str, namespace: dict[str, Any], source: Source | None) -> None:
        value = namespace[name]
        if source and not isinstance(value, ModuleType):
            ours = sources.owner(source.module, source.file) is not Owner.USER
            if (source.file, name) in self.written or (ours and not _is_code(value)):
                # A memo or a counter stands for how it starts, whatever it holds by now.
                self.definitions.add(source, name)
                return
        self.facts.add(digest(reader, name, self.visit(value, name)))

    def module(self, module: ModuleType) -> object:
        whose = _owner(module)
        if whose in (Owner.LIBRARY, Owner.GRADERS):
            return module.__name__, whose is Owner.GRADERS and sources.source_fingerprint("graders")
        if module not in self.followed:
            self.followed.add(module)
            for name in sorted(vars(module)):
                if name.isidentifier():
                    self.enqueue("module", name, vars(module), _source(module))
        return "module"

    def data_files(self, literals: frozenset[str] | set[str], file: str) -> object:
        """The content of the files that string literals name, near the code or in a folder that it holds."""
        self.folders.add(Path(file).absolute().parent)
        self.met_path |= bool(literals)
        if self.survey is None:
            return None
        bases = [*Path(file).absolute().parents[:3], Path.cwd(), *self.survey.bases]
        found = []
        for literal in sorted(literals - self.survey.outputs):
            paths = [base / literal for base in bases if self.is_input(base / literal)]
            found += [(literal, sorted({files_fingerprint([path]) for path in paths}))] if paths else []
        return found

    def path(self, value: str | PurePath, via: str | None) -> str:
        path = Path(value)
        if via is None:
            return files_fingerprint([path]) if os.path.exists(path) else f"missing {path.name}"
        self.met_path = True
        if self.survey is None:
            if os.path.isdir(path):
                self.bases.add(path.absolute())
            return ""
        if via not in self.survey.outputs:
            for base in [Path.cwd(), *sorted(self.survey.folders)]:
                if self.is_input(base / path):
                    return digest(path.name, files_fingerprint([base / path]))
        if not path.is_absolute():
            return repr(str(value))
        if self.holds_code(path):
            return "the code's folder"
        beside_code = any(path.is_relative_to(folder) for folder in self.survey.folders)
        return f"path {path.name if beside_code else path}"

    def is_input(self, path: Path) -> bool:
        return os.path.isfile(path) or (os.path.isdir(path) and not self.holds_code(path))

    def holds_code(self, folder: Path) -> bool:
        """`Path(__file__).parent` is where paths start from, not data."""
        assert self.survey is not None
        return any(code.resolve().is_relative_to(folder.resolve()) for code in self.survey.folders)


def _looks_like_path(text: str) -> bool:
    absolute = text.startswith("/") and text.count("/") > 1 and text.isprintable() and os.path.exists(text)
    return absolute or syntax.FILE_NAME.fullmatch(text) is not None


def _is_code(value: object) -> bool:
    return isinstance(value, FunctionType | type | ModuleType) or hasattr(type(value), "cache_info")


def _name(code: FunctionType | type, whose: Owner) -> str:
    # Graders run their comparisons in child processes, where no reference leads: the whole package counts.
    package = sources.source_fingerprint("graders") if whose is Owner.GRADERS else None
    wraps = hasattr(code, "__wrapped__") or whose is Owner.USER
    return digest(None if wraps else code.__module__, code.__qualname__, package)


def _closure(function: FunctionType) -> dict[str, Any]:
    cells = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            cells[name] = cell.cell_contents
        except ValueError:  # not bound yet
            continue
    cells.pop("__class__", None)
    return cells


def _owner(module: ModuleType) -> Owner:
    folder = next(iter(vars(module).get("__path__", ())), None)
    return sources.owner(module.__name__, vars(module).get("__file__") or folder)


def _source(module: ModuleType) -> Source | None:
    file = vars(module).get("__file__")
    return sources.read(module.__name__, file) if file and file.endswith(".py") else None


def _resolve(
    chain: syntax.Chain, namespace: dict[str, Any], source: Source | None
) -> tuple[str, dict[str, Any], Source | None]:
    """Follow `helper.score` into the module `helper`, so that the rest of that module does not count."""
    name, *rest = chain
    module = namespace.get(name)
    followed = isinstance(module, ModuleType) and _owner(module) in (Owner.USER, Owner.ALGORITHMS)
    if isinstance(module, ModuleType) and followed and rest and rest[0] in vars(module):
        return _resolve(tuple(rest), vars(module), _source(module))
    return name, namespace, source


def _array(value: Any) -> object:
    numpy, torch = sys.modules.get("numpy"), sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        data = value.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy().tobytes()
    elif numpy and isinstance(value, numpy.ndarray | numpy.generic) and not value.dtype.hasobject:
        data = value.tobytes()
    else:
        return None
    return str(value.dtype), tuple(value.shape), hashlib.sha256(data).hexdigest()
