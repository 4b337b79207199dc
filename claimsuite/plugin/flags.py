"""The `--claim-*` options."""

import argparse
import ast
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pytest


def seeds(text: str) -> int | Sequence[int]:
    """Read a number of seeds, or the seeds themselves. argparse names this function if it raises."""
    if span := re.fullmatch(r"(\d{1,10})-(\d{1,10})", text):
        return range(int(span[1]), int(span[2]) + 1)
    return [int(seed) for seed in text.removesuffix(",").split(",")] if "," in text else int(text)


FLAGS: dict[str, dict[str, Any]] = {
    "scale": {
        "metavar": "NAME",
        "help": "toy, laptop, small, paper, or one that the claim declares (default: usually toy)",
    },
    "model": {"metavar": "ID_OR_PATH", "help": "use this model in place of the scale's"},
    "seeds": {
        "metavar": "N",
        "type": seeds,
        "help": "use at most N seeds; or, as 3-5 or 3,4,5, a share to pool with others",
    },
    "first-seed": {"metavar": "N", "type": int, "help": "replicate on other seeds, from N upward"},
    "steps": {"metavar": "N", "type": int, "help": "train for N steps"},
    "set": {
        "metavar": "NAME=VALUE",
        "action": "append",
        "help": "change any setting of the scale, such as test.questions=20 or train.data=gsm8k-train",
    },
    "device": {"metavar": "D", "help": "cpu, cuda or cuda:N (default: every GPU, but not for the toy)"},
    "sampler": {"metavar": "S", "help": "native (the default) or vllm"},
    "plan": {"action": "store_true", "help": "train nothing: list the runs, and what they would cost"},
    "gpu": {"metavar": "CARD", "help": "with --claim-plan: plan for a card that is not here, such as h100"},
    "cache-gb": {"metavar": "N", "type": float, "help": "keep the cache under N GB, by dropping old weights"},
    "force": {
        "action": "store_true",
        "help": "train although a check has failed; the verdict stays inconclusive",
    },
    "skip-rivals": {
        "action": "store_true",
        "help": "do not test a reproduced claim against its rivals; the verdict says so",
    },
    "report": {
        "metavar": "DIR",
        "type": Path,
        "help": "write report.html, report.md, report.json and the evidence",
    },
    "no-completions": {"action": "store_true", "help": "keep questions and completions out of the report"},
    "track": {"metavar": "NAME", "help": "stream training curves to tensorboard, trackio or wandb"},
    "record": {
        "action": "store_true",
        "help": "put the verdicts on record in verdicts.json beside the claims",
    },
    "strict": {
        "action": "store_true",
        "help": "fail on a verdict that differs from the record (with none, on any but reproduced)",
    },
    "workers": {"metavar": "N", "type": int, "help": "train at most N runs at once"},
    "ray": {"metavar": "ADDRESS", "help": "run on this Ray cluster, which must share the cache folder"},
    "time-budget": {"metavar": "MINUTES", "type": float, "help": "stop and report after this long"},
    "call-seconds": {"metavar": "S", "type": float, "help": "limit on one call of your code (default: 600)"},
    "checkpoint-seconds": {"metavar": "S", "type": float, "help": "time between checkpoints (default: 300)"},
    "drift": {"action": "store_true", "help": "retrain one cached run, and fail if its result has moved"},
}


def add_flags(parser: pytest.Parser) -> None:
    group = parser.getgroup("claimsuite", "claims")
    for name, settings in FLAGS.items():
        group.addoption(f"--claim-{name}", **settings)


def given(options: argparse.Namespace, names: list[str]) -> dict[str, Any]:
    """Return the named options that the user set."""
    values = {name: getattr(options, f"claim_{name}") for name in names}
    values["set"] = dict(map(_setting, values["set"] or ()))
    return {name: value for name, value in values.items() if value is not None}


def _setting(argument: str) -> tuple[str, Any]:
    name, equals, text = argument.partition("=")
    if not equals:
        raise pytest.UsageError(f"--claim-set takes NAME=VALUE, such as test.questions=20, not {argument!r}.")
    if name == "test.data":
        return name, text.split(",")
    try:
        return name, ast.literal_eval(
            text.capitalize() if text.lower() in ("true", "false", "none") else text
        )
    except (ValueError, SyntaxError):
        return name, text
