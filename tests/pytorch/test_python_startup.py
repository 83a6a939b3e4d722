import json
import sys
from pathlib import Path


def test_the_users_sitecustomize_still_runs(cuwhy_run, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("ANSWER = 42\n")
    program = "import sys; print(sys.modules['sitecustomize'].ANSWER)"
    assert cuwhy_run(sys.executable, "-c", program, env={"PYTHONPATH": tmp_path}).stdout == "42\n"


def test_a_program_without_pytorch_loads_only_the_import_hook(cuwhy_run):
    program = "import sys; print(*sorted(m for m in sys.modules if 'cuwhy' in m or m in ('ctypes', 'json')))"
    assert cuwhy_run(sys.executable, "-c", program).stdout.split() == [
        "cuwhy",
        "cuwhy.boot",
        "cuwhy.boot.hooks",
        "cuwhy.boot.opened",
        "cuwhy.compat",
    ]


def test_another_module_named_torch_is_left_alone(cuwhy_run, tmp_path):
    (tmp_path / "torch.py").write_text("print('a flashlight')\n")
    run = cuwhy_run(sys.executable, "-c", "import torch", env={"PYTHONPATH": tmp_path})
    assert (run.status, run.stdout) == (0, "a flashlight\n")


def test_a_library_that_lacks_what_cuwhy_hooks_is_imported_and_named(cuwhy_run, tmp_path):
    (tmp_path / "IPython/core").mkdir(parents=True)
    for name in ("__init__.py", "core/__init__.py", "core/interactiveshell.py"):
        (tmp_path / "IPython" / name).touch()
    program = "import IPython.core.interactiveshell; print('imported')"
    run = cuwhy_run(sys.executable, "-c", program, env={"PYTHONPATH": tmp_path})
    assert (run.status, run.stdout, run.verdict) == (125, "imported\n", "incomplete")
    assert "InteractiveShell" in run.report["unchecked"][0]["reason"]


def test_compile_caches_are_not_the_users(cuwhy_run, tmp_path):
    names = ["PYTORCH_KERNEL_CACHE_PATH", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"]
    program = "import json, os; print(json.dumps(dict(os.environ)))"
    seen = json.loads(cuwhy_run(sys.executable, "-c", program, env=dict.fromkeys(names, tmp_path)).stdout)
    assert all(Path(seen[name]).is_relative_to(seen["CUWHY_SESSION"]) for name in names)


def test_the_layer_leaves_no_bytecode(torch_run, root):
    torch_run("torch-release", "auto", "bad_arguments.py", "fixed")
    assert list((root / "python").rglob("*.pyc")) == []
