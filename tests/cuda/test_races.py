"""`--checks race`. Twins and correct programs run with all checks."""

import pytest

RACE = {"options": ["--checks", "race"]}
ALL = {"options": ["--checks", "all"]}

pytestmark = pytest.mark.usefixtures("with_and_without_compiling")


@pytest.fixture(scope="module")
def program(cases):
    return cases("races.cu")


def findings_of(program, name, code):
    run = program.run(name, **RACE)
    assert (run.status, run.stdout, run.first["code"]) == (66, "finished\n", code), run.stderr
    program.assert_passes(name, "fixed", **ALL)
    return run.findings


def other_line(finding):
    (other,) = (related for related in finding["related"] if related["role"] == "other-thread")
    return other["location"]["line"]


@pytest.mark.parametrize(
    ("name", "space", "words", "remedy"),
    [
        ("reverse_tile", "shared", "`tile` (512 bytes) that another warp wrote", "__syncthreads"),
        ("refill_tile", "shared", "that another warp read", "__syncthreads"),
        ("within_warp", "shared", "that another lane wrote", "__syncwarp"),
        ("half_of_warp", "shared", "that another lane wrote", "__syncwarp"),
        ("clear_counter", "shared", "atomically updated bytes of the shared array `count`", "between"),
        ("read_histogram", "shared", "atomically updated, in no fixed order", "between"),
        ("one_slot", "global", "another lane wrote with another value", "of its own"),
        ("overlapping_blocks", "global", "another block wrote with another value", "second launch"),
        ("shift_in_place", "global", "another block read", "second launch"),
        ("atomic_for_block", "global", "another block atomically updated", "atomicAdd_block"),
        ("through_table", "global", "another block", "second launch"),
    ],
)
def test_a_race_has_both_sides(program, name, space, words, remedy):
    (finding,) = findings_of(program, name, "data-race")
    assert finding["location"]["line"] == program.marked_line(name)
    assert other_line(finding) == program.marked_line(f"other:{name}")
    assert finding["access"]["space"] == space
    assert words in finding["message"] and remedy in finding["help"][0]


@pytest.mark.parametrize(
    "name",
    [
        "bytes_of_word",
        "barrier_for_grid",
        "missing_fence",
        "fence_for_block",
        "relaxed_flag",
        "other_warps_unfinished",
        "wrong_lock",
        "consumer_too_early",
        "arrive_too_early",
        "copy_not_awaited",
    ],
)
def test_synchronisation_that_falls_short(program, name):
    assert len(findings_of(program, name, "data-race")) == 1


def test_divergent_barriers_are_both_named(program):
    (finding,) = findings_of(program, "barrier_in_branch", "barrier-divergence")
    assert finding["location"]["line"] == program.marked_line("barrier_in_branch")
    assert other_line(finding) == program.marked_line("other:barrier_in_branch")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        (
            "outside_own_mask",
            "lane 16 of kernel `outside_own_mask` joined a warp collective whose mask, 0x0000ffff",
        ),
        ("masks_differ", "with different masks"),
        ("shuffle_from_exited", "from a lane that took no part"),
        ("mask_names_absent_lanes", "waits for ever at a warp collective"),
    ],
)
def test_wrong_masks(program, name, words):
    assert words in program.assert_blamed(name, "barrier-divergence", **ALL)["message"]


@pytest.mark.parametrize(
    "name",
    [
        "swap_loop",
        "all_write_then_read",
        "syncwarp_in_both_arms",
        "branch_in_dropped_lanes",
        "unused_absent_lanes",
        "grid_sync",
    ],
)
def test_correct_idioms(program, name):
    program.assert_passes(name, env={"CUWHY_THREADS": 4}, **ALL)


@pytest.mark.parametrize("name", ["last_block_sums", "volatile_reduction"])
def test_idioms_that_ptx_does_not_promise_are_no_errors(program, name):
    run = program.run(name, env={"CUWHY_THREADS": 4}, **ALL)
    run.assert_clean()
    assert {(finding["code"], finding["severity"]) for finding in run.findings} == {("data-race", "warning")}


@pytest.mark.slow
def test_a_debug_build_whose_atomics_are_calls(cases):
    program = cases("races.cu", "-G")
    for name in ("swap_loop", "grid_sync"):
        program.assert_passes(name, **ALL)
    program.run("last_block_sums", **ALL).assert_clean()
    assert len(findings_of(program, "consumer_too_early", "data-race")) == 1


def test_races_are_not_looked_for_by_default(program):
    program.assert_passes("reverse_tile")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cub", "thrust"])
def test_cub_and_thrust_are_clean(cases, name):
    cases("libraries.cu").assert_passes(name, **ALL)


@pytest.mark.parametrize(
    "name", ["last_block_skips_a_sync", "last_block_goes_elsewhere", "last_block_reads_its_counts"]
)
def test_a_block_that_departs_from_the_others_is_judged_anew(program, name):
    for finding in findings_of(program, name, "data-race"):
        assert finding["threads"]["block"] == [299, 0, 0]
