from pathlib import Path

import pytest

SOURCE = (Path(__file__).parent / "programs/streams.py").read_text().splitlines()
OPTIONS = ("--gpus", "2")

pytestmark = pytest.mark.parametrize("mode", [("torch-2.10", "kernels"), ("torch-release", "auto")])


def test_each_missing_order_is_found_at_its_line(torch_run, outcomes_of, mode):
    run = torch_run(*mode, "streams.py", options=OPTIONS)
    assert not any(outcomes_of(run).values())
    assert {finding["code"] for finding in run.findings} == {"stream-race"}
    causes = {
        SOURCE[finding["location"]["line"] - 1].rpartition("# ")[2]: [c["id"] for c in finding["causes"]]
        for finding in run.findings
    }
    assert causes == {
        "side_stream_does_not_wait": [],
        "result_is_read_too_early": [],
        "columns_overlap": [],
        "prefetcher": ["stream-lifetime"],
        "pinned_buffer_is_reused": ["stream-lifetime"],
    }, run.stderr
    assert "record_stream" in run.stderr


def test_the_twins_are_silent(torch_run, outcomes_of, mode):
    run = torch_run(*mode, "streams.py", "fixed", options=OPTIONS)
    assert not any(outcomes_of(run).values())
    run.assert_clean()
