"""The recorder names the launch that faulted, however it was made."""

import signal
from pathlib import Path

import pytest

SOURCE = "faults.cu"


@pytest.fixture(scope="module")
def build(nvcc, cuwhy_path):
    source, driver = (
        Path(__file__).parent / "programs" / SOURCE,
        cuwhy_path.parent.parent / "lib/cuwhy/search",
    )
    return lambda *flags: nvcc(source, "-lcublas", "-lcuda", f"-L{driver}", *flags)


@pytest.fixture(scope="module")
def program(build):
    return build()


def related(finding, role):
    return [entry for entry in finding["related"] if entry["role"] == role]


def test_the_test_bed_reports_a_fault_at_an_innocent_line(cuwhy_run, program, marked):
    run = cuwhy_run(program, "same_kernel_thrice", options=["--like-hardware"])
    assert (run.status, run.findings, run.report["checks"]) == (1, [], [])
    assert f"line {marked(SOURCE, 'innocent')[1]}: status 700" in run.stderr


@pytest.mark.parametrize("case", ["small_overrun", "what_a_fault_leaves"])
def test_the_test_bed_behaves_as_a_gpu_and_never_reads_as_clean(cuwhy_run, program, case):
    run = cuwhy_run(program, case, options=["--like-hardware"])
    assert (run.status, run.verdict) == (0, "incomplete"), run.stderr


@pytest.mark.parametrize(
    ("case", "message", "note"),
    [
        ("same_kernel_thrice", "kernel `store` accessed", "grid (2,3,1) and block (5,1,1) and 64 bytes"),
        ("failed_assertion", "kernel `require_zero` failed an assertion", "the default stream of GPU 0"),
        ("second_stream", "kernel `store` accessed", "on stream 0x"),
        ("per_thread_stream", "kernel `store` accessed", "launch 2 of 2, on a thread's default stream"),
        ("second_device", "kernel `store` accessed", "of GPU 1"),
        ("after_a_reset", "kernel `store` accessed", "launch 2 of 3"),
        ("first_call", "kernel `store` accessed", "launch 1 of 1"),
        ("after_many_streams", "kernel `store` accessed", "launch 301 of 302"),
        ("after_wrapping", "kernel `store` accessed", "launch 17001 of 17002"),
        ("after_a_fork", "kernel `store` accessed", "launch 2 of 3"),
        ("never_asked", "kernel `store` accessed", "found it as the program ended"),
        ("never_asked_in_a_stream", "kernel `store` accessed", "found it as the program ended"),
        ("reset_unasked", "kernel `store` accessed", "launch 1 of 1"),
        ("reset_of_another_gpu", "kernel `store` accessed", "found it as the program ended"),
        ("reset_from_another_gpu", "kernel `store` accessed", "launch 1 of 1"),
        ("among_many_busy_streams", "kernel `store` accessed", "1 of the launches had no markers"),
        ("released_unasked", "kernel `store` accessed", "launch 1 of 1"),
        ("then_abort", "kernel `store` accessed", "launch 1 of 1"),
        ("library_call", "the library call `cublasSgemm_v2` accessed", "launch 2 of"),
        ("in_a_graph", "a CUDA graph accessed", "launch 1 of 2"),
        ("configured_launch", "kernel `store` accessed", "launch 1 of 2"),
        ("linked_driver", "kernel `poke` accessed", "the default stream"),
        ("by_dlsym", "kernel `poke` accessed", "the default stream"),
        ("by_proc_address", "kernel `poke` accessed", "a thread's default stream"),
        ("by_entry_point", "kernel `poke` accessed", "the default stream"),
    ],
)
def test_the_launch_and_its_line_are_named(recorded, program, marked, place, case, message, note):
    machine = ["--gpus", "2"] if case == "second_device" or "another_gpu" in case else []
    run = recorded(program, case, machine=machine)
    assert (run.status, len(run.findings)) == (66, 1), run.stderr
    assert run.first["message"].startswith(message)
    assert place(run.first) == marked(SOURCE, case)
    assert any(note in each for each in run.first["notes"]), run.stderr

    twin = recorded(program, case, "fixed", machine=machine)
    twin.assert_clean()
    assert (twin.findings, twin.stdout) == ([], "finished\n")


