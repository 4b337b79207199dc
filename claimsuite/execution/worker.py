"""A long-lived process that runs one job at a time: its handle, then its own side."""

import faulthandler
import os
import signal
import socket
import subprocess
import sys
import time
import traceback
from contextlib import suppress
from datetime import UTC, datetime
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Literal

import cloudpickle

from claimsuite.errors import ClaimsuiteError
from claimsuite.execution.jobs import Stopped, current
from claimsuite.execution.parcel import Parcel

Event = tuple[Literal["progress", "done", "failed", "stopped"], Any]
"""With, in turn: a fraction, the pickled result, a message, and why the job ended early."""

# The shell waits on a pipe that only the parent holds. When the parent goes, even by SIGKILL, it kills its
# process group: the worker and its children. A thread in the worker could not, while C code holds the GIL.
_GUARD = "trap '' HUP INT TERM; read _; kill -s KILL 0"
# The worker must run this copy of claimsuite, even if another is installed.
_HOME = Path(__file__).parents[2]
_SERVE = f"""
import sys
if {str(_HOME)!r} not in sys.path:
    sys.path.insert(0, {str(_HOME)!r})
from claimsuite.execution.worker import serve
serve()
"""
# Huge pages spare a real model on a CPU a tenth of its step, which went on faulting fresh tensors in.
_DEFAULTS = {"CUDA_DEVICE_ORDER": "PCI_BUS_ID", "THP_MEM_ALLOC_ENABLE": "1"}
_THREADS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")


class Worker:
    """`gpu` is what it will find in CUDA_VISIBLE_DEVICES."""

    def __init__(self, gpu: str | None) -> None:
        # One thread and one hash seed, so that sums and sets come out in the same order everywhere.
        environment = {**_DEFAULTS, **os.environ, **dict.fromkeys(_THREADS, "1")}
        environment |= {
            "CUDA_VISIBLE_DEVICES": gpu or "",
            "PYTHONHASHSEED": "0",
            "TOKENIZERS_PARALLELISM": "false",
        }
        quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD], stdin=subprocess.PIPE, process_group=0, **quiet
        )
        self._environment = environment
        self._process: subprocess.Popen[bytes] | None = None
        self._connection: Connection | None = None

    def begin(self, parcel: Parcel) -> None:
        if self._connection is None:
            ours, theirs = socket.socketpair()
            with theirs, parcel.log.open("ab") as log:
                self._process = subprocess.Popen(
                    [sys.executable, "-u", "-P", "-c", _SERVE, str(theirs.fileno())],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env=self._environment,
                    pass_fds=[theirs.fileno()],
                    process_group=self._guard.pid,
                )
            self._connection = Connection(ours.detach())
        with suppress(ConnectionError):  # `poll` says how it died
            self._connection.send(parcel)

    @property
    def alive(self) -> bool:
        return self._process is None or self._process.poll() is None

    def poll(self) -> list[Event]:
        """What the running job has said since the last call."""
        assert self._connection is not None and self._process is not None  # noqa: PT018
        alive = self.alive
        events: list[Event] = []
        with suppress(EOFError, OSError):
            while self._connection.poll():
                events.append(self._connection.recv())
        if not alive and all(kind == "progress" for kind, _ in events):
            events.append(_death(self._process.returncode))
        return events

    def stop(self) -> None:
        """Ask the running job to checkpoint and stop."""
        if self._process is not None:
            self._process.terminate()

    def close(self) -> None:
        """End the worker and its children at once."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._guard.pid, signal.SIGKILL)
        self._guard.communicate()
        if self._process is not None and self._connection is not None:
            self._process.wait()
            self._connection.close()


def _death(code: int) -> Event:
    if code in (-signal.SIGTERM, -signal.SIGINT):
        return "stopped", "its worker was told to stop"
    if code == -signal.SIGKILL:
        return "failed", "The worker was killed (SIGKILL), most likely for running out of memory."
    if code < 0:
        return "failed", f"The worker crashed: {signal.strsignal(-code)} (signal {-code})."
    return "failed", f"The worker exited with status {code} in the middle of the job."


def serve() -> None:
    """The worker's own main function."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: setattr(current, "stop", True))
    faulthandler.enable()
    descriptor = int(sys.argv.pop())
    os.set_inheritable(descriptor, False)
    connection = Connection(descriptor)
    last = 0.0

    def on_report(fraction: float) -> None:
        nonlocal last
        if time.monotonic() - last > 0.1:
            last = time.monotonic()
            connection.send(("progress", fraction))

    current.on_report = on_report
    with suppress(EOFError, ConnectionError):
        while True:
            last = 0.0  # so that a job's first report is never dropped
            connection.send(_run(connection.recv()))


def _run(parcel: Parcel) -> Event:
    try:
        with parcel.log.open("ab") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
        with suppress(OSError):  # a full disk is for the cache to report
            print(f"--- {datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC, process {os.getpid()}")
        with parcel.unpacked() as call:
            return "done", cloudpickle.dumps(call())
    except Stopped:
        return "stopped", "its worker was told to stop"
    except BaseException as error:
        with suppress(OSError):
            traceback.print_exc()
        return "failed", describe(error)


def describe(error: BaseException) -> str:
    if isinstance(error, ClaimsuiteError):
        return str(error)
    if isinstance(error, MemoryError):
        return f"Out of memory. {error}".strip()
    return f"{type(error).__name__}: {error}".removesuffix(": ")
