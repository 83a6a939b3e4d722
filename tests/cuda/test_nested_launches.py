import pytest

ALL = {"options": ["--checks", "all"]}


@pytest.fixture(scope="module")
def program(cases):
    return cases("nested_launches.cu", "-rdc=true")


@pytest.mark.parametrize("name", ["order_of_children", "long_chain"])
def test_children_run_and_their_races_are_named_as_unchecked(program, name):
    (entry,) = program.assert_passes(name, **ALL).report["unchecked"]
    assert entry["name"].startswith("races between kernel")


def test_a_childs_fault_has_its_line(program):
    assert program.assert_blamed("child_overruns", "out-of-bounds")["kernel"].startswith("mark(")


def test_a_refused_launch_is_an_error_unless_the_kernel_asks(program):
    finding = program.assert_blamed("child_is_refused", "invalid-launch")
    assert "`mark` was launched with a block of" in finding["message"]
    assert finding["notes"][0] == "it was launched by kernel `mark_rows`"
    run = program.run("refusal_is_handled")
    assert (run.status, run.verdict, run.first["severity"]) == (0, "clean", "note"), run.stderr


def test_a_child_cannot_have_its_parents_shared_memory(program):
    assert "shared memory" in program.assert_found("shared_pointer_for_child", "bad-argument")["message"]


def test_a_child_needs_the_opt_in_for_large_shared_memory(program):
    program.assert_found("child_without_opt_in", "invalid-launch")


def test_a_parents_fault_has_its_cause(program):
    assert (
        program.assert_found("parent_overruns", "out-of-bounds")["causes"][0]["evidence"][0]["value"] == "4"
    )


def test_launches_past_the_pending_limit_are_named_as_unchecked(program):
    for words, count in (((), 1), (("fixed",), 0)):
        unchecked = program.assert_passes("many_pending", *words).report["unchecked"]
        assert sum("pending launches" in entry["name"] for entry in unchecked) == count


def test_a_childs_grid_must_be_whole_clusters(cases):
    program = cases("nested_launches.cu", "-rdc=true", "-DWITH_CLUSTERS", arch="compute_90")
    finding = program.assert_found("half_a_cluster", "invalid-launch", options=["--gpu-arch", "9.0"])
    assert "no whole number of clusters" in finding["causes"][0]["message"]
