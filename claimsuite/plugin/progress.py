"""Shows the runs that are training, each claim's interval as it narrows, and its verdict once reached."""

import time
from datetime import timedelta

import pytest

from claimsuite.report.words import counted
from claimsuite.study.trial import Finding
from claimsuite.text import one_line
from claimsuite.workers import Progress

FIRST_WAIT, LONGEST_WAIT = 10.0, 300.0
"""Where the output is not a terminal, the seconds between reports double from the first to the second."""
MOST_RUNS = 8


class Watcher:
    """On a terminal, the lines on the runs are drawn again in place. A log gets them now and then."""

    def __init__(self, terminal: pytest.TerminalReporter) -> None:
        self._terminal = terminal
        self._logged_at, self._wait = time.monotonic(), FIRST_WAIT

    def progress(self, progress: Progress) -> None:
        if self._terminal.isatty():
            width = self._terminal._tw.fullwidth - 1
            lines = [] if progress.done == progress.total else [line[:width] for line in _describe(progress)]
            # The cursor goes back to the top of the lines, so whatever is printed next can erase them.
            back = f"\x1b[{len(lines)}F" if lines else ""
            self._terminal._tw.write("\r\x1b[J" + "".join(f"{line}\n" for line in lines) + back, flush=True)
        elif time.monotonic() - self._logged_at >= self._wait:
            self._logged_at, self._wait = time.monotonic(), min(2 * self._wait, LONGEST_WAIT)
            self._print("\n".join(_describe(progress)))

    def look(self, claim_id: str, finding: Finding, retest: str | None) -> None:
        verdict, name = finding.verdict, " ".join(filter(None, [claim_id, retest]))
        found = verdict.evidence_by_part
        state = "open" if verdict.is_unfinished else verdict.verdict if retest else verdict.verdict.upper()
        self._print(one_line(f"claimsuite: {name}, {state} at {counted(finding.count, 'seed')}: {found}"))

    def erase(self) -> None:
        if self._terminal.isatty():
            self._terminal._tw.write("\r\x1b[J", flush=True)

    def _print(self, text: str) -> None:
        self.erase()
        self._terminal.write_line(text)
        self._terminal.flush()


def _describe(progress: Progress) -> list[str]:
    parts = [f"{progress.done} of {progress.total} jobs done"]
    if progress.stopping:
        parts.append("saving checkpoints")
    elif progress.seconds_left is not None and progress.done < progress.total:
        parts.append(f"about {timedelta(seconds=round(progress.seconds_left))} left for these")
    running = [f"  {one_line(job)}" for job in progress.running[:MOST_RUNS]]
    return [f"claimsuite: {', '.join(parts)}", *running]
