"""`clean` is earned: every process that used the device ended well, was fully checked, and did some work."""

import os
import signal
import subprocess

import pytest

WRAPPERS = {
    "pipe": '"$@" | cat',
    "script": '"$@"; echo done',
    "background": '"$@" & wait',
    "orphan": '("$@" &); sleep 1',
}


@pytest.fixture(scope="module")
def program(cases):
    return cases("endings.cu")


@pytest.fixture
def in_shell(cuwhy_run, program):
    def run(script, *words, **settings):
        return cuwhy_run("sh", "-c", script, "sh", program.program, *words, **settings)

    return run


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("segfault", "was killed by signal 11"),
        ("killed", "was killed by signal 9"),
        ("bad_status", "exited with status 4"),
        ("bad_status_without_handlers", "exited with status 5"),
    ],
)
def test_a_process_is_judged_by_its_own_end(in_shell, wrapper, name, ending):
    run = in_shell(WRAPPERS[wrapper], name)
    assert (run.status, run.verdict) == (0, "incomplete")
    (told,) = run.report["bad_endings"]
    assert ending in told and name in told and told in run.stderr
    in_shell(WRAPPERS[wrapper], name, "fixed").assert_clean()


def test_a_probe_that_fails_does_not_count(in_shell):
    in_shell('"$1" counts_gpus_and_fails; "$1" works').assert_clean()


def test_a_secret_in_a_dead_processs_command_is_masked(in_shell, tmp_path):
    (tmp_path / "job.sh").write_text('exec -a "train --hf_token made-up-value" "$1" bad_status')
    run = in_shell('bash job.sh "$1" | cat', cwd=tmp_path)
    assert "REDACTED" in run.report["bad_endings"][0]
    assert "made-up" not in run.stderr + str(run.report)


def test_a_program_that_gives_the_gpu_no_work_is_not_clean(program):
    run = program.run("counts_gpus")
    assert (run.status, run.verdict) == (0, "incomplete")
    assert "no work" in run.report["why_incomplete"]


@pytest.mark.parametrize(
    ("name", "status"), [("works", 0), ("counts_gpus", 125), ("bad_status", 4), ("overruns", 66)]
)
def test_require_clean_fails_every_other_verdict(program, name, status):
    assert program.run(name, options=["--require-clean"]).status == status


def test_a_job_that_is_stopped_and_exits_with_0_is_not_clean(cuwhy_path, program, read_report, tmp_path):
    command = [cuwhy_path, "run", "--report", tmp_path / "r.json", program.program, "stops_politely"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGTERM)
    assert (process.returncode, read_report(tmp_path / "r.json")["verdict"]) == (0, "incomplete")


def test_a_process_that_its_script_stops_is_not_clean(in_shell):
    script = '"$@" | { read pid; [ "$pid" = finished ] || kill "$pid"; }'
    (told,) = in_shell(script, "stops_politely").report["bad_endings"]
    assert "stopped early by signal 15" in told
    in_shell(script, "stops_politely", "fixed").assert_clean()


def test_a_finding_that_cannot_be_written_down_is_missed_aloud(program):
    run = program.run("overruns_without_descriptors")
    assert (run.status, run.verdict) == (125, "incomplete")
    assert "findings may be lost" in run.stderr
    program.assert_passes("overruns_without_descriptors", "fixed")


def test_deleted_records_are_missed_aloud(in_shell):
    run = in_shell('"$1" overruns; rm -r "$CUWHY_SESSION"/journals/* "$CUWHY_SESSION"/options.json')
    assert (run.status, run.verdict) == (125, "incomplete")
    assert "was deleted during the run" in run.stderr


@pytest.mark.parametrize(
    "launcher", ["env -i", "env -u LD_PRELOAD", "LD_PRELOAD=libm.so.6 LD_LIBRARY_PATH=/usr/lib"]
)
def test_a_launcher_cannot_drop_the_virtual_device(in_shell, launcher):
    script = f'"$1" works; {launcher} "$@"; true'
    assert in_shell(script, "overruns").first["code"] == "out-of-bounds"
    in_shell(script, "overruns", "fixed").assert_clean()


def test_a_launchers_own_libraries_are_kept(in_shell):
    run = in_shell("LD_PRELOAD=libm.so.6 LD_LIBRARY_PATH=/mine printenv LD_PRELOAD LD_LIBRARY_PATH")
    assert [line.rpartition(":")[2] for line in run.stdout.split()] == ["libm.so.6", "/mine"]


def test_a_refused_launch_that_nobody_checks_is_an_error(program):
    assert (
        "nothing checked this launch"
        in program.assert_blamed("unchecked_launch", "invalid-launch")["notes"][0]
    )


def test_a_launch_is_unchecked_if_a_later_error_took_its_place(program):
    run = program.run("launch_error_replaced")
    assert (run.status, run.first["code"]) == (66, "invalid-launch")


def test_a_rewritten_source_needs_no_second_stream(program):
    program.assert_blamed("pinned_rewritten_in_one_stream", "stream-race")


@pytest.mark.parametrize(
    ("name", "severity"), [("unchecked_empty_launch", "warning"), ("launch_tried_again", "note")]
)
def test_a_refused_launch_that_loses_nothing_is_no_error(program, name, severity):
    run = program.run(name)
    run.assert_clean()
    assert [finding["severity"] for finding in run.findings] == [severity]


def test_nothing_is_blamed_for_what_a_skipped_launch_did_not_write(program):
    run = program.run("index_from_skipped_launch")
    assert (run.status, run.verdict, run.findings) == (125, "incomplete", [])
    assert "what ran after" in run.stderr
    program.assert_passes("index_from_skipped_launch", "fixed")


def test_a_fault_before_a_skipped_launch_stands(program):
    assert program.run("fault_before_skipped_launch").first["code"] == "out-of-bounds"


def test_a_recording_without_a_gpu_is_not_clean(cuwhy_path, program, read_report, tmp_path):
    command = [
        cuwhy_path,
        "record",
        "--report",
        tmp_path / "r.json",
        program.program,
        "unchecked_empty_launch",
    ]
    script = ["sh", "-c", '"$@"; true', "sh"]
    env = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    for words in (command, [*command[:4], *script, *command[4:]]):
        subprocess.run(words, env=env, cwd=tmp_path, capture_output=True)
        assert read_report(tmp_path / "r.json")["verdict"] == "incomplete"
