"""The kernel inside a graph or a library, by markers and by the driver's log; and the self-test."""

import subprocess
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture(scope="module")
def graphs(nvcc):
    return nvcc(PROGRAMS / "guarded.cu", "-lcublas")


@pytest.fixture(scope="module")
def faults(nvcc, cuwhy_path):
    driver = cuwhy_path.parent.parent / "lib/cuwhy/search"
    return nvcc(PROGRAMS / "faults.cu", "-lcublas", "-lcuda", f"-L{driver}")


def test_a_captured_kernel_has_its_own_line_and_the_replays(recorded, graphs, marked, place):
    (finding,) = recorded(graphs, "wild_in_a_graph").findings
    assert (finding["kernel"], place(finding)) == (
        "store(int*, long)",
        marked("guarded.cu", "wild_in_a_graph"),
    )
    replays = [place(each) for each in finding["related"] if each["role"] == "replay"]
    assert replays == [marked("guarded.cu", "the_replay")]
    recorded(graphs, "wild_in_a_graph", "fixed").assert_clean()


def test_a_graph_without_markers_points_to_the_drivers_log(recorded, graphs, marked, place):
    (finding,) = recorded(graphs, "wild_in_a_graph", options=["--without", "graph-markers"]).findings
    assert "kernel" not in finding and place(finding) == marked("guarded.cu", "the_replay")
    assert any("cuwhy record --exception-log --" in text for text in finding["help"])


@pytest.mark.parametrize(
    ("case", "message"),
    [
        # This program lists its graph's nodes, so none are added.
        ("in_a_graph", "kernel `store`, in a CUDA graph, accessed an illegal address"),
        ("beside_another", "kernel `store` accessed an illegal address"),
    ],
)
def test_the_drivers_log_names_the_kernel(recorded, faults, marked, place, tmp_path, case, message):
    run = recorded(faults, case, options=["--exception-log"], cwd=tmp_path)
    assert (run.first["message"], place(run.first)) == (message, marked("faults.cu", case))
    assert ": status 700" in run.stderr and not list(tmp_path.glob("core*"))


def test_a_process_that_outlives_the_recording_can_still_write(cuwhy_path, tmp_path):
    script = "(while test -d $CUWHY_RECORDING; do sleep 0.1; done; echo late >&2; touch done) &"
    command = [cuwhy_path, "record", "--exception-log", "sh", "-c", script]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=60)
    assert result.stderr.endswith("late\n") and (tmp_path / "done").exists()


@pytest.mark.parametrize(
    ("case", "kernel"), [("in_a_collective", "ncclDevKernel_Wait"), ("beside_a_collective", "store")]
)
def test_nccls_launches_are_seen_and_not_blamed_first(
    recorded, faults, marked, place, tmp_path, case, kernel
):
    library = tmp_path / "libnccl.so.2"
    subprocess.check_call(["cc", "-shared", "-fPIC", PROGRAMS / "nccl.c", "-o", library])
    finding = recorded(faults, case, env={"NCCL_PATH": library}).first
    assert finding["kernel"].startswith(kernel) and place(finding) == marked("faults.cu", case)


def test_the_self_test_passes_on_the_test_bed(cuwhy_run, cuwhy_path, tmp_path):
    run = cuwhy_run(cuwhy_path, "record", "--self-test", options=["--like-hardware"], cwd=tmp_path)
    assert run.report["program"]["exit_status"] == 0, run.stderr
    assert "fault on purpose" in run.stderr.splitlines()[0] and "9 of 9 work" in run.stderr
    assert not (tmp_path / "cuwhy-bundles").exists()
