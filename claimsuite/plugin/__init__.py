"""The pytest plugin. It loads in every pytest run, so the rest is imported only once a claim is found."""

from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from claimsuite.claim import discovery
from claimsuite.errors import DeclarationError, summarise
from claimsuite.plugin.flags import add_flags
from claimsuite.plugin.items import SEE_THE_MESSAGE, ClaimFile, ClaimItem
from claimsuite.text import plain


def pytest_addoption(parser: pytest.Parser) -> None:
    add_flags(parser)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    # pytest itself collects a file that is named on the command line or looks like a test.
    if parent.session.isinitpath(file_path) or _looks_like_a_test(file_path, parent.config):
        return None
    if discovery.claims_root(file_path) and discovery.may_hold_claims(file_path):
        return ClaimFile.from_parent(parent, path=file_path)
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makemodule(module_path: Path, parent: pytest.Collector) -> pytest.Module | None:
    if not _looks_like_a_test(module_path, parent.config) and discovery.may_hold_claims(module_path):
        return ClaimFile.from_parent(parent, path=module_path)
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(collector: pytest.Collector, name: str, obj: object) -> list[ClaimItem] | None:
    if not isinstance(collector, pytest.Module):
        return None
    named = collector.session.isinitpath(collector.path)
    try:
        found = list(discovery.claims_in(name, obj))
    except DeclarationError as error:
        raise collector.CollectError(plain(str(error))) from error
    # A file that pytest alone would pass over holds no tests, even if an arm is called `test_scores`.
    only_claims = isinstance(collector, ClaimFile) and not named
    if only_claims or (found and (named or discovery.claims_root(collector.path))):
        return [ClaimItem.from_parent(collector, name=name, claim=claim) for name, claim in found]
    return None


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Generator[None, Any, Any]:
    """An error's message and its line of source may hold a key. JUnit leaves out a report's sections."""
    report = yield
    if report.failed and getattr(collector.config.option, "xmlpath", None) and _is_ours(collector):
        raised = getattr(report, "call", None)
        kind = summarise(raised.excinfo.value) if raised and raised.excinfo else "An error"
        report.sections.append(("the message", str(report.longrepr)))
        report.longrepr = f"{kind}. {SEE_THE_MESSAGE}"
    return report


def _is_ours(collector: pytest.Collector) -> bool:
    is_near = collector.session.isinitpath(collector.path) or discovery.claims_root(collector.path)
    return bool(is_near) and discovery.may_hold_claims(collector.path)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(
    config: pytest.Config, items: list[pytest.Item]
) -> Generator[None, Any, Any]:
    result = yield  # after -k has chosen
    first: dict[object, pytest.Item] = {}
    for item in items:
        first.setdefault(item.claim if isinstance(item, ClaimItem) else item, item)
    if any(isinstance(item, ClaimItem) for item in items):
        items[:] = first.values()  # a claim held by two variables runs once
        _leave_out_claims_of_other_scales(config, items)
        _activate(config, [item.nodeid for item in items if isinstance(item, ClaimItem)])
    return result


def _leave_out_claims_of_other_scales(config: pytest.Config, items: list[pytest.Item]) -> None:
    """If no claim can be judged at this scale, they all stay, so that each can say what is missing."""
    claims = [item for item in items if isinstance(item, ClaimItem)]
    lacking = [item for item in claims if item.claim.needs_another_scale(config.option.claim_scale)]
    if 0 < len(lacking) < len(claims):
        config.hook.pytest_deselected(items=lacking)
        items[:] = [item for item in items if item not in lacking]
        if reporter := config.pluginmanager.get_plugin("terminalreporter"):
            reporter.write_line(f"\nclaimsuite: claims left out as they need another scale: {len(lacking)}")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_node_collection_finished(node: Any, ids: list[str]) -> None:
    """Under xdist the controller collects nothing, but it is the one that prints and records."""
    files = {node.config.rootpath / address.partition("::")[0] for address in ids}
    named = {Path(argument.partition("::")[0]).resolve() for argument in node.config.args}
    if any(map(discovery.claims_root, files | named)) or any(
        path.is_file() and discovery.may_hold_claims(path) for path in named
    ):
        _activate(node.config, ids)


def _looks_like_a_test(file: Path, config: pytest.Config) -> bool:
    return any(file.match(pattern) for pattern in config.getini("python_files"))


def _activate(config: pytest.Config, ids: list[str]) -> None:
    if not config.pluginmanager.has_plugin("claimsuite-summary"):
        from claimsuite.plugin.runner import Runner
        from claimsuite.plugin.summary import Summary, refuse_clashes

        refuse_clashes(config, ids)
        runner = Runner(config)
        config.pluginmanager.register(runner, "claimsuite-runner")
        config.pluginmanager.register(Summary(config, runner), "claimsuite-summary")
