import pytest


@pytest.fixture(scope="module")
def program(cases):
    return cases("stream_faults.cu", "-lcublas")


@pytest.mark.parametrize(
    "name",
    [
        "write_after_read",
        "event_too_early",
        "timed_too_early",
        "default_stream_does_not_wait",
        "interleaved_parts",
        "columns_of_a_copy",
        "cleared_while_counting",
        "product_in_another_stream",
        "graph_in_another_stream",
        "two_instances_of_one_graph",
        "memset_waits_only_for_host_memory",
        "used_before_allocated",
    ],
)
def test_work_in_two_streams_needs_an_order(program, name):
    program.assert_blamed(name, "stream-race")


def test_both_sides_are_shown(program):
    finding = program.assert_blamed("read_after_write", "stream-race")
    (other,) = (related for related in finding["related"] if related["role"] == "conflict")
    assert other["location"]["line"] == program.marked_line("writer")
    assert "kernel `fill` wrote" in other["message"]


@pytest.mark.parametrize("name", ["freed_too_early", "freed_too_early_in_a_graph", "pinned_rewritten"])
def test_memory_must_outlast_its_use(program, name):
    finding = program.assert_blamed(name, "stream-race")
    assert finding["causes"][0]["id"] == "stream-lifetime"


@pytest.mark.parametrize(
    "name",
    [
        "order_through_a_third_stream",
        "order_through_one_graph",
        "order_through_a_copy_within_the_host",
        "order_through_a_flag",
        "pinned_filled_in_stream_order",
    ],
)
def test_indirect_orders_count(program, name):
    program.assert_passes(name)


def test_the_report_says_whether_the_check_started(program, cases):
    assert program.run("read_after_write", "fixed").report["checks"] == ["memory", "streams"]
    assert cases("endings.cu").run("works").report["checks"] == ["memory"]
