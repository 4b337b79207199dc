"""Judges the selected claims, and turns each ending into a pytest outcome."""

import gc
import json
import pickle
from collections.abc import Generator
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import attrs
import pytest

from claimsuite.claim import discovery
from claimsuite.errors import ClaimsuiteError
from claimsuite.plugin.flags import given
from claimsuite.plugin.items import SEE_THE_MESSAGE, ClaimItem, address
from claimsuite.plugin.progress import Watcher
from claimsuite.report import terminal
from claimsuite.report.plan import describe
from claimsuite.results import record
from claimsuite.results.deriving import derive
from claimsuite.results.document import ClaimReport, NoVerdict
from claimsuite.results.evidence import ClaimEvidence
from claimsuite.results.findings import gather
from claimsuite.results.replicating import OUTDATED, disagreement, first_run_of, recorded_spread
from claimsuite.results.sources import add_sources
from claimsuite.study.asking import Crashed, OutOfTime
from claimsuite.study.drift import Drift, check_drift
from claimsuite.study.options import Options
from claimsuite.study.plan import make_plan
from claimsuite.study.schedule import Ending, Study
from claimsuite.study.trial import Finding
from claimsuite.text import plain
from claimsuite.usercode.describe import shown_path
from claimsuite.verdicts import Outcome

MESSAGE = pytest.StashKey["Message"]()


@attrs.frozen
class Message:
    """What a claim tells the summary."""

    runs: dict[str, bool]
    """Whether each run that the claim used had to be trained, and was not cached, by its key."""
    claim: ClaimReport | None = None
    evidence: ClaimEvidence | None = None
    record: Path = Path()
    remark: str = ""
    """Why the claim fails in pytest, where its verdict is not the reason. For an error, it is the message."""
    error: NoVerdict | None = None
    """This leaves out the message, so it may be stored."""


