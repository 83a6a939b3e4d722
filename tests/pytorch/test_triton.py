import pytest

ALL = ("--checks", "all")


@pytest.fixture
def run(torch_run):
    def run_with(*words, options):
        return torch_run("torch-release", "auto", "triton_features.py", *words, options=options)

    return run_with


@pytest.mark.parametrize(
    "arch", ["10.0", *(pytest.param(each, marks=pytest.mark.slow) for each in ("9.0", "12.0"))]
)
def test_results_are_right_and_nothing_is_called_a_race(run, arch):
    outcome = run(options=(*ALL, "--gpu-arch", arch))
    outcome.assert_clean()
    assert outcome.findings == []


@pytest.mark.slow
def test_a_kernel_that_works_in_place_can_race(run):
    (finding,) = run("shift", options=ALL).findings
    assert (finding["code"], finding["severity"], finding["kernel"]) == ("data-race", "error", "shift")
    assert run("shift", "fixed", options=ALL).findings == []


@pytest.mark.slow
def test_the_autotuner_runs_one_configuration_unless_asked(run):
    one = run("tuned", options=())
    one.assert_clean()
    assert "the other configurations of `clear`" in [entry["name"] for entry in one.report["unchecked"]]
    assert run("tuned", options=("--autotune",)).first["code"] == "out-of-bounds"
