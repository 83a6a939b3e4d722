"""Architectures, PTX and the driver."""

import re
import subprocess
import tomllib

import pytest
from small_install import PROGRAMS, WARN, build, calling, holding


@pytest.fixture(scope="module")
def driver_folder(tmp_path_factory):
    path = build(
        tmp_path_factory.mktemp("driver") / "libcuda.so.535.104.05", (PROGRAMS / "driver.c").read_text()
    )
    path.with_name("libcuda.so.1").symlink_to(path)
    return path.parent


@pytest.mark.parametrize(
    ("target", "fits", "does_not"),
    [
        ("sm_80", ["8.0", "8.6", "8.9"], ["7.5", "9.0"]),
        ("sm_86", ["8.6"], ["8.0"]),
        ("compute_80", ["8.0", "12.0"], ["7.5"]),
        ("sm_90a", ["9.0"], ["8.9", "10.0"]),
        ("compute_100a", ["10.0"], ["10.3", "12.0"]),
        ("compute_100f", ["10.0", "10.3"], ["9.0", "12.0"]),
    ],
)
def test_which_gpus_an_image_serves(doctor, fatbin, target, fits, does_not):
    for arch in fits:
        doctor("--gpu-arch", arch, fatbin(target)).assert_healthy()
    for arch in does_not:
        finding = doctor("--gpu-arch", arch, fatbin(target)).only("error", "arch-not-built")
        assert f"for {target}" in finding
        assert f"-arch=sm_{arch.replace('.', '')}" in finding
        assert "cudaErrorNoKernelImageForDevice" in finding


@pytest.mark.parametrize("flags", [["-cubin"], ["-shared", "-Xcompiler=-fPIC"]])
def test_reads_what_nvcc_makes(doctor, nvcc, flags):
    path = nvcc(PROGRAMS / "kernel.cu", *flags, "-code=sm_86", arch="compute_86", cudart="static")
    assert "machine code for sm_86, and no PTX, from CUDA 13." in doctor(path).note(" has machine")
    doctor("--gpu-arch", "8.9", path).assert_healthy()
    doctor("--gpu-arch", "8.0", path).only("error", "arch-not-built")


def test_separately_compiled_code_has_its_ptx(doctor, nvcc):
    path = nvcc(PROGRAMS / "kernel.cu", "-shared", "-Xcompiler=-fPIC", "-rdc=true", "-code=sm_80,compute_80")
    examined = doctor("--gpu-arch", "8.0", path)
    examined.assert_healthy()
    assert examined.note("can check the kernels")


def test_an_extension_for_another_gpu(install, examine, fatbin):
    install.extension(holding(fatbin("sm_86")), needs=[install.runtime])
    finding = examine("--gpu-arch", "8.0").only("error", "arch-not-built")
    assert "ops/_C" in finding
    assert "TORCH_CUDA_ARCH_LIST='8.0+PTX'" in finding
    assert "no PTX" in examine("--gpu-arch", "8.6").assert_healthy().note("cannot check")


def test_a_torch_for_another_gpu(examine):
    finding = examine("--gpu-arch", "6.1").only("error", "arch-not-built")
    assert "libtorch_cuda.so" in finding
    assert "CUDA 12.9 or earlier" in finding
    assert "harmless" in examine("--gpu-arch", "9.0").assert_healthy().note("compiled its PTX")


def test_a_stale_module_is_told_from_a_specialised_one(install, examine, fatbin):
    install.extension(holding(fatbin("compute_80"), fatbin("sm_80")), needs=[install.runtime])
    assert "1 of its 2 modules" in examine("--gpu-arch", "9.0").only("warning", "arch-not-built")
    install.extension(holding(fatbin("sm_80"), fatbin("sm_90a")), needs=[install.runtime])
    assert "harmless" in examine("--gpu-arch", "8.0").assert_healthy().note("1 of its 2 modules")


def test_a_library_may_have_modules_for_several_older_gpus(install, examine, fatbin):
    older, general = [fatbin("sm_80"), fatbin("sm_86")], fatbin("compute_80")
    install.extension(holding(*older, general, general), needs=[install.runtime])
    assert "harmless" in examine("--gpu-arch", "9.0").assert_healthy().note("2 of its 4 modules")
    install.extension(holding(*older, general), needs=[install.runtime])
    assert "2 of its 3 modules" in examine("--gpu-arch", "9.0").only("error", "arch-not-built")


def test_a_package_may_have_a_library_for_each_gpu(install, examine, fatbin):
    install.extension(holding(fatbin("sm_90a")), name="ops/hopper.abi3.so", needs=[install.runtime])
    examine("--gpu-arch", "8.0").only("error", "arch-not-built")
    install.extension(holding(fatbin("sm_80")), needs=[install.runtime])
    assert "harmless" in examine("--gpu-arch", "8.0").assert_healthy().note("hopper.abi3.so has no code")


