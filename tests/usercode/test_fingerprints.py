import importlib
import itertools
import re
import shutil
import subprocess
import sys
from fractions import Fraction
from pathlib import Path
from typing import Literal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import algorithms
from claimsuite.errors import DataError, DeclarationError
from claimsuite.owners import Owner, owner
from claimsuite.usercode.digests import files_fingerprint
from claimsuite.usercode.fingerprints import fingerprint
from claimsuite.usercode.sources import source_fingerprint
from claimsuite.workers import Job, Pool

PROJECT = {
    "claim.py": '''
import dataclasses, enum, functools, json, logging, os, re, threading
from pathlib import Path
from typing import NamedTuple

import attrs

import helper
from algorithms import GRPO
from helper import bonus

HERE = Path(__file__).parent
TABLE = HERE / "table.json"
WORDS = os.path.join(os.path.dirname(__file__), "words.txt")
CALLS = HERE / "calls.log"
PATTERN = re.compile("pattern-1")
START = 41
WEIGHTS = {"right": 42}
_MEMO = {"start": START}
_LOADED = None
_LOCK = threading.Lock()
log = logging.getLogger(__name__)
REGISTRY = {}

def register(function):
    REGISTRY[function.__name__] = function
    return function

@register
def registered():
    return "registered-1"

def from_registry():
    return REGISTRY["registered"]()

class Base(GRPO):
    def together_with(self):
        return "base-1"

class Undecorated(Base):
    """A docstring."""
    LIMIT = 43

    def targets(self, groups, trainer):  # a comment
        return super().targets(groups, trainer)[: bonus()]

    @property
    def offline(self):
        return "property-1" == ""

@attrs.frozen(kw_only=True)
class Slotted(GRPO):
    width: int = 44

    @functools.cached_property
    def lazy(self):
        return "lazy-1"

@dataclasses.dataclass
class Data:
    size: int = 45

class Plain:
    def __init__(self, path):
        self.path = path

    @functools.cached_property
    def lazy(self):
        return 1

    def __call__(self):
        return self.lazy

class Colour(enum.Enum):
    RED = 46

class Pair(NamedTuple):
    left: int = 47

def builds():
    return Data(), Colour.RED, Pair()

def make(weight):
    return lambda: weight * WEIGHTS["right"]

def scaled(by, offset=48):
    assert by
    return PATTERN, by + offset

def remembers(text="a"):
    global _LOADED
    with _LOCK:
        _LOADED = object()
        log.debug("called")
        if text not in _MEMO:
            _MEMO[text] = len(text)
    with open(CALLS, "a") as calls:
        calls.write(text)
    return _MEMO[text], _LOADED is None

@functools.lru_cache(maxsize=8)
def memoised(n=3):
    return "memoised-1" if n == 0 else memoised(n - 1)

def imports_late():
    import late
    return late.value()

def reads_literal():
    return (HERE / "data" / "notes.txt").read_text()

first, second = (lambda: "first-1"), (lambda: "second-1")
VALUES = {
    "undecorated": Undecorated(), "slotted": Slotted(), "builds": builds, "closure": make(49),
    "partial": functools.partial(scaled, by=50), "remembers": remembers, "memoised": memoised,
    "late": imports_late, "literal": reads_literal, "first": first, "second": second,
    "registry": from_registry,
    "attribute": lambda: helper.penalty(), "table": lambda: json.loads(TABLE.read_text()),
    "words": lambda: open(WORDS).read(), "plain": Plain(str(HERE / "own.csv")),
}
''',
    "helper.py": """
def bonus():
    return deeper()

def deeper():
    return 51

def penalty():
    return 52

def unused():
    return 53
""",
    "late.py": "from later import VALUE\n\ndef value():\n    return VALUE\n",
    "later.py": "VALUE = 54\n",
    "table.json": "[55]",
    "words.txt": "words-1",
    "own.csv": "own-1",
    "data/notes.txt": "notes-1",
}


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Write the project to a new folder, after an edit, and import its claim file under a new name."""
    numbers = itertools.count()

    def forget():
        for name in ("helper", "late", "later"):
            sys.modules.pop(name, None)

    def load(edit=lambda text: text):
        name = f"claim_{next(numbers)}"
        for file, text in PROJECT.items():
            path = tmp_path / name / file.replace("claim", name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(edit(text))
        forget()
        monkeypatch.syspath_prepend(tmp_path / name)
        monkeypatch.chdir(tmp_path / name)
        return importlib.import_module(name).VALUES

    yield load
    forget()
    for number in range(next(numbers)):
        sys.modules.pop(f"claim_{number}", None)


def fingerprints(values):
    return {name: fingerprint(value) for name, value in values.items()}


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("base-1", "base-2", {"undecorated"}),
        ("property-1", "property-2", {"undecorated"}),
        ("43", "0", {"undecorated"}),
        ("51", "0", {"undecorated"}),
        ("44", "0", {"slotted"}),
        ("lazy-1", "lazy-2", {"slotted"}),
        ("45", "0", {"builds"}),
        ("46", "0", {"builds"}),
        ("47", "0", {"builds"}),
        ("42", "0", {"closure"}),
        ("49", "0", {"closure"}),
        ("48", "0", {"partial"}),
        ("50", "1", {"partial"}),
        ("pattern-1", "pattern-2", {"partial"}),
        ("41", "0", {"remembers"}),
        ("memoised-1", "memoised-2", {"memoised"}),
        ("54", "0", set()),  # Files and late imports are recorded when they are read.
        ("55", "0", set()),
        ("first-1", "first-2", {"first"}),
        ("second-1", "second-2", {"second"}),
        ("registered-1", "registered-2", {"registry"}),
        ("52", "0", {"attribute"}),
        ("53", "0", set()),
        ("a comment", "another", set()),
        ("A docstring.", "Another,\n\n    on three lines.", set()),
        ("def deeper():", "# A note.\n\n\ndef deeper() -> int:\n    'Now documented.'", set()),
        ("def value():", "def value():  # a note", set()),
        ("by + offset", "(\n        by\n        + offset\n    )", set()),
    ],
)
def test_an_edit_changes_just_the_fingerprints_that_reach_it(load, old, new, changed):
    assert any(old in text for text in PROJECT.values())
    before = fingerprints(load())
    after = fingerprints(load(lambda text: text.replace(old, new)))
    assert {name for name in before if before[name] != after[name]} == changed


def use(values):
    return {
        name: repr(value() if callable(value) else getattr(value, "lazy", None))
        for name, value in values.items()
    }


def test_a_worker_finds_the_same_fingerprints_and_results_without_the_python_files(load, tmp_path):
    values = load()
    expected = fingerprints(values)

    def job(values):
        for file in tmp_path.rglob("*.py"):
            file.unlink()
        return fingerprints(values), use(values)

    with Pool("cpu") as pool:
        found, results = pool.run([Job("job", "job", job, (values,), tmp_path / "log")])["job"]
    assert found == expected
    assert results == use(load())


def test_a_file_edited_after_its_import_counts_as_the_code_that_will_run(load, tmp_path):
    values = load(lambda text: text.replace("first-1", "first-3"))
    file = tmp_path / "claim_0" / "claim_0.py"
    file.write_text(file.read_text().replace("first-3", "first-44"))
    assert fingerprint(values["first"]) != fingerprint(
        load(lambda t: t.replace("first-1", "first-44"))["first"]
    )


def test_the_rewriting_of_asserts_by_pytest_does_not_count(load):
    def scaled(by, offset=48):
        assert by
        return by + offset

    plain = load(lambda text: text.replace("PATTERN, by", "by"))["partial"].func
    assert "@pytest_ar" in scaled.__code__.co_names
    assert fingerprint(scaled) == fingerprint(plain)


def test_code_without_a_file_is_told_apart_by_its_bytecode():
    def typed(source):
        namespace = {}
        exec(source, namespace)
        return fingerprint(namespace["f"])

    assert typed("K = 1\ndef f(): return K") == typed("\n\nK = 1\ndef f(): return K  # a note")
    sources = ["K = 1\ndef f(): return K", "K = 2\ndef f(): return K", "K = 1\ndef f(): return -K"]
    sources += [f"class f:\n    def g(self): return {n}" for n in (1, 2)]
    assert len(set(map(typed, sources))) == len(sources)


def test_what_cannot_be_fingerprinted_is_an_error_that_says_where_it_is():
    stream = (n for n in range(3))
    with pytest.raises(DeclarationError, match=r"Cannot fingerprint the generator in `stream`"):
        fingerprint(lambda: next(stream))


ALL_METHODS = """
import json, sys, algorithms
from claimsuite.usercode.fingerprints import fingerprint
names = "GRPO DrGRPO DAPO GSPO RLOO ReMax PPO DPO KTO ORPO XRPO IGRPO".split()
print(*(f"{name}={fingerprint(getattr(algorithms, name)())}" for name in names))
assert "torch" not in sys.modules
"""


def test_editing_one_methods_file_leaves_the_others_alone_in_any_folder(tmp_path):
    root = Path(algorithms.__file__).parents[1]
    for package in ("algorithms", "claimsuite", "graders"):
        shutil.copytree(root / package, tmp_path / package, ignore=shutil.ignore_patterns("*.safetensors"))

    def changed_by_editing(cls):
        if cls is not None:
            file = tmp_path / Path(sys.modules[cls.__module__].__file__).relative_to(root)
            file.write_text(f"{file.read_text()}\n{cls.__name__}.edited = True\n")
        command = [sys.executable, "-c", ALL_METHODS]
        printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
        found = dict(pair.split("=") for pair in printed.split())
        return {name for name in found if found[name] != fingerprint(getattr(algorithms, name)())}

    assert changed_by_editing(None) == set()
    assert changed_by_editing(algorithms.PPO) == {"PPO"}
    assert len(changed_by_editing(algorithms.Method)) == 12


def test_a_method_from_an_installed_package_counts_by_that_packages_source(tmp_path, monkeypatch):
    file = tmp_path / "site-packages" / "installed_method.py"
    file.parent.mkdir()
    monkeypatch.syspath_prepend(file.parent)
    found = set()
    for version in ("1", "22"):
        file.write_text(f"from algorithms import GRPO\nclass Theirs(GRPO):\n    scale = {version}")
        importlib.invalidate_caches()
        found.add(fingerprint(importlib.import_module("installed_method").Theirs()))
        del sys.modules["installed_method"]
    assert len(found) == 2


def test_source_fingerprints_follow_code_not_comments_and_import_nothing(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "numerics").mkdir()
    (tmp_path / "numerics" / "__init__.py").write_text("raise RuntimeError")

    def after(text):
        (tmp_path / "numerics" / "loss.py").write_text(text)
        importlib.invalidate_caches()
        return source_fingerprint("numerics"), source_fingerprint("numerics.loss")

    first = after("x = 1")
    assert after('"""The loss."""\n\nx = 1  # one') == first
    assert set(after("x = 1.0")).isdisjoint(first)
    with pytest.raises(DeclarationError, match=r"numerics\.los"):
        source_fingerprint("numerics.los")


def test_files_count_by_content(tmp_path):
    for name, text in (("a", "same"), ("b", "same"), ("c", "other")):
        (tmp_path / name).mkdir()
        (tmp_path / name / "x").write_text(text)
    a, b, c = (tmp_path / name for name in "abc")
    assert files_fingerprint([a / "x"]) == files_fingerprint([b / "x"]) != files_fingerprint([c / "x"])
    with pytest.raises(DataError, match="missing"):
        files_fingerprint([tmp_path / "missing"])


def test_lookalike_values_differ():
    import torch

    values = [None, 1, 1.0, True, "1", b"1", (1,), [1], {1}, {1: 1}, Fraction(1), re.compile("1"), 10**5000]
    values += [
        Literal["a"],
        Literal["b"],
        ("a", "b"),
        ("ab",),
        (("a",), "b"),
        np.ones(2),
        np.ones((1, 2)),
        np.ones(2, "float32"),
    ]
    values += [torch.ones(2), torch.zeros(2), torch.ones(2).bfloat16(), torch.float32, torch.relu, torch.tanh]
    values += [np.mean, np.median, np.add, np.subtract, min, max, "a".upper, "b".upper, str.upper, str.lower]
    assert len(set(map(fingerprint, values))) == len(values)


settings = st.recursive(
    st.none() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=3),
)


@given(settings, settings)
def test_settings_share_a_fingerprint_only_if_they_are_equal(a, b):
    assert (fingerprint(a) == fingerprint(b)) == (a == b)
    assert fingerprint([a, a]) == fingerprint([a, eval(repr(a))])


def test_attrs_is_a_library_outside_site_packages_too():
    """Otherwise the `__setattr__` that it gives our methods is refused as a user's patch."""
    assert owner("attr._make", "/scratch/libraries/attr/_make.py") is Owner.LIBRARY
    assert owner("attr", "/home/me/attr.py") is Owner.USER