def test_the_error_and_the_call_that_got_it_are_named(recorded, program, marked, place):
    finding = recorded(program, "same_kernel_thrice").first
    assert (finding["code"], finding["error"]) == ("gpu-fault", "cudaErrorIllegalAddress")
    assert [place(entry) for entry in related(finding, "reported")] == [marked(SOURCE, "innocent")]


def test_unseen_work_is_placed_between_its_neighbours(recorded, program, marked, place):
    finding = recorded(program, "unseen_work").first
    assert "kernel" not in finding and "location" not in finding
    assert place(*related(finding, "previous")) == marked(SOURCE, "before_unseen")
    assert place(*related(finding, "next")) == marked(SOURCE, "after_unseen")
    recorded(program, "unseen_work", "fixed").assert_clean()


def test_launches_that_ran_together_are_all_named(recorded, program, marked, place):
    finding = recorded(program, "beside_another").first
    assert "or work that ran beside it" in finding["message"]
    places = {place(finding), place(*related(finding, "in-flight"))}
    assert places == {marked(SOURCE, "beside_another"), marked(SOURCE, "waits_beside")}


def test_sigkill_leaves_the_launch_in_flight(recorded, program, marked, place):
    run = recorded(program, "killed")
    assert (run.status, run.verdict) == (128 + signal.SIGKILL, "incomplete")
    assert (run.first["severity"], place(run.first)) == ("note", marked(SOURCE, "killed"))
    assert run.report["coverage"]["launches"] == 2


def test_a_launch_that_outlasts_the_exit_is_not_clean(recorded, program):
    run = recorded(program, "left_running")
    assert (run.verdict, run.findings) == ("incomplete", [])
    assert [each["reason"] for each in run.report["unchecked"]] == ["they had not finished when it exited"]


def test_a_process_that_may_yet_use_the_gpu_is_named(recorded, program):
    script = '"$0" bad_load fixed; (while test -d "$CUWHY_RECORDING"; do sleep 0.1; done) &'
    assert [gap["name"] for gap in recorded("sh", "-c", script, program).report["unchecked"]] == [
        "background processes"
    ]


@pytest.mark.parametrize(
    ("start", "name", "verdict"),
    [
        ("", "trainer", "incomplete"),
        ("setsid", "trainer", "incomplete"),
        ("setsid", "torch_shm_manager", "clean"),
    ],
)
def test_a_late_background_job_is_not_clean_but_a_known_helper_is(
    recorded, cuwhy_run, program, tmp_path, start, name, verdict
):
    (tmp_path / name).symlink_to("/bin/sh")
    waits = """"$1" -c 'while test -d "${CUWHY_RECORDING:-$CUWHY_SESSION}"; do sleep 0.1; done'"""
    command = (
        "sh",
        "-c",
        f'"$0" bad_load fixed; {start} {waits} >/dev/null 2>&1 &',
        program,
        tmp_path / name,
    )
    for run in (recorded(*command), cuwhy_run(*command)):
        assert (run.status, run.verdict) == (0, verdict)
        assert (f"`{name}` (process " in run.stderr) == (verdict == "incomplete")


def test_a_child_without_an_environment_is_recorded(recorded, program, marked, place):
    assert place(recorded("env", "-i", program, "bad_load").first) == marked(SOURCE, "bad_load")
    recorded("env", "-i", program, "bad_load", "fixed").assert_clean()


def test_without_room_the_program_runs_unrecorded_and_the_report_says_so(recorded, program):
    run = recorded("sh", "-c", 'ulimit -f 1000; exec "$0" same_kernel_thrice fixed', program)
    assert (run.status, run.stdout, run.verdict) == (125, "finished\n", "incomplete")
    assert any("no room" in entry["reason"] for entry in run.report["unchecked"])


def test_the_launch_is_named_after_the_markers_file_was_deleted(recorded, program, marked, place):
    script = '"$0" through_a_table; rm "$CUWHY_RECORDING"/markers/*'
    assert place(recorded("sh", "-c", script, program).first) == marked(SOURCE, "through_a_table")


