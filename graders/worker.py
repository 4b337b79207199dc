"""A worker process: reads comparisons as JSON lines and writes a status for each.

The time limit counts CPU time, so a busy machine causes no timeouts. It is enforced by SIGPROF, which ends
the process even inside one huge integer operation. A worker whose parent has died therefore either reads
the end of its input or reaches that limit.
"""

import importlib
import json
import resource
import signal
import sys
from collections.abc import Callable

from graders.comparison import Comparison
from graders.expressions import CALCULUS
from graders.result import Status
from graders.symbolic import forbid_evaluation, prove

CPU_SECONDS = 1.0
MEMORY_BYTES = 1 << 30


def serve() -> None:
    forbid_evaluation()
    serve_requests(_comparison, MEMORY_BYTES)


def serve_requests(prepare: Callable[..., Callable[[], bool]], memory_bytes: int) -> None:
    """`prepare` turns a request into a test of whether the answer is right. Only that test is timed."""
    if sys.platform == "linux":  # macOS refuses to limit the address space
        hard = resource.getrlimit(resource.RLIMIT_AS)[1]
        limit = memory_bytes if hard == resource.RLIM_INFINITY else min(hard, memory_bytes)
        resource.setrlimit(resource.RLIMIT_AS, (limit, hard))
    for ending in (signal.SIGPROF, signal.SIGPIPE):  # SIGPIPE: the parent died before the reply
        signal.signal(ending, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGPROF})
    replies, sys.stdout = sys.stdout, sys.stderr
    print("ready", file=replies, flush=True)
    for line in sys.stdin:
        is_right = prepare(*json.loads(line))
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        status = _status(is_right)
        signal.setitimer(signal.ITIMER_PROF, 0)
        print(status, file=replies, flush=True)


def _comparison(answer: str, gold: str, tolerance: float | None) -> Callable[[], bool]:
    if CALCULUS.search(answer + gold):
        importlib.import_module("latex2sympy2_extended")
    return lambda: Comparison(tolerance, prove).texts(answer, gold)


def _status(is_right: Callable[[], bool]) -> Status:
    try:
        return Status.CORRECT if is_right() else Status.WRONG
    except (MemoryError, OverflowError):
        return Status.TIMEOUT
    except Exception:  # sympy fails in many ways; the caller counts this apart from wrong answers
        return Status.ERROR
