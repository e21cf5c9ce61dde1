"""Holds each test to the findings that arose in it."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from typing import Any, Generator, Iterable

import pytest

from launchcheck import Finding, command
from launchcheck.regions import Region
from launchcheck.reports import summary_lines

FAILING = {"error": {"error"}, "warning": {"error", "warning"}, "never": set()}
SPEAKS_OF_CUDA = re.compile(r"cuda|cublas|cudnn|nccl|illegal (memory access|instruction)|device-side", re.IGNORECASE)


@dataclass
class Tail:
    """What is told at the end of the session. A worker of pytest-xdist sends its own to the controller."""

    failures: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


class Judge:
    def __init__(self, config: pytest.Config) -> None:
        fail_on = os.environ.get("LAUNCHCHECK_FAIL_ON") or "error"
        if fail_on not in FAILING:
            raise pytest.UsageError(f"LAUNCHCHECK_FAIL_ON takes error|warning|never, not {fail_on!r}")
        command.executable()  # It is remembered, for a test that clears PATH.
        self._config = config
        self._failing = FAILING[fail_on]
        self._region = Region(with_past=True)
        self._tail = Tail()
        self._rules_in_test: set[str] = set()
        self._faulted_in: str | None = None  # The test whose kernel cost this process its context.
        self._unjudged = 0
        self._is_in_test = False  # A report that is made meanwhile is a subtest's.

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logstart(self) -> None:
        self._judge_outside_tests()
        self._rules_in_test.clear()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self) -> Generator[None, Any, None]:
        self._is_in_test = True
        yield
        self._is_in_test = False

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        guilty = self._faulted_in if self._faulted_in != item.nodeid else None
        findings, met_old_fault = self._news(item.nodeid)
        self._rules_in_test.update(finding.rule for finding in findings)
        expected = {rule for marker in item.iter_markers("launchcheck_expect") for rule in marker.args}
        complaints = self._complaints([each for each in findings if each.rule not in expected], item.nodeid)
        if call.when == "call" and call.excinfo is None and not self._is_in_test:
            complaints += [
                f"launchcheck expected {rule}, and found none" for rule in sorted(expected - self._rules_in_test)
            ]
        text = "\n\n".join(complaints)
        fails_for_it = bool(text) and (call.excinfo is None or call.excinfo.errisinstance(pytest.skip.Exception))
        if fails_for_it:
            # As an exception, it meets xfail, --pdb and --maxfail as any other failure does.
            try:
                pytest.fail(text, pytrace=False)
            except pytest.fail.Exception:
                call.excinfo = pytest.ExceptionInfo.from_current()

        report: pytest.TestReport = (yield).get_result()
        if text and not report.failed and not hasattr(report, "wasxfail"):
            report.outcome, report.longrepr = "failed", text  # unittest has a way of its own to skip.
        if text and text.partition("\n")[0] not in report.longreprtext:
            report.sections.append(("launchcheck", text))
        if guilty and report.failed and not text and (met_old_fault or _is_cudas(call)):
            self._unjudged += 1
            report.outcome = "skipped"
            reason = f"launchcheck: this process lost its CUDA context to a fault in {guilty}"
            report.longrepr = (str(item.path), (item.location[1] or 0) + 1, reason)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        self._region.children.leave_out_later_processes()

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        tail = Tail(**getattr(node, "workeroutput", {}).get("launchcheck", {}))
        self._tail.failures += tail.failures
        self._tail.remarks += tail.remarks

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._judge_outside_tests()
        if self._unjudged:
            self._tail.failures.append(f"{self._unjudged} skipped for the fault in {self._faulted_in}")
        if hasattr(self._config, "workeroutput"):
            self._config.workeroutput["launchcheck"] = vars(self._tail)
            return
        self._tail.failures += self._complaints(self._region.unrecorded(), "a process with no record")
        if self._tail.failures and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("launchcheck")
        # Every worker imports every test, and so has the same findings from that.
        for text in dict.fromkeys(self._tail.remarks + self._tail.failures):
            terminalreporter.write_line(text + "\n")
        for line in summary_lines(self._region.children.run):
            terminalreporter.write_line(line)

    def _news(self, where: str) -> tuple[list[Finding], bool]:
        """The new findings, and whether a call has returned the error of a fault that was blamed already."""
        findings = []
        met_old_fault = False
        news = self._region.take()
        for finding in [*news, *news.suppressed]:
            if finding.rule == "kernel-fault" and finding.json.get("pid") == os.getpid():
                if self._faulted_in is not None:
                    met_old_fault = True
                    continue
                self._faulted_in = where
            findings.append(finding)
        return findings, met_old_fault

    def _complaints(self, findings: Iterable[Finding], where: str) -> list[str]:
        """The texts of those that fail. The others are kept for the end of the session."""
        complaints = []
        for finding in findings:
            if "suppressed_for" in finding.json:
                continue
            text = str(finding)
            if finding.severity in self._failing:
                complaints.append(text)
            elif not any(remark.endswith(text) for remark in self._tail.remarks):
                self._tail.remarks.append(f"In {where}:\n{text}")
        return complaints

    def _judge_outside_tests(self) -> None:
        where = "code outside any test"
        self._tail.failures += [f"In {where}:\n{text}" for text in self._complaints(self._news(where)[0], where)]


def _is_cudas(call: pytest.CallInfo[None]) -> bool:
    """Some calls that fail with a lost context are not hooked, so only the exception tells of them."""
    if call.excinfo is None or call.excinfo.errisinstance(AssertionError):
        return False
    return SPEAKS_OF_CUDA.search(call.excinfo.exconly()) is not None
