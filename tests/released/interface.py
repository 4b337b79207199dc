"""Describes the public interface of whichever claimsuite is on the path.

To hold a new release: PYTHONPATH=ITS_CHECKOUT python tests/released/interface.py ITS_CHECKOUT > COMMIT.json
"""

import argparse
import importlib
import inspect
import json
import re
import sys
from pathlib import Path

import attrs

MODULES = (
    "claimsuite",
    "claimsuite.data",
    "claimsuite.judging",
    "claimsuite.verdicts",
    "algorithms",
    "graders",
)


def parameters(function):
    """Give each parameter's name, kind and default. Only a plain default is spelt out."""
    try:
        found = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []

    def default(value):
        plain = isinstance(value, str | int | float | tuple | None)
        return None if value is inspect.Parameter.empty else repr(value) if plain else "..."

    return [[each.name, each.kind.name, default(each.default)] for each in found]


def names():
    """Give the parameters of every exported name, and of every public member of an exported class."""
    described = {}
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            described[path] = parameters(value)
            for base in value.__mro__ if inspect.isclass(value) else ():
                if base.__module__.partition(".")[0] in MODULES:
                    members = {*vars(base), *(attrs.fields_dict(base) if attrs.has(base) else ())}
                    for member in sorted(each for each in members if not each.startswith("_")):
                        described[f"{path}.{member}"] = parameters(getattr(value, member, None))
    return dict(sorted(described.items()))


def options():
    """Give how each option of pytest and of the command takes its values, and the choices that it allows."""
    from claimsuite import cli, plugin

    class Pytest(argparse.ArgumentParser):
        addoption = argparse.ArgumentParser.add_argument

        def getgroup(self, *_):
            return self

    plugin.pytest_addoption(flags := Pytest(add_help=False))
    commands = (command := argparse.ArgumentParser()).add_subparsers()
    for name in cli.COMMANDS:
        importlib.import_module(f"claimsuite.cli.{name}").add_parser(commands)
    return dict([*_options("pytest", flags), *_options("claimsuite", command)])


def _options(command, parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                yield from _options(f"{command} {name}", inner)
        else:
            form = f"{type(action).__name__} {action.nargs} {action.required}"
            for name in action.option_strings or [action.dest]:
                yield f"{command} {name}", {"form": form, "choices": list(action.choices or ())}


def examples(checkout):
    pages = [checkout / "README.md", *sorted((checkout / "docs").glob("*.md"))]
    found = {page.name: re.findall(r"^```python\n(.*?)^```", page.read_text(), re.S | re.M) for page in pages}
    return {page: "\n".join(blocks) for page, blocks in found.items() if blocks}


if __name__ == "__main__":
    parts = {"names": names(), "options": options(), "examples": examples(Path(sys.argv[1]))}
    blocks = (
        f'"{part}": {{\n' + ",\n".join(f" {json.dumps(k)}: {json.dumps(v)}" for k, v in items.items()) + "\n}"
        for part, items in parts.items()
    )
    print("{" + ",\n".join(blocks) + "}")
