"""A program written against a release keeps working. Each JSON file describes one, and is never remade."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
RELEASES = {file.stem: json.loads(file.read_bytes()) for file in sorted(HERE.glob("*.json"))}
interface = runpy.run_path(str(HERE / "interface.py"))


def breaks(released, now):
    """Say how a call that fitted the released parameters could fail, or mean something else, today."""
    today = {name: (place, kind, default) for place, (name, kind, default) in enumerate(now)}
    for place, (name, kind, default) in enumerate(released):
        if name not in today:
            yield f"{name} is gone"
            continue
        new_place, new_kind, new_default = today.pop(name)
        if new_kind not in (kind, "POSITIONAL_OR_KEYWORD") or ("POSITIONAL" in kind and new_place != place):
            yield f"{name} is passed in another way"
        if default not in (None, new_default):
            yield f"{name} has another default"
    for name, (_, kind, default) in today.items():
        if default is None and not kind.startswith("VAR_"):
            yield f"{name} is new, and has no default"


@pytest.mark.parametrize(
    ("now", "cause"),
    [
        (lambda a, *, c=2: 0, "b is gone"),
        (lambda a, *, b=1, c=2: 0, "b is passed in another way"),
        (lambda a, new=0, b=1, *, c=2: 0, "b is passed in another way"),
        (lambda a, b=1, *, c=3: 0, "c has another default"),
        (lambda a, b=1, *, c=2, d: 0, "d is new, and has no default"),
        (lambda a, b=1, c=2, *, d=0: 0, None),
    ],
)
def test_each_kind_of_break_is_noticed(now, cause):
    released, now = map(interface["parameters"], (lambda a, b=1, *, c=2: 0, now))
    assert list(breaks(released, now)) == [cause] * bool(cause)


@pytest.mark.parametrize("release", RELEASES)
def test_every_name_takes_the_arguments_that_it_took(release):
    released, now = RELEASES[release]["names"], interface["names"]()
    assert released.keys() - now.keys() == set()
    assert [f"{name}: {each}" for name in released for each in breaks(released[name], now[name])] == []


@pytest.mark.parametrize("release", RELEASES)
def test_every_option_takes_the_values_that_it_took(release):
    now = interface["options"]()
    for name, option in RELEASES[release]["options"].items():
        assert now[name]["form"] == option["form"], name
        assert set(option["choices"]) <= set(now[name]["choices"] or option["choices"]), name


@pytest.mark.parametrize(
    ("release", "page"), [(name, page) for name in RELEASES for page in RELEASES[name]["examples"]]
)
def test_the_examples_in_its_docs_run(release, page, tmp_path):
    (tmp_path / "example.py").write_text(RELEASES[release]["examples"][page])
    done = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
