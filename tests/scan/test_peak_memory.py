import pytest

GIB = 1 << 30


@pytest.mark.parametrize("model", ["transformer", pytest.param("resnet", marks=pytest.mark.slow)])
def test_the_peak_is_that_of_a_real_run(scan, model):
    real = int(scan("memory.py", model, mode="run").stdout)
    (peak,) = scan("memory.py", model).report["peak_memory"]
    assert int(peak["bytes"]) == pytest.approx(real, rel=0.02)


def test_one_long_sample_is_blamed(scan):
    run = scan("memory.py", "long", options=("--gpu-memory", "16GiB"))
    assert (run.first["code"], run.first["causes"][0]["evidence"][0]["sample"]) == ("out-of-memory", "333")
    assert "drop the largest samples" in run.first["help"][0]
    (peak,) = run.report["peak_memory"]
    assert [round(int(peak[part]) / GIB) for part in ("weights", "optimizer_state")] == [1, 2]


def test_no_smaller_batch_is_advised_when_the_optimiser_does_not_fit(scan):
    run = scan("memory.py", "transformer", options=("--gpu-memory", "2MiB"))
    assert "a smaller batch is not enough" in run.first["help"][0]


def test_memory_that_grows_with_each_batch_is_followed(scan):
    run = scan("memory.py", "leak")
    assert "keeps something of each batch" in run.first["help"][0]
    assert int(run.report["peak_memory"][0]["bytes"]) > 100 * GIB / 4


@pytest.mark.slow
def test_a_checkpoint_takes_none_of_the_hosts_memory(scan):
    run = scan("checkpoints.py")
    run.assert_clean()
    assert int(run.stdout) < 1500
