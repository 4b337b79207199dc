"""Jobs run in worker processes, on this machine's cores or GPUs or on a Ray cluster."""

from claimsuite.workers.devices import default_device
from claimsuite.workers.jobs import Failure, Job, Progress, Stopped, Unfinished, report, stop_requested
from claimsuite.workers.pool import Pool

__all__ = [
    "Failure",
    "Job",
    "Pool",
    "Progress",
    "Stopped",
    "Unfinished",
    "default_device",
    "report",
    "stop_requested",
]
