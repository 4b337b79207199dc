"""A job, what can come of it, and what it can say and ask while it runs."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from attrs import define, frozen

from claimsuite.text import plain
from claimsuite.usercode.calls import CALL_SECONDS
from claimsuite.usercode.packing import Packed


@frozen
class Job:
    id: str
    label: str
    function: Callable[..., Any]
    args: tuple[Any, ...]
    log: Path
    """Everything that the job prints is appended here."""
    cost: float = 1.0
    """Its length relative to the other jobs."""
    memory_gb: float | None = None
    """The job's peak memory on the device. With None it has a GPU to itself."""
    gpus: int = 1
    """More than one are taken whole, or as many of them as the machine has. With 0 it runs on the CPU."""
    call_seconds: float = CALL_SECONDS
    """The limit on one call into users' code."""
    fresh: bool = False
    """Whether it needs a new process, since a warm one holds a model and a context on the GPU."""
    saves: bool = True
    """Whether it has work to save when it is told to stop."""


@frozen
class PackedJob:
    """A job as it travels to a worker."""

    packed: Packed
    log: Path
    call_seconds: float
    fresh: bool = False

    @classmethod
    def of(cls, job: Job) -> "PackedJob":
        return cls(Packed.pack((job.function, job.args)), job.log.absolute(), job.call_seconds, job.fresh)


@frozen
class Fault:
    message: str
    summary: str
    """What a stored file may say of it. The message is for the terminal, as it may quote a user's key."""

    @classmethod
    def plain(cls, message: str) -> "Fault":
        """Give a fault whose message is all our own."""
        return cls(message, message)


@frozen
class Failure(Fault):
    log: Path


@frozen
class Unfinished:
    """The time budget ran out before the job did."""

    started: bool = False


@frozen
class Progress:
    done: int
    total: int
    fraction: float
    seconds_left: float | None
    running: tuple[str, ...]
    stopping: bool = False
    """Whether the running jobs have been asked to checkpoint and stop."""


class Stopped(BaseException):
    """Raised by a job that has seen `stop_requested()` and saved its work."""


@define
class CurrentJob:
    """The job in this process. A worker fills it in."""

    stop: bool = False
    on_report: Callable[[float, str], None] | None = None
    on_notice: Callable[[str], None] | None = None


current = CurrentJob()


def report(fraction: float, state: str = "") -> None:
    """Say how much of this job is done, and how it is going. Outside a job this does nothing."""
    if current.on_report is not None:
        current.on_report(min(max(float(fraction), 0.0), 1.0), state)


@cache
def say_once(notice: str) -> None:
    """Tell the user at once. A job's notice goes to its log, and to the terminal once for all workers."""
    with suppress(OSError):  # A full disk is for the cache to report.
        clear = "\r\x1b[J" if sys.stderr.isatty() else ""  # The lines below may show the runs' progress.
        print(f"{clear}claimsuite: {plain(notice)}", file=sys.stderr, flush=True)
    if current.on_notice is not None:
        current.on_notice(notice)


def stop_requested() -> bool:
    """Whether this job should checkpoint and raise Stopped."""
    return current.stop