def test_a_capture_and_an_abrupt_end_at_one_launch_are_both_told(recorded, program):
    findings = recorded(program, "killed", options=["--capture", "wait_for"]).findings
    assert sorted(("captured" in each["message"], each["count"]) for each in findings) == [
        (False, 1),
        (True, 1),
    ]


def test_a_captured_launch_replays_to_the_value(recorded, replayed, program, marked, place):
    run = recorded(program, "through_a_table", options=["--capture", "look_up"])
    fault, capture = run.findings
    assert place(fault) == place(capture) == marked(SOURCE, "through_a_table")
    (finding,) = replayed(capture)["findings"]
    assert (finding["code"], place(finding)) == ("out-of-bounds", place(fault))
    assert finding["causes"][0]["evidence"][0]["value"] == str(1 << 26)

    twin = recorded(program, "through_a_table", "fixed", options=["--capture", "look_up"])
    twin.assert_clean()
    assert replayed(twin.first)["findings"] == []


def test_a_clean_replay_of_the_call_that_failed_points_away_from_its_data(recorded, replayed, program):
    fault, capture = recorded(program, "by_bad_luck", options=["--capture", "fails_on_a_gpu"]).findings
    (note,) = replayed(capture)["findings"]
    assert fault["error"] in note["message"] and "runs clean here" in note["message"]
    assert [cause["id"] for cause in note["causes"]] == ["known-framework-bug", "hardware"]


def test_a_kernel_that_the_driver_loaded_is_captured(recorded, replayed, program):
    run = recorded(program, "by_dlsym", "fixed", options=["--capture", "poke"])
    report = replayed(run.first)
    assert (report["coverage"]["launches"], report["findings"]) == (1, [])


@pytest.mark.parametrize(
    ("options", "reason"),
    [(["absent"], "no such kernel or operator"), (["store", "--from-step", "5"], "ended in step 0")],
)
def test_a_capture_that_never_happens_is_not_clean(recorded, program, options, reason):
    run = recorded(program, "second_stream", "fixed", options=["--capture", *options])
    assert (run.status, run.findings) == (125, [])
    assert reason in run.report["unchecked"][0]["reason"]


def test_the_rank_that_failed_first_comes_first(recorded, program):
    script = 'RANK=1 "$0" failed_assertion; RANK=0 "$0" second_stream; RANK=2 "$0" failed_assertion'
    run = recorded("sh", "-c", script, program)
    assert [(finding["rank"], finding["count"]) for finding in run.findings] == [(1, 2), (0, 1)]
    assert run.report["failure"]["rank"] == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "case", ["same_kernel_thrice", "configured_launch", "linked_driver", "by_entry_point"]
)
def test_per_thread_default_streams(recorded, build, marked, place, case):
    finding = recorded(build("--default-stream", "per-thread"), case).first
    assert place(finding) == marked(SOURCE, case)
    assert "on a thread's default stream" in finding["notes"][0]


def test_a_bundle_goes_elsewhere_if_its_folder_has_failed(recorded, program, tmp_path):
    script = 'rmdir saved && touch saved && exec "$0" second_stream fixed'
    options = ["--bundle", "saved", "--capture", "store"]
    run = recorded("sh", "-c", script, program, options=options, env={"TMPDIR": tmp_path})
    assert Path(run.first["bundle"]["path"]).parent == tmp_path
    assert "cannot write in `saved`" in run.first["notes"][0]


@pytest.mark.slow
@pytest.mark.parametrize(("options", "index"), [([], 1 << 30), (["--guard"], 10)])
@pytest.mark.parametrize("kind", ["process", "imports_late", "pool"])
def test_the_last_launch_of_a_child_without_pytorch(
    recorded, torch_python, marked, place, kind, options, index
):
    python = torch_python("cupy-14")
    command = (python, Path(__file__).parent / "programs/cupy_child.py", kind)
    settings = {"options": options, "env": {"CONDA_PREFIX": python.parent.parent}}
    run = recorded(*command, str(index), **settings)
    assert (run.status, place(run.first)) == (66, marked("cupy_child.py", "launched"))
    twin = recorded(*command, "9", **settings)
    assert (twin.status, twin.verdict, twin.findings) == (0, "clean", [])
