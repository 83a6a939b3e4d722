import pytest


@pytest.fixture(scope="module")
def program(cases):
    return cases("captures.cu")


@pytest.mark.parametrize("name", ["unsafe_calls", "modes_of_threads", "ended_elsewhere"])
def test_each_mode_refuses_what_the_runtime_documents(program, name):
    run = program.run(name)
    run.assert_clean()
    assert {finding["severity"] for finding in run.findings} == {"note"}


@pytest.mark.parametrize("name", ["allocation_in_capture", "wait_for_outside"])
def test_a_refusal_that_ends_the_program_is_blamed(program, name):
    assert "capture" in program.assert_blamed(name, "bad-argument")["message"]
