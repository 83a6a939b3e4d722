import re
import subprocess
from pathlib import Path

import pytest
from bundle_format import unpack

TESTS = Path(__file__).parent.parent
KERNEL_FAULTS = TESTS / "cuda/programs/kernel_faults.cu"
SAVED_STATE = TESTS / "bundles/programs/saved_state.cu"
ONLY_WARNS = "read_is_dropped_by_a_recursion"
FAULTS = sorted(set(re.findall(r"^CASE\((\w+)\)", KERNEL_FAULTS.read_text(), re.MULTILINE)) - {ONLY_WARNS})


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "new" / "my faults"


@pytest.fixture
def run_case(cuwhy_run, nvcc, folder):
    def run(source, *words):
        return cuwhy_run(nvcc(source), *words, options=["--gpus", "2", "--bundle", folder])

    return run


@pytest.mark.parametrize("name", FAULTS)
def test_every_kind_of_fault_replays(run_case, replay, name):
    finding = run_case(KERNEL_FAULTS, name).first
    replay(finding["bundle"]["path"]).assert_reproduces(finding)


def test_a_bundle_stores_no_secret(run_case, replay, monkeypatch):
    monkeypatch.setenv("CUWHY_TEST", "test_hub[gpt2-token=made-up]")
    finding = run_case(KERNEL_FAULTS, FAULTS[0]).first
    assert unpack(finding["bundle"]["path"])[0]["finding"]["test"] == "test_hub[gpt2-token=REDACTED]"
    replay(finding["bundle"]["path"]).assert_reproduces(finding)


def test_a_bundle_never_becomes_machine_code(run_case, replay, tmp_path, monkeypatch):
    witness = tmp_path / "witness.so"
    source = TESTS / "bundles/programs/code_witness.cpp"
    subprocess.run(["c++", "-shared", "-fPIC", "-o", witness, source], check=True)
    monkeypatch.setenv("LD_PRELOAD", str(witness))
    monkeypatch.setenv("CUWHY_COMPILE", "always")
    run = run_case(SAVED_STATE, "many_blocks_change_their_input")
    assert ("new machine code" in run.stderr) == ("avx2" in Path("/proc/cpuinfo").read_text())
    again = replay(run.first["bundle"]["path"])
    again.assert_reproduces(run.first)
    assert "new machine code" not in again.stderr


def test_a_warning_gets_no_bundle(run_case):
    finding = run_case(KERNEL_FAULTS, ONLY_WARNS).first
    assert (finding["severity"], finding.get("bundle")) == ("warning", None)


@pytest.mark.parametrize(
    ("name", "code", "offset"),
    [
        ("bad_id", "out-of-bounds", 4 * 777),
        ("bad_id_in_pinned_memory", "out-of-bounds", 4 * 777),
        ("bad_id_in_managed_memory", "out-of-bounds", 4 * 777),
        ("bad_id_on_a_peer", "out-of-bounds", 4 * 777),
        ("pointers_in_memory", "out-of-bounds", 4 * 777),
        ("far_from_a_pointer_in_memory", "out-of-bounds", 4 << 45),
        ("freed_pointer_in_memory", "use-after-free", 4),
        ("variables_set_by_the_host", "out-of-bounds", 4 * 777),
        ("changes_its_input", "out-of-bounds", 4 * 777),
        ("many_blocks_change_their_input", "out-of-bounds", 4 * 777),
    ],
)
def test_memory_comes_back_as_it_was_before_the_launch(run_case, replay, name, code, offset):
    finding = run_case(SAVED_STATE, name).first
    assert (finding["code"], int(finding["access"]["offset"])) == (code, offset)
    replay(finding["bundle"]["path"]).assert_reproduces(finding)


