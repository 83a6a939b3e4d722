"""`record --guard` names the kernel that overruns or uses freed memory, and not its victim."""

import subprocess
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"
SOURCE = "guarded.cu"
GUARD = ["--guard"]
LAST_CHECK = "the red zones at a process's end"


@pytest.fixture(scope="module")
def program(nvcc):
    return nvcc(PROGRAMS / SOURCE, "-lcublas")


def places(finding, role, place):
    return [place(entry) for entry in finding["related"] if entry["role"] == role]


@pytest.mark.parametrize(
    ("case", "code", "message", "offset"),
    [
        ("one_past_the_end", "out-of-bounds", "kernel `copy` wrote past the end", 4096),
        ("one_before_the_start", "out-of-bounds", "kernel `store` wrote before the start", -4),
        ("zone_onto_zone", "out-of-bounds", "kernel `copy` wrote past the end", 16),
        ("zone_onto_zone_before", "out-of-bounds", "kernel `copy` wrote before the start", -4),
        ("zone_onto_itself", "out-of-bounds", "kernel `copy` wrote past the end", 16),
        ("byte_onto_byte", "out-of-bounds", "kernel `copy_bytes` wrote past the end", 7),
        ("clamped", "out-of-bounds", "kernel `clamp` wrote past the end", 24),
        ("barely_changed", "out-of-bounds", "kernel `add_little` wrote past the end", 16),
        ("counted_in_doubles", "out-of-bounds", "kernel `count` wrote past the end", 24),
        ("into_the_slack", "out-of-bounds", "kernel `store` wrote past the end", (2 << 20) + 4),
        (
            "read_past_a_large_one",
            "out-of-bounds",
            "kernel `copy` accessed an illegal address, most likely",
            None,
        ),
        ("through_a_table", "out-of-bounds", "kernel `store_through` wrote past the end", 12),
        ("by_a_library", "out-of-bounds", "the library call `cublasSgemm_v2` wrote past the end", 60),
        ("filled_too_far", "out-of-bounds", "`cudaMemset` was asked to write 4 bytes past the end", 16),
        ("copied_too_far", "out-of-bounds", "`cudaMemcpyAsync` was asked to read 4 bytes past the end", 16),
        ("copied_after_free", "use-after-free", "`cudaMemcpyAsync` was asked to read 16 bytes of memory", 0),
        ("filled_by_the_driver", "out-of-bounds", "`cuMemsetD8_v2` was asked to write 4 bytes past", 16),
        ("filled_with_words", "out-of-bounds", "`cuMemsetD32_v2` was asked to write 4 bytes past", 16),
        (
            "graph_copies_what_is_freed",
            "use-after-free",
            "the library call `cudaMemcpyAsync` was given",
            None,
        ),
        ("after_free", "use-after-free", "kernel `store` was given memory that had been freed", None),
        ("after_free_in_stream", "use-after-free", "kernel `copy` was given memory", None),
        ("freed_in_a_table", "use-after-free", "kernel `store_through` was given memory", None),
        ("freed_in_a_streams_table", "use-after-free", "kernel `store_through` was given memory", None),
        ("overrun_in_a_graph", "out-of-bounds", "kernel `store` wrote past the end", 16),
        ("graph_outlives_its_input", "use-after-free", "kernel `store` was given memory", None),
        ("pitched", "out-of-bounds", "kernel `store` wrote past the end", 1024),
        ("after_a_reset", "out-of-bounds", "kernel `store` wrote past the end", 16),
        ("from_the_default_pool", "out-of-bounds", "kernel `store` wrote past the end", 16),
    ],
)
def test_the_culprit_is_named(recorded, program, marked, place, case, code, message, offset):
    run = recorded(program, case, options=GUARD)
    (finding,) = run.findings
    assert (run.status, finding["code"], place(finding)) == (66, code, marked(SOURCE, case)), run.stderr
    assert finding["message"].startswith(message)
    assert finding.get("access", {}).get("offset") == (None if offset is None else str(offset))

    twin = recorded(program, case, "fixed", options=GUARD)
    twin.assert_clean()
    assert (twin.findings, twin.report["unchecked"]) == ([], [])


@pytest.mark.parametrize("arch", ["sm_75", "sm_90"])
def test_nvidias_assembler_takes_the_recorders_own_kernels(nvcc_path, tmp_path, arch):
    source = Path(__file__).parents[2] / "src/preload/recorder/own_kernels.ptx"
    subprocess.run([nvcc_path, "-cubin", f"-arch={arch}", source, "-o", tmp_path / "own.cubin"], check=True)


def test_without_the_guard_the_overrun_passes(recorded, program):
    recorded(program, "one_past_the_end").assert_clean()


def test_the_allocation_and_the_free_are_named(recorded, program, marked, place):
    overrun = recorded(program, "one_past_the_end", options=GUARD).first
    assert places(overrun, "allocation", place) == [marked(SOURCE, "first_allocation")]
    assert places(recorded(program, "after_free", options=GUARD).first, "free", place) == [
        marked(SOURCE, "the_free")
    ]


