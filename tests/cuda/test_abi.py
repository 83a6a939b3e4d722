"""Our declarations and exports against NVIDIA's headers and libraries."""

import subprocess
import sys

import pytest

VERSIONS = {
    "torch-1.10": ["cudart.so.11.0", "cublas.so.11", "cublasLt.so.11", "nvrtc.so.11.2", "cusparse.so.11"],
    "torch-2.10": ["cudart.so.12", "cublas.so.12", "cublasLt.so.12", "nvrtc.so.12", "cusparse.so.12"],
    "torch-release": [
        "cudart.so.13",
        "cublas.so.13",
        "cublasLt.so.13",
        "nvrtc.so.13",
        "cupti.so.13",
        "cusparse.so.12",
    ],
}


def real_library(python, name):
    folder = python.parent.parent / "lib"
    (found,) = [*folder.glob(f"lib{name}"), *folder.glob(f"python*/site-packages/nvidia/cu13/lib/lib{name}")]
    return found


def exports(library):
    """With their versions."""
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    return {name for _, kind, name in map(str.split, listing.splitlines()) if kind != "A"}


@pytest.mark.parametrize(("environment", "name"), [(e, n) for e, names in VERSIONS.items() for n in names])
def test_every_entry_point_exists(torch_python, own_libraries, environment, name):
    real = real_library(torch_python(environment), name)
    theirs = exports(real)
    assert len(theirs) > 10
    assert theirs - exports(own_libraries / "preload" / real.name) == set()


def test_every_entry_point_of_the_driver_exists(toolkit, own_libraries):
    theirs = exports(toolkit / "lib/stubs/libcuda.so")
    assert "cuInit" in theirs
    # Some builds also have the debugger's interface, which no program calls.
    theirs = {name for name in theirs if not name.startswith("cudbg")}
    assert theirs - exports(own_libraries / "search/libcuda.so.1") == set()


@pytest.mark.parametrize("major", [11, 12, 13])
def test_structures_and_values(major, root, cache, toolkit, cuwhy_run, tmp_path):
    wheels = cache / f"cuda-headers/{major}/nvidia"
    folders = [toolkit] if major == 13 else [wheels / "cuda_runtime", wheels / "cuda_nvcc"]
    (runtime,) = folders[0].glob(f"lib/libcudart.so.{major}{'.0' if major == 11 else ''}")
    includes = [f"-I{folder}/include" for folder in folders]
    source = root / "tests/cuda/programs/abi.cpp"
    program = tmp_path / "abi"
    subprocess.run(
        ["g++", "-std=c++20", f"-I{root}/src", *includes, source, runtime, "-o", program], check=True
    )
    cuwhy_run(program, "properties", options=["--gpu-arch", "8.6"]).assert_clean()


@pytest.mark.parametrize("name", ["libcuwhy_core.so", "libcuwhy_openblas.so"])
def test_what_we_load_brings_and_shows_nothing_else(own_libraries, name):
    assert {symbol.partition("_")[0] for symbol in exports(own_libraries / name)} == {"cuwhy"}
    dynamic = subprocess.check_output(["readelf", "-d", own_libraries / name], text=True)
    needed = {line.split("[")[1].partition(".so")[0] for line in dynamic.splitlines() if "NEEDED" in line}
    assert needed <= {"libc", "libm", "libdl", "libpthread", "ld-linux-x86-64"}


def test_a_process_without_cuda_never_loads_the_core(cuwhy_run):
    mappings = cuwhy_run("cat", "/proc/self/maps").stdout
    assert "libcudart.so.13" in mappings
    assert "libcuwhy_core" not in mappings


@pytest.mark.parametrize(("environment", "name"), [(e, names[0]) for e, names in VERSIONS.items()])
def test_a_runtime_that_is_opened_by_its_path_is_replaced(cuwhy_run, torch_python, environment, name):
    script = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).cudaFree(ctypes.c_void_p(12345))"
    run = cuwhy_run(sys.executable, "-c", script, real_library(torch_python(environment), name))
    assert run.first["code"] == "invalid-free"


def test_closed_libraries_fail_and_are_named(cuwhy_run, torch_python):
    script = """if True:
        import ctypes, sys
        def load(name): return ctypes.CDLL(f"{sys.argv[1]}/lib{name}")
        handle = ctypes.c_void_p()
        out = ctypes.byref(handle)
        assert load("cudnn.so.9").cudnnCreate(out)
        assert load("cufft.so.11").cufftPlan1d(out, 16, 0x29, 1)
        assert load("cusolver.so.11").cusolverDnCreate(out)
        assert load("nccl.so.2").ncclCommInitAll(out, 1, None)
        curand = load("curand.so.10")
        assert curand.curandCreateGenerator(out, 100) or curand.curandGenerateSeeds(handle)
        print("all failed")
    """
    run = cuwhy_run(sys.executable, "-c", script, torch_python("torch-2.10").parent.parent / "lib")
    assert (run.verdict, "all failed" in run.stdout) == ("incomplete", True)
    names = {entry["name"] for entry in run.report["unchecked"]}
    assert {name.split()[0] for name in names} == {"cuDNN", "cuFFT", "cuSOLVER", "NCCL", "cuRAND"}
    assert "cuFFT (cufftPlan1d)" in names
