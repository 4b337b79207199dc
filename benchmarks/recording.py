"""What recording a reward's reads adds to a run at the tiny scale. See docs/performance.md.

The reward opens a file and reads a variable in every call. Recorded and unrecorded runs take turns.
"""

import os
import tempfile
import time
from pathlib import Path
from statistics import median

from threadpoolctl import threadpool_limits

from algorithms import GRPO
from claimsuite import TINY, AtLeast, Claim, PassAt
from claimsuite.cache import Cache
from claimsuite.planning.experiment import Work, resolve
from claimsuite.planning.options import Options
from claimsuite.planning.problems import Library
from claimsuite.planning.specs import RunSpec
from claimsuite.scoring.work import Worker

PAIRS = 3


def seconds(work: Work, folder: Path, *, recorded: bool) -> float:
    RunSpec.is_foreign = recorded  # type: ignore[assignment]
    began = time.process_time()
    Worker(Cache(tempfile.mkdtemp(dir=folder)), checkpoint_seconds=300).perform([work])
    return time.process_time() - began


def main() -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    threadpool_limits(1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "weight").write_text("1")

        def reward(completion: str, gold: str) -> float:
            weight = float((folder / "weight").read_text()) + float(os.environ.get("BONUS", 0))
            return weight * (f"{{{gold}}}" in completion)

        claim = Claim(
            "benchmark",
            arms={"grpo": GRPO()},
            seeds=range(3),
            metric=PassAt(1),
            criterion=AtLeast("grpo", points=1),
            scales={"tiny": TINY.with_training(reward=reward)},
        )
        work = resolve(claim, Options(device="cpu"), Library(Cache(folder / "plan"))).arms["grpo"].work(0)
        seconds(work, folder, recorded=False)  # which imports and compiles
        pairs = [[seconds(work, folder, recorded=on) for on in (False, True)] for _ in range(PAIRS)]
    print("CPU seconds, unrecorded and recorded:", *(f"{off:.2f} {on:.2f};" for off, on in pairs))
    print(f"Recording adds {median(on / off - 1 for off, on in pairs):.1%}.")


if __name__ == "__main__":
    main()
