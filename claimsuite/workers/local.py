"""Workers on this machine, as many as its cores and memory allow."""

from collections.abc import Sequence
from functools import cached_property

from attrs import define

from claimsuite.workers import devices
from claimsuite.workers.devices import Device
from claimsuite.workers.jobs import Job
from claimsuite.workers.worker import Worker

OVERHEAD_GB = 0.7
"""What a worker takes before its job does: Python with torch, or a CUDA context."""
GPU_HOST_GB = 2.0
"""Host memory for a worker that drives a GPU."""


@define(eq=False)
class _Assignment:
    device: Device
    held_gb: float
    """A warm worker keeps the memory of its largest job."""
    busy: bool = True
    others: tuple[Device, ...] = ()
    """The further GPUs of a job that takes several."""


def _need(job: Job, device: Device) -> float:
    """Return the job's memory, at most the whole device's, so that one which seems too large runs alone."""
    unknown = float("inf") if device.gpu else 0.0
    return min(
        OVERHEAD_GB + (unknown if job.memory_gb is None else job.memory_gb),
        max(device.memory_gb, OVERHEAD_GB),
    )


class Machine:
    def __init__(self, device: str, workers: int | None) -> None:
        self._devices = devices.devices(device)
        self._host = self._devices if device == "cpu" else devices.devices("cpu")
        self._workers = workers
        self._assigned: dict[Worker, _Assignment] = {}

    @cached_property
    def _most(self) -> int:
        """Counted on first use, since a session whose runs are cached starts no worker."""
        sharing = devices.cores()
        if self._devices[0].gpu is not None:
            sharing = min(sharing, int(devices.host_memory_gb() / GPU_HOST_GB))
        return self._workers or max(sharing, len(self._devices))

    def capacity(self, jobs: Sequence[Job]) -> int:
        widest = max(jobs, key=self._gpus)
        fit = sum(max(1, int(d.memory_gb / max(_need(job, d) for job in jobs))) for d in self._for(widest))
        if (gpus := self._gpus(widest)) > 1:
            fit = len(self._devices) // gpus
        return min(fit, self._most, len(jobs))

    def acquire(self, job: Job, waiting: int) -> Worker | None:
        """A worker for the job, or None until another job ends."""
        for worker in [
            worker
            for worker, assignment in self._assigned.items()
            if not assignment.busy and not worker.alive
        ]:
            self.release(worker, reuse=False)
        if sum(assignment.busy for assignment in self._assigned.values()) >= self._most:
            return None
        if self._gpus(job) > 1:
            return self._assign_several(self._gpus(job))
        for device in sorted(self._for(job), key=lambda d: (len(self._on(d, busy=True)), -len(self._on(d)))):
            busy = self._on(device, busy=True)
            if not busy or self._held(busy) + _need(job, device) <= device.memory_gb:
                return self._assign(device, _need(job, device))
        return None

    def _for(self, job: Job) -> list[Device]:
        return self._devices if job.gpus else self._host

    def _gpus(self, job: Job) -> int:
        return min(job.gpus, len(self._devices))

    def _assign_several(self, count: int) -> Worker | None:
        free = [device for device in self._devices if not self._on(device, busy=True)][:count]
        if len(free) < count:
            return None
        for idle in [worker for device in free for worker in self._on(device)]:
            self.release(idle, reuse=False)
        worker = Worker(",".join(str(device.gpu) for device in free))
        self._assigned[worker] = _Assignment(free[0], float("inf"), others=tuple(free[1:]))
        return worker

    def _assign(self, device: Device, need: float) -> Worker:
        idle = self._on(device, busy=False)
        worker = idle.pop(0) if idle else Worker(device.gpu)
        held = self._assigned[worker].held_gb if worker in self._assigned else 0.0
        self._assigned[worker] = _Assignment(device, max(need, held))
        while idle and self._held(self._on(device)) > device.memory_gb:
            self.release(idle.pop(), reuse=False)
        return worker

    def _on(self, device: Device, *, busy: bool | None = None) -> list[Worker]:
        there = [
            w
            for w, assignment in self._assigned.items()
            if assignment.device is device or device in assignment.others
        ]
        return [worker for worker in there if busy in (None, self._assigned[worker].busy)]

    def _held(self, workers: list[Worker]) -> float:
        return sum(self._assigned[worker].held_gb for worker in workers)

    def release(self, worker: Worker, *, reuse: bool) -> None:
        if reuse and not self._assigned[worker].others:
            self._assigned[worker].busy = False
        else:
            del self._assigned[worker]
            worker.close()

    def close(self) -> None:
        for worker in list(self._assigned):
            self.release(worker, reuse=False)