@pytest.mark.parametrize(
    ("case", "kernel"), [("after_free", "store"), ("freed_in_a_streams_table", "store_through")]
)
def test_a_captured_use_after_free_replays_as_one(recorded, replayed, program, case, kernel):
    run = recorded(program, case, options=[*GUARD, "--capture", kernel])
    (captured,) = (each for each in run.findings if "bundle" in each)
    assert replayed(captured)["findings"][0]["code"] == "use-after-free"


def test_a_later_user_of_the_tensor_is_not_blamed(recorded, program, marked, place):
    finding = recorded(program, "by_a_copy", options=GUARD).first
    assert "kernel" not in finding and places(finding, "next", place) == [marked(SOURCE, "after_the_copy")]


@pytest.mark.parametrize("case", ["until_the_exit", "until_the_free", "since_it_is_old"])
def test_every_red_zone_is_checked_in_the_end(recorded, program, case):
    (finding,) = recorded(program, f"unchecked_{case}", options=GUARD).findings
    assert (finding["access"]["offset"], "location" in finding) == ("16", False)
    recorded(program, f"unchecked_{case}", "fixed", options=GUARD).assert_clean()


def test_an_end_without_the_last_check_is_not_clean(recorded, program):
    run = recorded(program, "ends_without_handlers", "fixed", options=GUARD)
    assert (run.verdict, run.report["unchecked"][0]["name"]) == ("incomplete", LAST_CHECK)


def test_launches_that_never_finished_are_not_clean(recorded, program):
    run = recorded(program, "ends_without_handlers")
    assert (run.verdict, run.report["unchecked"][0]["name"]) == ("incomplete", "a process's last launches")
    recorded(program, "ends_without_handlers", "fixed").assert_clean()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["process", "joined_pool"])
def test_a_forked_worker_is_checked_as_it_ends(recorded, torch_python, kind):
    command = [torch_python("torch-2.10"), PROGRAMS / "workers.py", kind]
    assert recorded(*command, options=GUARD).first["access"]["offset"] == "16"
    twin = recorded(*command, "fixed", options=GUARD)
    assert (twin.verdict, twin.report["unchecked"]) == ("clean", [])


@pytest.mark.slow
def test_a_worker_that_its_pool_ends_is_named(recorded, torch_python):
    run = recorded(torch_python("torch-2.10"), PROGRAMS / "workers.py", "pool", "fixed", options=GUARD)
    assert (run.verdict, [gap["name"] for gap in run.report["unchecked"]]) == ("clean", [LAST_CHECK])


def test_the_drivers_copies_count_as_work(recorded, program):
    """Each case ends with a copy by the runtime."""
    assert recorded(program, "only_copies").report["coverage"]["copies"] == 2


def test_a_negative_size_is_called_one(recorded, program):
    assert "negative number" in recorded(program, "negative_size", options=GUARD).first["notes"][0]


def test_a_freed_pointer_that_is_never_followed_is_no_fault(recorded, program):
    recorded(program, "unused_stale_pointer", options=GUARD).assert_clean()


def test_an_allocations_range_leaves_out_its_guards(recorded, program):
    recorded(program, "asks_for_its_range", options=GUARD).assert_clean()


@pytest.mark.parametrize("more", [[], ["--without", "rules"]])
def test_red_zones_work_without_pages(recorded, program, more):
    run = recorded(program, "one_past_the_end", options=[*GUARD, "--without", "guard-pages", *more])
    assert run.first["access"]["offset"] == "4096"
    assert [entry["name"] for entry in run.report["unchecked"]] == ["allocations without guard pages"]


@pytest.mark.parametrize("options", [[], GUARD, [*GUARD, "--guard-memory", "1GiB"]])
def test_freed_slots_never_crowd_out_the_program(recorded, program, options):
    recorded(program, "growing", options=options, machine=["--gpu-memory", "1GiB"]).assert_clean()


def test_it_keeps_to_its_budget_and_says_what_it_left_out(recorded, program):
    run = recorded(program, "churn", options=[*GUARD, "--guard-memory", "32MiB"])
    run.assert_clean()
    # Each of two threads has up to 2 MiB of its own, and may be making or giving back a slot of 4.
    assert 16 < int(run.stdout.split()[0]) <= 32 + 2 * (2 + 4)
    (unguarded,) = (each for each in run.report["unchecked"] if each["name"] == "unguarded allocations")
    assert 0 < unguarded["count"] < 1200


