"""Shows how far a round of work has come."""

import time
from datetime import timedelta

import pytest

from claimsuite.report.terminal import plain
from claimsuite.workers import Progress

LOG_EVERY = 30.0
"""Seconds between lines when the output is not a terminal."""


class ProgressLine:
    def __init__(self, terminal: pytest.TerminalReporter) -> None:
        self._terminal = terminal
        self._logged_at = time.monotonic()

    def __call__(self, progress: Progress) -> None:
        text, finished = _describe(progress), progress.done == progress.total
        if self._terminal.isatty():
            width = self._terminal._tw.fullwidth - 1
            self._terminal.write(f"\r{text[:width]:<{width}}" + ("\n" if finished else ""), flush=True)
        elif finished or time.monotonic() - self._logged_at >= LOG_EVERY:
            self._logged_at = time.monotonic()
            self._terminal.write_line(text)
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
    return plain(f"claimsuite: {', '.join(parts)}{running}")
