"""Shows how far a round of work has come."""

import time
from datetime import timedelta

import pytest

from claimsuite.text import one_line
from claimsuite.workers import Progress

FIRST_WAIT, LONGEST_WAIT = 30.0, 600.0
"""Where the output is not a terminal, the seconds between lines double from the first to the second."""


class ProgressLine:
    def __init__(self, terminal: pytest.TerminalReporter) -> None:
        self._terminal = terminal
        self._logged_at, self._wait = time.monotonic(), FIRST_WAIT

    def __call__(self, progress: Progress) -> None:
        if self._terminal.isatty():
            width = self._terminal._tw.fullwidth - 1
            text = "" if progress.done == progress.total else _describe(progress)
            self._terminal.write(f"\r{text[:width]:<{width}}" + ("" if text else "\r"), flush=True)
        elif time.monotonic() - self._logged_at >= self._wait:
            self._logged_at, self._wait = time.monotonic(), min(2 * self._wait, LONGEST_WAIT)
            self._terminal.write_line(_describe(progress))
            self._terminal.flush()


def _describe(progress: Progress) -> str:
    parts = [f"{progress.done} of {progress.total} jobs done"]
    if progress.stopping:
        parts.append("saving checkpoints")
    elif progress.seconds_left is not None and progress.done < progress.total:
        parts.append(
            f"{progress.fraction:.0%}, about {timedelta(seconds=round(progress.seconds_left))} left in "
            f"this round"
        )
    running = f" ({'; '.join(progress.running)})" if progress.running else ""
    return one_line(f"claimsuite: {', '.join(parts)}{running}")
