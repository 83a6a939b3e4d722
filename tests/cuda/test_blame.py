"""Whether a fault is laid on a loaded value or on the kernel, and how surely."""

import pytest

INDEX = "index-out-of-range"


@pytest.fixture(scope="module")
def program(cases):
    return cases("blame.cu")


def ranking(finding):
    return [(cause["id"], cause["confidence"]) for cause in finding["causes"]]


@pytest.mark.parametrize(
    ("name", "value", "sign", "advice"),
    [
        ("swapped_stride", 20, "but the stride is 30", "swapped"),
        ("too_many_threads", 29, "column 6 of a row of 6", "more threads"),
        ("inclusive_loop", 23, "up to and including it", "`<=`"),
        ("no_sizeof_odd", 30, "no whole number of 4-byte elements", "`sizeof`"),
        ("no_sizeof_counted", 10, "that argument_3 (40) counts", "`sizeof`"),
        ("short_buffer", 80, "passed the kernel's own test against argument_3 (90)", "allocation"),
    ],
)
def test_a_sign_of_a_bug_puts_the_kernel_before_a_valid_index(program, name, value, sign, advice):
    finding = program.assert_found(name, "out-of-bounds")
    assert ranking(finding) == [("kernel-bug", "likely"), (INDEX, "possible")]
    kernel, index = finding["causes"]
    assert sign in kernel["message"]
    assert index["evidence"][0]["value"] == str(value)
    assert advice in finding["help"][0]


@pytest.mark.parametrize(
    ("name", "arithmetic"),
    [
        (
            "bad_id",
            "`argument_2[1] * argument_4 + threadIdx.x` = 30 * 6 + 0 = 180, in a buffer of 180 elements",
        ),
        ("negative_id", "= -1 * 6 + 0 + 4294967296 = 4294967290"),
        ("bad_segment_end", "= 23, in a buffer of 23 elements (92 bytes)"),
        ("bad_inner_index", "= 3 * 4 + 1 * "),
        ("no_sizeof_no_sign", "`argument_2[0]` = 30, in a buffer of 10 elements (40 bytes)"),
    ],
)
def test_without_a_sign_the_value_is_only_likely(program, name, arithmetic):
    finding = program.assert_found(name, "out-of-bounds")
    assert [confidence for _, confidence in ranking(finding)] == ["likely", "possible"]
    value, kernel = finding["causes"]
    assert (value["id"].endswith("out-of-range"), kernel["id"]) == (True, "kernel-bug")
    assert arithmetic in kernel["message"]
    assert finding["help"][0].startswith("to tell which is wrong")
    assert ("`sizeof`" in finding["help"][-1]) == ("sizeof" in name)


@pytest.mark.parametrize(
    ("name", "causes"),
    [
        ("asserted_id", [(INDEX, "proved")]),
        ("asserted_offset", [(INDEX, "likely"), ("kernel-bug", "possible")]),
        ("asserted_after_a_store", [(INDEX, "likely")]),
    ],
)
def test_only_an_assertion_on_the_value_itself_proves_it_bad(program, name, causes):
    assert ranking(program.assert_found(name, "device-assert")) == causes


def test_a_value_that_cannot_be_followed_is_not_taken_for_a_thread_index(program):
    finding = program.assert_found("index_from_an_atomic", "out-of-bounds")
    assert ranking(finding) == [("kernel-bug", "possible")]


def test_an_index_of_thread_numbers_is_written_out(program):
    finding = program.assert_found("no_loaded_value", "out-of-bounds")
    assert ranking(finding) == [("kernel-bug", "likely")]
    assert "`blockIdx.x * blockDim.x + threadIdx.x` = 1 * 32 + 18 = 50" in finding["causes"][0]["message"]


@pytest.mark.parametrize(
    ("name", "code", "words"),
    [
        ("position_cut_by_a_cast", "out-of-bounds", "where 2147483711 is exact"),
        ("pointer_cut_by_a_mask", "out-of-bounds", "lost its upper 32 bits"),
        ("pointer_cut_by_its_caller", "invalid-pointer", "lost its upper 32 bits"),
        ("bound_below_zero", "out-of-bounds", "wrapped to 4294967294 where -2 is exact"),
        ("bound_past_the_largest_int", "out-of-bounds", "50000 * 50000"),
    ],
)
def test_lost_upper_bits_are_the_cause(program, name, code, words):
    (cause,) = program.assert_found(name, code)["causes"]
    assert (cause["id"], words in cause["message"]) == ("int32-overflow", True), cause
