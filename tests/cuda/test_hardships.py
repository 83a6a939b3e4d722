"""Full disks, killed processes, forks and threads: the report stays true, and nothing is left behind."""

import contextlib
import os
import shlex
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

# A limit on the size of files makes writes fail as a full disk does, and needs no privilege.
NO_ROOM = "trap '' XFSZ; ulimit -f {blocks}; exec {command}"


@pytest.fixture(scope="module")
def program(nvcc):
    return nvcc(Path(__file__).parent / "programs/load.cu")


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "scratch").mkdir()
    yield tmp_path / "scratch"
    assert list((tmp_path / "scratch").iterdir()) == []


@pytest.fixture
def run(cuwhy_run, scratch):
    return lambda *command: cuwhy_run(*command, env={"TMPDIR": scratch}, timeout=120)


def without_room(*command, blocks=0):
    return ["sh", "-c", NO_ROOM.format(blocks=blocks, command=shlex.join(map(str, command)))]


def test_one_fault_among_many_threads(run, program):
    faulty = run(program, "one_fault_among_threads")
    assert [(each["code"], each.get("count", 1)) for each in faulty.findings] == [("out-of-bounds", 1)]
    assert faulty.report["coverage"]["launches"] == 32 * 50
    run(program, "one_fault_among_threads", "fixed").assert_clean()


def test_fork_under_load(run, program):
    finished = run(program, "fork_under_load")
    finished.assert_clean()
    assert [(each["severity"], each["count"]) for each in finished.findings] == [("note", 20)]


def test_a_forked_child_inherits_no_lock(run, program):
    # A static is constructed only once in a process, so each run has one chance to fork in the middle.
    for _ in range(10):
        run(program, "fork_while_others_are_refused").assert_clean()


def test_a_killed_program_keeps_its_findings_and_is_never_clean(run, program):
    faulty = run(program, "killed_after_work")
    assert (faulty.status, faulty.first["code"]) == (66, "out-of-bounds")
    fixed = run(program, "killed_after_work", "fixed")
    assert (fixed.status, fixed.verdict) == (137, "incomplete")


def is_running(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/cmdline").read_bytes() != b""
    return False


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_sigkill_to_cuwhy_ends_its_job_and_no_other(cuwhy_path, program, scratch, kill):
    def start(script):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        env = {"TMPDIR": scratch, "PATH": os.defpath}
        command = [cuwhy_path, "run", "sh", "-c", script, program]
        return subprocess.Popen(command, env=env, text=True, start_new_session=True, **pipes)

    script = """
        sleep 100 & echo helper $!
        setsid sh -c 'echo daemon $$; exec sleep 100 >&-' &
        "$0" worker_that_never_ends & wait
    """
    with start('echo "$CUWHY_SESSION"; read line; "$0" one_launch') as other, start(script) as killed:
        others_folder = Path(other.stdout.readline().strip())
        pids = dict(killed.stdout.readline().split() for _ in range(3))
        kill(killed.pid, signal.SIGKILL)
        # The output ends when the last process that holds it has gone.
        killed.communicate(timeout=30)
        left = [name for name, pid in pids.items() if is_running(pid)]
        os.kill(int(pids["daemon"]), signal.SIGKILL)
        assert left == ["daemon"]
        assert list(scratch.iterdir()) == [others_folder]
        other.communicate("\n", timeout=60)
        assert other.returncode == 66


def test_sigkill_to_a_recording_leaves_no_markers(cuwhy_path, scratch):
    command = [cuwhy_path, "record", "sh", "-c", 'realpath "$CUWHY_RECORDING/markers"; sleep 100; true']
    env = {"TMPDIR": scratch, "PATH": os.defpath}
    with subprocess.Popen(command, env=env, text=True, stdout=subprocess.PIPE) as process:
        markers = Path(process.stdout.readline().strip())
        assert markers.stat().st_mode & 0o777 == 0o700
        process.kill()
        process.communicate(timeout=30)
    assert not markers.exists()


def test_sigkill_ends_a_process_that_is_in_the_middle_of_exec(cuwhy_path, scratch, tmp_path):
    script = tmp_path / "again.sh"
    script.write_text('exec sh "$0"')
    command = [cuwhy_path, "record", "sh", "-c", 'sh "$0" & echo $!; wait', script]
    # One look in seven finds it without an environment.
    for _ in range(20):
        with subprocess.Popen(
            command, env={"TMPDIR": scratch, "PATH": os.defpath}, stdout=subprocess.PIPE
        ) as job:
            pid = int(job.stdout.readline())
            job.kill()
            try:
                job.communicate(timeout=30)
            except subprocess.TimeoutExpired:
                os.kill(pid, signal.SIGKILL)
                raise
        assert not is_running(pid)


def test_a_daemon_that_uses_cuda_is_followed_to_its_end(run, program):
    assert run(program, "daemon_outlives_its_parent").first["code"] == "out-of-bounds"


def test_a_killed_child_keeps_its_findings(run, program):
    finished = run("sh", "-c", '"$0" killed_after_work; "$0" one_launch fixed', program)
    assert (finished.status, finished.report["program"]["exit_status"]) == (66, 0)


def test_runs_side_by_side_keep_apart(run, program):
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda words: run(program, "one_launch", *words), [[], ["fixed"]] * 3))
    assert [(each.status, each.report["coverage"]["launches"]) for each in runs] == [(66, 1), (0, 1)] * 3


def test_a_disk_that_fills_during_the_run_never_reads_as_clean(run, program):
    script = (
        shlex.join([str(program), "one_launch", "fixed"])
        + "; "
        + shlex.join(without_room(program, "one_launch"))
    )
    finished = run("sh", "-c", script)
    assert (finished.status, finished.verdict) == (125, "incomplete")
    assert "has room" in finished.report["unchecked"][0]["help"]
    assert "cannot write its journal" in finished.stderr


def test_a_disk_that_is_full_at_the_start_is_named(cuwhy_path, scratch):
    command = without_room(cuwhy_path, "run", "/bin/echo", "started")
    result = subprocess.run(command, env={"TMPDIR": scratch}, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (125, "")
    assert f"cannot write in `{scratch}`" in result.stderr


def test_a_report_that_does_not_fit_is_not_left_in_part(cuwhy_path, scratch):
    command = without_room(
        cuwhy_path, "run", "--report", scratch / "report.json", "/bin/true", "x" * 2000, blocks=1
    )
    result = subprocess.run(command, env={"TMPDIR": scratch}, capture_output=True, text=True)
    assert result.returncode == 125
    assert "cannot write the report" in result.stderr
