"""The cores, memory and GPUs that this process may use, found without importing torch."""

import math
import os
import platform
import re
import runpy
import shutil
import subprocess
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import psutil
from attrs import frozen

from claimsuite.errors import DeclarationError

GB = 2**30
CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


@frozen
class Device:
    gpu: str | None
    """Its name in CUDA_VISIBLE_DEVICES, or None for the CPU."""
    memory_gb: float


def default_device() -> str:
    return "cuda" if gpus() and _torch_has_cuda() else "cpu"


def cpu_multiplies_bfloat16() -> bool:
    """Say whether the CPU has AVX-512 BF16. Without it, torch is far slower in bfloat16 than in float32."""
    from llvmlite.binding import get_host_cpu_features

    return platform.machine() in ("x86_64", "AMD64") and bool(get_host_cpu_features().get("avx512bf16"))


def check_device(device: str) -> str:
    if not re.fullmatch(r"cpu|cuda(:\d+)?", device):
        raise DeclarationError(f"Unknown device {device!r}. Choose from: cpu, cuda, or one GPU as in cuda:1.")
    return device


def devices(device: str) -> list[Device]:
    """This process's share of the devices that `device` names."""
    if device == "cpu":
        return [Device(None, host_memory_gb())]
    visible = gpus()
    index = device.partition(":")[2]
    if int(index or 0) >= len(visible):
        raise DeclarationError(
            f"The device {device!r} was asked for, but {len(visible)} GPUs are visible. "
            "Check nvidia-smi and CUDA_VISIBLE_DEVICES, or choose the device cpu."
        )
    chosen = [visible[int(index)]] if index else visible
    me, peers = _xdist()
    if len(chosen) >= peers:
        return chosen[me::peers]
    mine = chosen[me % len(chosen)]
    return [Device(mine.gpu, mine.memory_gb / math.ceil(peers / len(chosen)))]


def gpus() -> list[Device]:
    """The visible GPUs with their free memory: 0 where it is not known, as for a MIG slice."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") == "" or shutil.which("nvidia-smi") is None:
        return []
    query = ["nvidia-smi", "--query-gpu=index,uuid,memory.free", "--format=csv,noheader,nounits"]
    answer = subprocess.run(query, capture_output=True, text=True, check=False)
    rows = [line.split(", ") for line in answer.stdout.splitlines()] if answer.returncode == 0 else []
    found = []
    for name in os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(row[0] for row in rows)).split(","):
        name = name.strip()
        free = [
            mib
            for index, uuid, mib in rows
            if name == index or (name[:4] == "GPU-" and uuid.startswith(name))
        ]
        if not free and not (rows and name.startswith("MIG-")):
            break  # CUDA, too, ignores everything from the first name it does not know
        found.append(Device(name, int(free[0]) / 1024 if free and free[0].isdecimal() else 0.0))
    return found


def _torch_has_cuda() -> bool:
    spec = find_spec("torch")
    if spec is None or spec.origin is None:
        return False
    return runpy.run_path(str(Path(spec.origin).with_name("version.py"))).get("cuda") is not None


def _xdist() -> tuple[int, int]:
    """This pytest-xdist worker's number, and how many there are."""
    peers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    return int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")) % peers, peers


def cores() -> int:
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    quotas = [text.split() for text in _cgroup("", "cpu.max")]
    quotas += map(
        list, zip(_cgroup("cpu", "cpu.cfs_quota_us"), _cgroup("cpu", "cpu.cfs_period_us"), strict=False)
    )
    limits += [math.ceil(int(quota) / int(period)) for quota, period in quotas if quota.isdecimal()]
    return max(1, min(limits) // _xdist()[1])


def host_memory_gb() -> float:
    limits = [*_cgroup("", "memory.max"), *_cgroup("memory", "memory.limit_in_bytes")]
    available = min([psutil.virtual_memory().available, *(int(text) for text in limits if text.isdecimal())])
    return available / GB / _xdist()[1]


def _cgroup(controller: str, setting: str) -> Iterator[str]:
    """A setting of this process's control group and of those above it. Version 2 has the controller ""."""
    if not MEMBERSHIP.exists():
        return
    for line in MEMBERSHIP.read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        if controller in controllers.split(","):
            own = Path(group.lstrip("/"))
            files = [CGROUPS / controller / folder / setting for folder in (own, *own.parents)]
            yield from (file.read_text().strip() for file in files if os.path.isfile(file))