class Runner:
    def __init__(self, config: pytest.Config) -> None:
        self._config, self._flags = config, config.option
        try:
            self._options = Options(**given(config.option, list(attrs.fields_dict(Options))))
        except ClaimsuiteError as error:
            raise pytest.UsageError(str(error)) from None
        self._distributed = hasattr(config, "workerinput") or config.pluginmanager.has_plugin("dsession")
        if self._distributed and (self._flags.claim_plan or self._flags.claim_drift):
            raise pytest.UsageError(
                "--claim-plan and --claim-drift look at all claims together: leave out -n."
            )
        if self._options.gpu and not self._flags.claim_plan:
            raise pytest.UsageError("--claim-gpu names a card to plan for, so it needs --claim-plan.")
        self._endings: dict[str, Ending] = {}
        self._stack = ExitStack()
        self.drift: Drift | None = None
        self.plan: str | None = None
        self.interrupted = False

    @cached_property
    def _study(self) -> Study:
        reporter = None if self._distributed else self._config.pluginmanager.get_plugin("terminalreporter")
        try:
            study = self._stack.enter_context(Study(self._options))
        except ClaimsuiteError as error:
            raise pytest.UsageError(str(error)) from None
        if reporter:
            watcher = Watcher(reporter)
            study.on_progress, study.on_look = watcher.progress, watcher.look
            self._stack.callback(watcher.erase)
        return study

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        """Judge all claims together before pytest visits them. An xdist worker gets them one at a time."""
        broken = session.testsfailed and not self._flags.continue_on_collection_errors
        if self._distributed or broken or self._flags.collectonly or self._flags.setuponly:
            return None
        items = [item for item in session.items if isinstance(item, ClaimItem)]
        claims = {item.nodeid: item.claim for item in items}
        try:
            if self._flags.claim_plan:
                plan = make_plan(claims, self._study, {item.nodeid: self._spread(item) for item in items})
                self.plan, session.testsfailed = describe(plan), session.testsfailed + plan.errors
                return True
            self._endings = self._study.judge(claims)
            if (
                self._study.clock.interruption
            ):  # The claims are reported as they stand, and no other test runs.
                self.interrupted, session.items = True, [*items]
            elif self._flags.claim_drift:
                findings = [ending for ending in self._endings.values() if isinstance(ending, Finding)]
                self.drift = check_drift(self._study, findings)
                session.testsfailed += self.drift.found
        except ClaimsuiteError as error:
            raise pytest.UsageError(str(error)) from None
        finally:
            self._stack.close()
        return None

    def _spread(self, item: ClaimItem) -> float | None:
        scale = self._options.scale or item.claim.default_scale
        with suppress(ClaimsuiteError):  # Judging the claim says what is wrong with its record.
            entries = record.read_record(discovery.home(item.path) / record.FILE).of(item.claim_id)
            return recorded_spread(" ".join([scale, *self._options.override_flags]), entries)
        return None

    def pytest_unconfigure(self) -> None:
        gc.freeze()  # pytest collects garbage several times as it ends, and need not walk the results.
        self._stack.close()

    def conclude(self, item: ClaimItem) -> None:
        study = self._study
        if item.nodeid not in self._endings:
            self._endings |= study.judge({item.nodeid: item.claim})
            if study.clock.interruption:
                raise study.clock.interruption
        ending = self._endings[item.nodeid]
        runs = {key: key in study.trained for key in study.runs[item.nodeid]}
        if not isinstance(ending, Finding):
            _end_without_verdict(item, ending, runs)
        try:
            evidence = gather(
                ending, item.claim_id, address(self._config, item.path, item.name), item.functions
            )
            add_sources(evidence, discovery.home(item.path), item.sources)
            claim = derive(evidence, series=())
        except Exception as error:  # Arms that the criterion leaves out meet the user's metric only here.
            _end_without_verdict(item, Crashed.of(error), runs)
        path, recorded, remark, note = discovery.home(item.path) / record.FILE, None, "", ""
        try:
            entries = record.read_record(path).of(claim.id)
        except ClaimsuiteError as error:
            remark = str(error).replace(str(path), shown_path(path))
        else:
            entry = entries.get(claim.setting) or entries.get(first_run_of(claim.setting))
            recorded = entry and entry["verdict"].value
            if self._flags.claim_strict and (cause := disagreement(claim, entries)):
                remark = f"This fails --claim-strict, as {cause}."
            if self._flags.claim_strict and entry and record.is_outdated(entry, claim):
                note = OUTDATED
        item.stash[MESSAGE] = Message(runs, claim, evidence, path, f"{remark} {note}".strip())
        item.user_properties += _properties(claim)
        self._settle(claim, recorded, remark and f"{remark} {note}".strip())

    def _settle(self, claim: ClaimReport, recorded: str | None, remark: str) -> None:
        verdict = claim.verdict.verdict
        headline = plain(terminal.headline(claim))
        statement = plain(f"{claim.verdict.statement} {claim.verdict.assumption}".strip())
        if remark:
            pytest.fail(f"{headline}: {statement}\n{plain(remark)}", pytrace=False)
        if verdict == Outcome.INCONCLUSIVE:
            pytest.skip(
                f"{headline}: {', '.join(dict.fromkeys(reason.check for reason in claim.verdict.reasons))}"
            )
        if verdict == Outcome.NOT_REPRODUCED:
            # A replication may decide what the record left open.
            agrees = recorded == verdict or (self._options.first_seed and recorded == Outcome.INCONCLUSIVE)
            if (agrees or self._flags.claim_record) and not self._flags.runxfail:
                # `pytest.xfail` would have pytest render a traceback of its own code, which is slow.
                raise pytest.xfail.Exception(f"{headline}, which agrees with the record", pytrace=False)
            pytest.fail(
                f"{headline}: {statement}\n--claim-record makes this an expected failure.", pytrace=False
            )

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        if report.when == "call" and MESSAGE in item.stash:
            report.claimsuite = pickle.dumps(item.stash[MESSAGE])  # Only plain values cross xdist.
            if isinstance(report.longrepr, tuple):  # JUnit would name our own file, by its whole path.
                report.longrepr = (shown_path(item.path), 1, report.longrepr[2])
        return report


def _end_without_verdict(item: ClaimItem, ending: Crashed | OutOfTime, runs: dict[str, bool]) -> NoReturn:
    crashed = isinstance(ending, Crashed)
    summary = plain(f"{ending.summary.rstrip('.')}. {SEE_THE_MESSAGE}" if crashed else ending.summary)
    error = NoVerdict(item.claim_id, "ERROR" if crashed else "UNFINISHED", summary)
    item.stash[MESSAGE] = Message(runs, remark=plain(ending.message), error=error)
    if crashed:
        raise pytest.fail.Exception(f"ERROR, no verdict: {summary}", pytrace=False) from None
    pytest.skip(summary)


def _properties(claim: ClaimReport) -> list[tuple[str, str]]:
    """Return what a JUnit file says of the claim."""
    fields = claim.verdict.to_json()
    brief = ("name", "holds", "effect", "interval", "tested")
    properties = {
        "verdict": fields["verdict"],
        "scale": claim.scale,
        "effect": json.dumps(fields["effect"]),
        "interval": json.dumps(fields["interval"]),
        "reasons": ",".join(reason.check for reason in claim.verdict.reasons),
        "headline": terminal.headline(claim),
        "rivals": json.dumps([{name: rival[name] for name in brief} for rival in fields["rivals"]]),
    }
    return list(properties.items())
