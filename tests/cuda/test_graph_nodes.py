"""Graphs that are built by hand."""

import pytest

ALL = {"options": ["--checks", "all"]}


@pytest.fixture(scope="module")
def program(cases):
    return cases("graph_nodes.cu")


def test_branches_of_a_graph_race(program):
    program.assert_blamed("unordered_branches", "stream-race")


@pytest.mark.parametrize("checks", ["memory", "all"])
def test_a_graph_can_be_built_and_changed_by_hand(program, checks):
    program.assert_passes("edited_graph", options=["--checks", checks])


def test_a_graphs_memory_is_gone_after_its_free_node(program):
    finding = program.assert_blamed("used_after_its_free_node", "use-after-free")
    assert {"allocation", "free"} <= {related["role"] for related in finding["related"]}


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("used_before_the_launch", "use-after-free"),
        ("launched_again_without_a_free", "bad-argument"),
        ("freed_by_two_launches", "invalid-free"),
    ],
)
def test_each_launch_gives_a_graphs_memory_one_life(program, name, code):
    program.assert_found(name, code)


def test_a_graphs_memory_is_freed_once_for_each_launch(program):
    program.assert_blamed("graph_that_allocates", "invalid-free", options=["--checks", "all,leaks"])
    program.assert_passes("frees_beside_captures", options=["--checks", "all,leaks"])
    program.assert_passes("captured_allocation_is_freed_after_each_launch", **ALL)


@pytest.mark.parametrize("checks", ["memory", "all"])
def test_conditional_nodes_run_as_their_kernels_decide(program, checks):
    program.assert_blamed("loop_node", "out-of-bounds", options=["--checks", checks])
