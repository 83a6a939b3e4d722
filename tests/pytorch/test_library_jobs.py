import pytest

OFFLINE = (("HF_HUB_OFFLINE", "1"), ("HF_HUB_DISABLE_TELEMETRY", "1"), ("USE_HUB_KERNELS", "NO"))


@pytest.mark.parametrize("job", ["fused_loss", "fused_linear_loss", "quantized_layer", "trainer"])
def test_a_bad_label_is_found(torch_run, job):
    run = torch_run("libraries", "auto", "library_jobs.py", env=OFFLINE)
    (finding,) = (each for each in run.findings if each["location"]["function"] == job)
    cause = finding["causes"][0]
    assert (cause["id"], cause["evidence"][0]["value"]) == ("label-out-of-range", "11")


def test_the_twins_are_silent_and_kernels_without_ptx_ran_on_the_host(torch_run, outcomes_of):
    run = torch_run("libraries", "auto", "library_jobs.py", "fixed", env=OFFLINE)
    assert set(outcomes_of(run).values()) == {None}, run.stdout
    run.assert_clean()
    assert "bitsandbytes::quantize_4bit" in {entry["name"] for entry in run.report["unchecked"]}
