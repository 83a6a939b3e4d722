"""A PyTorch job earns `clean`, and is blamed only for what it did."""

import sys
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"
SUITE = """
import pytest, torch
HAS_GPU = torch.ones(1).cuda().item() == 1

@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_sum():
    assert torch.ones(2).cuda().sum() == 2

def test_without_gpu():
    pass
"""


@pytest.fixture
def run_case(cuwhy_run, torch_python, nvcc):
    library = nvcc(PROGRAMS / "gather_rows.cu", "-shared", "-Xcompiler", "-fPIC")

    def run(name, *words, script='exec "$0" "$@"', environment="torch-release"):
        return cuwhy_run(
            "sh", "-c", script, torch_python(environment), PROGRAMS / "endings.py", name, library, *words
        )

    return run


def codes(run):
    return [finding["code"] for finding in run.findings if finding["severity"] == "error"]


def test_a_refused_launch_surfaces_at_the_next_operator(run_case):
    run = run_case("refused_launch")
    assert (codes(run), run.stdout) == (["invalid-launch"], "launched\n")
    assert run.first["location"]["function"] == "sum_pairs"
    run_case("refused_launch", "fixed").assert_clean()


@pytest.mark.parametrize(
    ("environment", "script"),
    [
        ("torch-release", '"$0" -I "$@"'),
        ("torch-1.10", 'PYTHONPATH=. "$0" "$@"'),
        ("torch-1.10", 'env -i "$0" "$@"'),
    ],
)
def test_a_launcher_cannot_drop_the_python_layer(run_case, environment, script):
    run = run_case("overrun_and_bad_label", script=script, environment=environment)
    assert codes(run) == ["bad-argument", "out-of-bounds"]
    run_case("overrun_and_bad_label", "fixed", script=script, environment=environment).assert_clean()


def test_the_users_sitecustomize_runs_under_a_replaced_path(cuwhy_run, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('mine')\n")
    program = "import sys; print('cuwhy.boot.hooks' in sys.modules)"
    run = cuwhy_run("env", f"PYTHONPATH={tmp_path}", sys.executable, "-c", program)
    assert run.stdout == "mine\nTrue\n"


def test_pytorch_without_the_layer_is_not_clean(cuwhy_run, torch_python):
    python = torch_python("torch-1.10")
    (packages,) = python.parent.parent.glob("lib/python3.9/site-packages")
    program = f"import sys; sys.path.append('{packages}'); import torch; torch.ones(1).cuda().add_(1)"
    run = cuwhy_run(python, "-S", "-c", program)
    assert (run.status, run.verdict) == (125, "incomplete")
    assert "without cuwhy's Python layer" in run.stderr


def test_an_uncaught_refusal_behind_a_pipe_is_an_error(run_case):
    assert codes(run_case("allocate_too_much", script='"$0" "$@" 2>&1 | cat')) == ["out-of-memory"]


@pytest.mark.parametrize(
    ("name", "words"), [("child_dies", "exited with status 1"), ("thread_dies", "a thread")]
)
def test_a_death_that_the_program_does_not_notice(run_case, name, words):
    run = run_case(name)
    assert (run.status, run.verdict) == (0, "incomplete")
    assert words in run.report["bad_endings"][0]
    assert "no such column" in run.report["failure"]["message"]
    run_case(name, "fixed").assert_clean()


def test_a_pools_workers_are_meant_to_be_terminated(run_case):
    run_case("pool_is_terminated").assert_clean()


def test_a_handled_refusal_is_not_blamed_for_another_exception(run_case):
    run = run_case("typo_after_handled_refusal")
    assert (run.status, codes(run), run.report["failure"]["message"]) == (1, [], "KeyError: 'cuda:0'")


def test_a_fall_back_to_the_cpu_is_not_clean(run_case):
    assert run_case("falls_back_to_cpu").verdict == "incomplete"
    run_case("falls_back_to_cpu", "fixed").assert_clean()


def test_a_suite_that_skips_its_gpu_tests_is_not_clean(cuwhy_run, torch_python, tmp_path):
    (tmp_path / "test_sum.py").write_text(SUITE)
    command = [torch_python("torch-release"), "-m", "pytest", "-q"]
    run = cuwhy_run(*command, cwd=tmp_path)
    assert (run.status, run.verdict) == (0, "incomplete")
    assert "skipped 1 test" in run.report["why_incomplete"]
    cuwhy_run(*command, options=["--gpus", "2"], cwd=tmp_path).assert_clean()


def test_a_unittest_suite_that_only_prepared_and_skipped_is_incomplete(cuwhy_run, torch_python, tmp_path):
    (tmp_path / "test_two.py").write_text(
        "import torch, unittest\n"
        "class Two(unittest.TestCase):\n"
        "    def setUp(self): self.values = torch.ones(2, device='cuda')\n"
        "    def test_it(self): self.skipTest('needs two GPUs')\n"
    )
    run = cuwhy_run(torch_python("torch-release"), "-m", "unittest", cwd=tmp_path)
    assert run.verdict == "incomplete" and "skipped 1 test" in run.report["why_incomplete"]


def test_a_tensor_that_cannot_be_shared_is_named_as_our_limit(cuwhy_run, torch_python):
    program = "import torch; torch.multiprocessing.reductions.reduce_tensor(torch.ones(2, device='cuda'))"
    run = cuwhy_run(torch_python("torch-release"), "-c", program)
    assert run.status == 125 and "caching allocator" in run.report["unchecked"][0]["reason"]