@pytest.mark.parametrize("environment", ["torch-release", pytest.param("torch-2.10", marks=pytest.mark.slow)])
def test_a_tensor_has_its_name_and_line(recorded, torch_python, marked, place, environment):
    command = [torch_python(environment), PROGRAMS / "guarded.py"]
    (finding,) = recorded(*command, options=GUARD).findings
    assert finding["message"] == "kernel `double` wrote past the end of `doubled`"
    assert (place(finding), finding["memory"]) == (
        marked("guarded.py", "overrun"),
        "0 bytes after `doubled`, float32[4, 32]",
    )
    assert places(finding, "allocation", place) == [marked("guarded.py", "allocation")]
    recorded(*command, "fixed", options=GUARD).assert_clean()


def test_memory_that_has_no_guard_is_counted(recorded, program):
    (gap,) = recorded(program, "other_kinds", options=GUARD).report["unchecked"]
    assert (gap["name"], gap["count"]) == ("allocations of other kinds", 3)


def test_missing_peer_access_is_not_hidden(recorded, program):
    command, machine = (program, "without_peer_access"), ["--gpus", "2"]
    assert "cuwhy run --gpus 2 --" in recorded(*command, machine=machine).stderr
    faulty, fixed = (recorded(*command, *more, options=GUARD, machine=machine) for more in ([], ["fixed"]))
    assert (faulty.verdict, fixed.verdict) == ("incomplete", "clean")
    assert "no peer access" in faulty.report["unchecked"][0]["reason"]
    assert fixed.report["unchecked"] == []


@pytest.mark.parametrize(
    ("case", "code"),
    [
        ("into_a_peer", "out-of-bounds"),
        ("copied_past_a_peers_end", "out-of-bounds"),
        ("freed_by_a_peer", "use-after-free"),
        ("freed_in_a_peers_stream", "use-after-free"),
        ("lost_in_a_peers_reset", "use-after-free"),
        ("graph_outlives_a_peers_memory", "use-after-free"),
    ],
)
def test_a_peers_memory_is_guarded(recorded, program, marked, place, case, code):
    settings = {"options": GUARD, "machine": ["--gpus", "2"]}
    (finding,) = recorded(program, case, **settings).findings
    assert (finding["code"], place(finding)) == (code, marked(SOURCE, case))
    recorded(program, case, "fixed", **settings).assert_clean()


def test_the_next_recording_keeps_the_guard(recorded, program):
    helps = recorded(program, "wild_in_a_graph", options=[*GUARD, "--without", "graph-markers"]).first["help"]
    assert any("cuwhy record --guard --exception-log" in each for each in helps)


@pytest.mark.slow
def test_a_job_may_catch_its_fault(recorded, torch_python):
    run = recorded(torch_python("torch-2.10"), PROGRAMS / "server.py", "catches", options=GUARD)
    assert (run.report["program"]["exit_status"], run.first["code"]) == (0, "bad-argument")


def test_the_advised_capture_replays_to_the_overrun(recorded, replayed, program):
    assert "--capture" not in recorded(program, "overrun_in_a_graph", options=GUARD).stderr
    assert "--capture copy --guard" in recorded(program, "one_past_the_end", options=GUARD).stderr
    _, capture = recorded(program, "among_harmless_calls", options=["--capture", "copy", *GUARD]).findings
    (finding,) = replayed(capture)["findings"]
    assert (finding["code"], finding["access"]["offset"]) == ("out-of-bounds", "4096")


@pytest.mark.slow
@pytest.mark.environment
def test_cupys_arrays_have_exact_bounds(recorded, torch_python):
    python = torch_python("cupy-14")
    command = (python, PROGRAMS.parent.parent / "cuda/programs/cupy_overrun.py")
    settings = {"options": GUARD, "env": {"CONDA_PREFIX": python.parent.parent}}
    for more in ([], ["no-pool"]):
        assert recorded(*command, "11", *more, **settings).first["access"]["offset"] == "40"
    recorded(*command, "10", **settings).assert_clean()
    assert recorded(*command, "11", "pool", **settings).verdict == "incomplete"


def test_the_last_launch_of_each_gpu_is_checked(recorded, program, marked, place):
    command, settings = (program, "last_on_another_gpu"), {"options": GUARD, "machine": ["--gpus", "2"]}
    assert place(recorded(*command, **settings).first) == marked(SOURCE, "last_on_another_gpu")
    recorded(*command, "fixed", **settings).assert_clean()


@pytest.mark.slow
@pytest.mark.environment
@pytest.mark.parametrize(("options", "index"), [([], 1 << 30), (GUARD, 10)])
def test_a_graph_that_cupy_replays_unseen(recorded, torch_python, marked, place, options, index):
    python = torch_python("cupy-14")
    command = (python, PROGRAMS / "cupy_graph.py")
    settings = {"options": options, "env": {"CONDA_PREFIX": python.parent.parent}}
    for more in ([], ["cold"]):
        assert place(recorded(*command, str(index), *more, **settings).first) == marked(
            "cupy_graph.py", "captured"
        )
    twin = recorded(*command, "9", **settings)
    twin.assert_clean()
    assert ("made during a graph's capture" in twin.stderr) == bool(options)
