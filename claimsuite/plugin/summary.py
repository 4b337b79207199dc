"""Gathers the claims' reports, writes the files that were asked for, and ends with the table of verdicts."""

import json
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from claimsuite.cache.entry import provenance
from claimsuite.errors import ClaimsuiteError
from claimsuite.plugin.runner import Message, Runner
from claimsuite.records.verdicts import Record
from claimsuite.report import terminal
from claimsuite.report.document import FORMAT, Provenance, Report, RunCounts, from_json, to_json
from claimsuite.report.files import keep_as_last, write_report


class Summary:
    def __init__(self, config: pytest.Config, runner: Runner) -> None:
        self._config, self._runner = config, runner
        self._messages: list[Message] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "claimsuite") and not hasattr(self._config, "workerinput"):
            self._messages.append(from_json(json.loads(report.claimsuite), Message))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, Any, Any]:
        result = yield  # pytest prints its own last line in here, and the table must come after it
        reporter = self._config.pluginmanager.get_plugin("terminalreporter")
        if self._runner.plan is not None and reporter:
            reporter.write_sep("=", "plan")
            reporter.write_line(self._runner.plan)
        if self._messages:
            report = self._document()
            keep_as_last(report)
            notes = self._store(report, session)
            if reporter:
                self._print(reporter, report, notes)
        return result

    def _document(self) -> Report:
        used = {key for message in self._messages for key in message.runs}
        trained = {key for message in self._messages for key, here in message.runs.items() if here}
        return Report(
            FORMAT,
            RunCounts(len(trained), len(used - trained)),
            claims=[message.claim for message in self._messages if message.claim],
            errors=[message.error for message in self._messages if message.error],
            provenance=from_json(provenance(), Provenance),
        )

    def _store(self, report: Report, session: pytest.Session) -> list[str]:
        """Write the record and the report, and say what was written."""
        flags, notes = self._config.option, []
        try:
            if flags.claim_report:
                write_report(report, flags.claim_report)
                notes.append(f"Report: {flags.claim_report / 'report.html'}")
            for path in sorted({each.record for each in self._messages if each.claim and flags.claim_record}):
                claims = [each.claim for each in self._messages if each.claim and each.record == path]
                Record(Path(path)).put((claim.setting, claim.id, to_json(claim)) for claim in claims)
                notes.append(f"On record in {path}")
        except (ClaimsuiteError, OSError) as error:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
            notes.append(f"ERROR: the results are cached, but could not be written out. {error}")
        return notes

    def _print(self, reporter: pytest.TerminalReporter, report: Report, notes: list[str]) -> None:
        reporter.write_sep("=", "claims")
        for claim in report.claims:
            reporter.write_line(terminal.details(claim, max(reporter._tw.fullwidth, 100)) + "\n")
        notes = [f"Runs: {report.runs.trained} trained, {report.runs.cached} cached", *notes]
        if drift := self._runner.drift:
            notes.append(f"Drift: {drift.message}")
        reporter.write_line("\n".join(notes))
        reporter.write_sep("=", "verdicts")
        reporter.write_line(terminal.verdict_table(report.claims, report.errors))
