"""Runs the GPU tests and benchmarks of docs/performance.md on this card, and writes one JSON file.

    python benchmarks/measure_card.py --out card.json

Each part has a time limit of its own, and the limits add up to under 15 minutes. A part that fails or runs
out of time is recorded as that, and the rest go on. The file is written again after each part.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from attrs import asdict

from claimsuite.cache.entry import provenance
from claimsuite.workers import cards, reaper

ROOT = Path(__file__).parents[1]
FORMAT = 1
VS_TRL = "benchmarks/vs_trl.py"
CLAIMS = "-m pytest claims/ --claim-device cuda --claim-skip-rivals"
# Each part's seconds, and its arguments to Python. An empty --trl leaves TRL out.
PARTS = {
    "doctor": (70, "-m claimsuite doctor"),
    "tests": (115, "-m pytest tests/model tests/train tests/study -m gpu -q --numprocesses 4"),
    "standard under 19 GB": (75, f"{VS_TRL} standard --device cuda --steps 4 --memory-gb 19 --trl"),
    "long": (130, f"{VS_TRL} long --device cuda --steps 2 --trl"),
    "uneven": (80, f"{VS_TRL} uneven --device cuda --steps 2 --trl"),
    "laptop": (50, f"{VS_TRL} laptop --device cuda --steps 3 --trl"),
    "standard against TRL": (160, f"{VS_TRL} standard --device cuda --steps 2 --trl continuous-batching"),
    "toy verdict": (170, f"{CLAIMS} --claim-scale toy -k 'xrpo and pass_at_1_over_gspo' --claim-seeds 3"),
}


def run(arguments: list[str], limit: float) -> dict[str, Any]:
    """Run one part on an empty cache. The reaper ends all its processes once its input is closed."""
    began, timed_out = time.monotonic(), False
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile("w+", errors="replace") as log:
        with subprocess.Popen(
            [sys.executable, "-P", reaper.__file__, sys.executable, *arguments],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=subprocess.STDOUT,
            cwd=ROOT,
            env=os.environ | {"CLAIMSUITE_CACHE": cache, "PYTHONUNBUFFERED": "1"},
        ) as process:
            try:
                process.wait(limit)
            except subprocess.TimeoutExpired:
                timed_out = True
        log.seek(0)
        lines = log.read().splitlines()
    figures = None
    with suppress(ValueError, IndexError):
        figures = json.loads(lines[-1])
    return {
        "command": shlex.join(["python", *arguments]),
        "limit_seconds": limit,
        "seconds": round(time.monotonic() - began, 1),
        "timed_out": timed_out,
        "exit_status": None if timed_out else process.returncode,
        "figures": figures,
        "output": lines[-60:],
    }


def succeeded(name: str, part: Mapping[str, Any]) -> bool:
    """pytest also exits with 1 for a claim that is not reproduced, which is a verdict like any other."""
    if name == "toy verdict":
        return any(" at toy scale" in line for line in part["output"])
    return part["exit_status"] == 0


def measure(parts: Mapping[str, tuple[float, str]], out: Path) -> bool:
    visible = [asdict(card) for card in cards.visible()]
    results: dict[str, Any] = {}
    document = {"format": FORMAT, "cards": visible, "provenance": provenance(), "parts": results}
    out.parent.mkdir(parents=True, exist_ok=True)
    for name, (limit, arguments) in parts.items():
        part = results[name] = run(shlex.split(arguments), limit)
        part["ok"] = succeeded(name, part)
        ending = "ok" if part["ok"] else "out of time" if part["timed_out"] else "failed"
        print(f"{name}: {ending}, {part['seconds']:.0f} s", flush=True)
        out.write_text(json.dumps(document, indent=1))
    return all(part["ok"] for part in results.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("card.json"))
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="run just these parts")
    parser.add_argument("--patience", type=float, default=1, help="multiply each limit, for a slower card")
    options = parser.parse_args()
    if not (cards.visible() and cards.torch_build().cuda):
        sys.exit("There is no GPU that torch can use. `claimsuite doctor` says why.")
    parts = {name: (PARTS[name][0] * options.patience, PARTS[name][1]) for name in options.only}
    sys.exit(0 if measure(parts, options.out) else 1)


if __name__ == "__main__":
    main()
