"""A suite whose tests were all skipped has checked nothing, whatever its fixtures did."""

from __future__ import annotations

import functools
import sys
from typing import Any


def install() -> None:
    runner = sys.modules["unittest.runner"].TextTestRunner
    run = runner.run

    @functools.wraps(run)
    def run_and_count(self: Any, test: Any) -> Any:
        from cuwhy.native import journal

        work_before = journal.work_so_far()
        result = run(self, test)
        # A class or a module that is skipped in its fixture is no test that was started.
        started = [case for case, _ in result.skipped if isinstance(case, sys.modules["unittest"].TestCase)]
        journal.append_suite(max(result.testsRun - len(started), 0), len(result.skipped), work_before)
        return result

    runner.run = run_and_count
