"""Keeps each fault with the test that made it.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import contextlib
import os
import types
from typing import Any

from pluggy import HookimplMarker

from cuwhy.boot import failures
from cuwhy.compat import libraries
from cuwhy.native import journal

hook = HookimplMarker("pytest")
suite = types.SimpleNamespace(ran=0, skipped=0, work_before=0)


@hook(hookwrapper=True)
def pytest_runtest_protocol(item: Any) -> Any:
    # The core library reads it, in this process and in those that the test starts.
    os.environ[failures.TEST_VARIABLE] = item.nodeid.replace("\0", "")
    yield
    os.environ.pop(failures.TEST_VARIABLE, None)


@hook(trylast=True)
def pytest_runtest_call() -> None:
    """Runs after a test that has passed so far."""
    __tracebackhide__ = True
    failures.collect_faults()


@hook(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(call: Any) -> Any:
    report = (yield).get_result()
    if report.failed and call.excinfo is not None:
        failures.log(call.excinfo.value, "test")
    suite.skipped += report.skipped
    suite.ran += call.when == "call" and not report.skipped
    if call.when == "teardown":
        # The test's outcome is settled, and the device has recorded the fault.
        with contextlib.suppress(RuntimeError):
            failures.collect_faults()


@hook
def pytest_collectreport(report: Any) -> None:
    suite.skipped += report.skipped


@hook
def pytest_collection_finish() -> None:
    suite.work_before = journal.work_so_far()


@hook
def pytest_sessionfinish() -> None:
    journal.append_suite(suite.ran, suite.skipped, suite.work_before)


def install() -> None:
    libraries.add_pytest_plugin(__name__)