def test_the_report_names_the_file_and_the_data_in_it(run_case, folder):
    run = run_case(SAVED_STATE, "bad_id")
    (path,) = folder.iterdir()
    assert re.fullmatch(r"out-of-bounds-gather-[0-9a-f]{8}\.cuwhy", path.name)
    # Three pointers, the ids, the table, and `out`, which the block reaches when it is tried with a good id.
    user_bytes = 3 * 8 + 16 + 40 + 16
    assert run.first["bundle"] == {"path": str(path), "size": path.stat().st_size, "user_bytes": user_bytes}
    assert f"bundle: cuwhy replay '{path}'" in run.stderr
    assert f"holds {user_bytes} bytes of your program's data" in run.stderr
    assert path.stat().st_mode & 0o077 == 0
    manifest, data = unpack(path)
    assert len(data) == manifest["launch"]["ptx"]["size"] + user_bytes


def test_repeats_and_processes_share_one_bundle(cuwhy_run, nvcc, replay, folder):
    twice = ["sh", "-c", '"$0" "$1"; "$0" "$1"', nvcc(SAVED_STATE), "two_faults_many_times"]
    findings = cuwhy_run(*twice, options=["--bundle", folder]).findings
    assert [finding["count"] for finding in findings] == [10, 10]
    assert sorted(map(str, folder.iterdir())) == sorted(finding["bundle"]["path"] for finding in findings)
    for finding in findings:
        replay(finding["bundle"]["path"]).assert_reproduces(finding)


@pytest.mark.parametrize("name", ["thousands_of_threads", "flag_set_behind", "lock_never_released"])
def test_a_correct_program_leaves_nothing(run_case, folder, name):
    run_case(KERNEL_FAULTS, name, "fixed").assert_clean()
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("reaches_a_huge_table", "it needs 1.50 GiB of data, and a bundle holds up to 1.00 GiB"),
        ("bad_copy", "there are bundles only for faults in kernels and for broken preconditions"),
    ],
)
def test_an_error_without_a_bundle_says_why(run_case, folder, name, reason):
    run = run_case(SAVED_STATE, name)
    assert (run.status, "bundle" in run.first, list(folder.iterdir())) == (66, False, [])
    assert f"no bundle was saved: {reason}" in run.first["notes"]


def test_only_what_the_launch_reached_counts(run_case, replay):
    finding = run_case(SAVED_STATE, "never_reaches_a_huge_table").first
    assert finding["bundle"]["user_bytes"] == 3 * 8
    replay(finding["bundle"]["path"]).assert_reproduces(finding)


def test_a_failure_to_save_keeps_the_finding(cuwhy_run, nvcc, folder):
    command = ["sh", "-c", 'rmdir "$1"; "$0" bad_id', nvcc(SAVED_STATE), folder]
    run = cuwhy_run(*command, options=["--bundle", folder])
    assert (run.status, run.first["code"], "bundle" in run.first) == (66, "out-of-bounds", False)
    assert f"no bundle was saved: cannot write in `{folder}`: No such file or directory" in run.stderr


@pytest.mark.parametrize(
    ("name", "reason"), [("file/below", "cannot make"), ("/proc", "cannot write in"), ("", "is empty")]
)
def test_a_bad_folder_is_refused_before_the_job(cuwhy_path, tmp_path, name, reason):
    (tmp_path / "file").touch()
    command = [cuwhy_path, "run", "--bundle", name, "touch", "started"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert (result.returncode, (tmp_path / "started").exists()) == (125, False)
    assert reason in result.stderr


@pytest.mark.slow
def test_tensor_names_come_back_without_python(cuwhy_run, torch_python, nvcc, replay, folder):
    programs = TESTS / "pytorch/programs"
    library = nvcc(programs / "gather_rows.cu", "-shared", "-Xcompiler", "-fPIC")
    command = (torch_python("torch-release"), programs / "named_tensors.py", library)
    # An operator's bundle does need Python.
    findings = [
        each for each in cuwhy_run(*command, options=["--bundle", folder]).findings if "kernel" in each
    ]
    assert len(findings) == 7
    assert "`self.table`" in findings[0]["message"]
    for finding in findings:
        replay(finding["bundle"]["path"], "--python", "no-such-python").assert_reproduces(finding)
