"""The engine on the PTX that PyTorch ships."""

import json
import subprocess
from pathlib import Path

import pytest

ALL = ("--checks", "all")


@pytest.mark.parametrize("environment", ["torch-1.10", "torch-2.10"])
def test_sorts_scans_and_attention_give_the_cpus_results(torch_run, environment):
    run = torch_run(environment, "kernels", "hard_kernels.py", options=ALL)
    run.assert_clean()
    assert run.report["coverage"]["launches"] > 50
    assert run.report["coverage"].get("host_operators", 0) == 0


@pytest.mark.parametrize("environment", ["torch-1.10", "torch-2.10"])
def test_compiled_kernels_give_the_interpreters_bits(torch_run, environment):
    def outcome(**variables):
        run = torch_run(environment, "kernels", "result_digests.py", env=tuple(variables.items()))
        assert run.verdict == "clean", run.stderr
        return json.loads(run.stdout)

    interpreted = outcome(CUWHY_COMPILE="never")
    assert not interpreted["generated"]
    assert outcome(CUWHY_VECTORS="portable") == interpreted
    compiled = {**interpreted, "generated": "avx2" in Path("/proc/cpuinfo").read_text()}
    assert outcome() == compiled
    assert outcome(CUWHY_COMPILE="always") == compiled


@pytest.mark.slow
def test_every_kernel_can_be_lowered(cuwhy_path, torch_python):
    library = torch_python("torch-2.10").parent.parent / "lib/libtorch_cuda.so"
    census = subprocess.run(
        [cuwhy_path.parent.parent / "tools/lower-all", library], capture_output=True, text=True
    )
    assert census.stdout == "456 modules, 21751 kernels, 0 cannot be executed\n"


def test_a_known_dead_read_is_suppressed_with_its_reason(torch_run):
    run = torch_run("torch-2.10", "kernels", "hard_kernels.py", options=ALL)
    entry = run.report["suppressed"][0]
    assert (run.findings, "drops the value" in entry["reason"], "file" in entry) == ([], True, False)


@pytest.mark.parametrize("arch", ["9.0", pytest.param("10.0", marks=pytest.mark.slow)])
def test_half_precision_is_right_on_gpus_whose_kernels_the_ptx_lacks(cuwhy_run, torch_python, arch):
    script = "import torch; print((torch.ones(16, dtype=torch.half, device='cuda') + 1).sum().item())"
    run = cuwhy_run(torch_python("torch-2.10"), "-c", script, options=["--gpu-arch", arch])
    assert (run.stdout, run.verdict) == ("32.0\n", "clean")
