"""Barriers, atomics and groups, as libcu++ and cooperative groups implement them."""

import pytest

ALL = {"options": ["--checks", "all"]}


@pytest.fixture(scope="module")
def program(cases):
    return cases("library_sync.cu")


@pytest.mark.parametrize("name", ["tile_of_two_warps", "timeouts_end_in_order", "atomics_beside_plain_bytes"])
def test_a_correct_use_is_silent(program, name):
    program.assert_passes(name, **ALL)


@pytest.mark.parametrize("name", ["count_too_high", "flag_stays_clear"])
def test_a_wait_that_backs_off_by_the_clock_is_still_a_hang(program, name):
    program.assert_blamed(name, "hang", timeout=60)


def test_a_copy_needs_a_wait_at_its_barrier(program):
    program.assert_blamed("barrier_not_awaited", "data-race", **ALL)


def test_a_barrier_is_set_up_before_other_warps_use_it(program):
    run = program.run("barrier_not_published", **ALL)
    places = {(each["code"], each["location"]["line"]) for each in run.findings}
    assert places == {("data-race", program.marked_line("barrier_not_published"))}
    program.assert_passes("barrier_not_published", "fixed", **ALL)


def test_a_grids_barrier_needs_a_cooperative_launch(program):
    finding = program.assert_blamed("plain_launch_of_grid_sync", "device-assert")
    assert "cudaLaunchCooperativeKernel" in finding["help"][0]