def test_an_nvidia_library_that_dropped_the_gpu(install, examine, fatbin):
    build(install.blas, holding(fatbin("sm_86"), fatbin("sm_90a")) + "void cublasNewer(void) {}")
    assert "libcublas" in examine("--gpu-arch", "8.0").only("warning", "arch-not-built")
    examine("--gpu-arch", "8.6").assert_healthy()


@pytest.mark.parametrize("old", ["575.57.08", "576.57", "12.9", "450.80.02"])
def test_a_driver_of_an_earlier_major_version(examine, old):
    finding = examine("--driver", old).only("error", "driver-too-old")
    assert "driver 580 or later" in finding
    examine("--driver", "580.65.06").assert_healthy()


def test_a_driver_of_an_earlier_minor_version(install, examine):
    install.set_torch("2.7.0", "12.8")
    assert "harmless" in examine("--driver", "525.60.13").assert_healthy().note("the driver (525.60.13)")
    install.set_torch("1.7.1", "10.2")
    assert "driver 440 or later" in examine("--driver", "418.39").only("error", "driver-too-old")


def test_ptx_that_is_newer_than_the_driver(doctor, fatbin, tmp_path):
    image = bytearray(fatbin("compute_80").read_bytes())
    image[40:44] = bytes([2, 0, 9, 0])  # PTX 9.2, of CUDA 13.2.
    path = tmp_path / "newer.fatbin"
    path.write_bytes(image)
    finding = doctor("--gpu-arch", "8.0", "--driver", "580.95.05", path).only("error", "driver-too-old")
    assert "PTX 9.2 needs driver 595 or later" in finding
    doctor("--gpu-arch", "8.0", "--driver", "595.45.04", path).assert_healthy()


def test_asks_the_driver_for_each_kind_of_gpu(doctor, fatbin, driver_folder):
    visit = doctor(fatbin("sm_80"), LD_LIBRARY_PATH=driver_folder, FAKE_DRIVER="0 13000 86 75")
    assert "the Card 1 (compute capability 7.5)" in visit.only("error", "arch-not-built")
    assert visit.report["versions"] == {
        "driver": "535.104.05",
        "driver_cuda": "13.0",
        "gpu": "Card 0",
        "gpu_arch": "8.6",
    }
    visit = doctor(fatbin("sm_80"), LD_LIBRARY_PATH=driver_folder, FAKE_DRIVER="0 13000 86 80")
    assert not visit.assert_healthy().report.get("unchecked")


@pytest.mark.parametrize(
    ("answers", "variables", "severity", "cause", "words"),
    [
        ("34 0", {}, "error", "version-mismatch", "stub"),
        ("803 13000", {}, "error", "version-mismatch", "kernel module"),
        ("999 13000", {}, "error", None, "error 999"),
        ("100 13000", {"CUDA_VISIBLE_DEVICES": "7"}, "warning", None, "CUDA_VISIBLE_DEVICES is `7`"),
        ("100 13000", {"WSL_DISTRO_NAME": "Ubuntu"}, "error", "version-mismatch", "/usr/lib/wsl/lib"),
        ("0 12020 80", {"WSL_DISTRO_NAME": "Ubuntu"}, "error", "driver-too-old", "in Windows"),
        ("crash", {}, "error", "hardware", "signal 6"),
    ],
)
def test_a_driver_in_trouble(examine, driver_folder, answers, variables, severity, cause, words):
    assert words in examine(LD_LIBRARY_PATH=driver_folder, FAKE_DRIVER=answers, **variables).only(
        severity, cause
    )


def test_without_a_driver_it_says_what_it_could_not_check(install, examine, tmp_path):
    install.extension(calling(WARN, "nvmlInit"), needs=[build(tmp_path / "gone/libnvidia-ml.so.1")])
    visit = examine().assert_healthy()
    assert [work["name"] for work in visit.report["unchecked"]] == ["the GPU", "the driver"]
    assert "not checked: the GPU" in visit.text


def test_the_tables_agree_with_nvcc(root, nvcc_path, fatbin):
    tables = tomllib.loads((root / "knowledge/compatibility.toml").read_text())
    cuda = re.search(r"release ([\d.]+)", subprocess.check_output([nvcc_path, "--version"], text=True))[1]
    offered = subprocess.check_output([nvcc_path, "--list-gpu-arch"], text=True).split()
    for row in tables["architecture"]:
        expected = float(row["first_cuda"]) <= float(cuda) <= float(row.get("last_cuda", cuda))
        assert ("compute_" + row["arch"].replace(".", "") in offered) == expected, row
    minor, _, major = fatbin("compute_80").read_bytes()[40:43]
    assert {row["cuda"]: row["ptx"] for row in tables["release"]}[cuda] == f"{major}.{minor}"
