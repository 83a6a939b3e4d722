"""run.py BUILD FUZZ_BUILD SECONDS [TARGET...]: fuzzes each reader and the compiler, one on each core.

The first inputs are the files that the tests write. A failing input is left in FUZZ_BUILD/failures.
"""

import concurrent.futures
import hashlib
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(TESTS), str(TESTS / "bundles"), str(TESTS / "triage")]

import bundle_format  # noqa: E402
from conftest import find_nvcc  # noqa: E402
from damage import FORMS  # noqa: E402
from test_tables import MESSAGES, line_of  # noqa: E402

LARGEST_INPUT = 24 << 10
IMAGES = (".png", ".jpg", ".tif", ".bmp", ".gif", ".webp", ".pgm")
SUFFIXES = {
    "bundle": (".cuwhy", ".unpacked"),
    "config": (".py", ".yaml", ".yml", ".toml"),
    "elf": (".so", ".cubin"),
    "fatbin": (".fatbin",),
    "labels": (*IMAGES, ".npy", ".npz", ".nii", ".nrrd", ".mha", ".gz", ".json", ".txt"),
    "log": (".log", ".ipynb"),
    "ptx": (".ptx",),
}


def compile_seeds(folder):
    nvcc = [find_nvcc()[0], "-w", "-std=c++17", "-arch=sm_80"]
    small = TESTS / "cuda/programs/one_kernel.cu"
    for name, flags in {
        "plain.fatbin": ["-fatbin", "--compress-mode=none"],
        "lz4.fatbin": ["-fatbin", "-Xfatbin=-compress-all", "--compress-mode=speed"],
        "zstd.fatbin": ["-fatbin", "-Xfatbin=-compress-all", "--compress-mode=size"],
        "kernel.cubin": ["-cubin"],
    }.items():
        subprocess.run([*nvcc, *flags, small, "-o", folder / name], check=True)
    # nvcc's own libraries are larger than the largest input.
    linking = "-Wl,-soname=small.so,-rpath=/lib,--default-symver,-z,noseparate-code"
    library = ["gcc", "-w", "-shared", "-fPIC", linking, "-xc", "-", "-o", folder / "small.so"]
    subprocess.run(library, input=b"int data; int code(char* text) { return puts(text); }", check=True)
    for source in ("kernels.cu", "kernel_faults.cu"):
        text = subprocess.check_output(
            [*nvcc, "-ptx", TESTS / "cuda/programs" / source, "-o", "-"], text=True
        )
        preamble, *kernels = text.split(".visible .entry")
        for number, kernel in enumerate(kernels):
            (folder / f"{source}{number}.ptx").write_text(f"{preamble}.visible .entry{kernel}")


def write_logs(folder):
    """Triage's tests overwrite theirs."""
    logs = itertools.cycle(sorted(TESTS.glob("triage/logs/*")))
    for name, form in FORMS.items():
        (folder / f"{name}.log").write_bytes(form(next(logs).read_text()))
    for message in MESSAGES:
        (folder / f"{message['id']}.log").write_text(f"RuntimeError: {line_of(message['id'])}\n")


def gather_seeds(build, corpus):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        suites = [TESTS / "data", TESTS / "bundles/test_kernel_bundles.py"]
        pytest = [sys.executable, "-m", "pytest", "-q", "-m", "not slow", "--basetemp", folder / "tests"]
        subprocess.run([*pytest, *suites], env={**os.environ, "CUWHY_BUILD": str(build)}, check=True)
        compile_seeds(folder)
        write_logs(folder)
        for number, path in enumerate(folder.rglob("*.cuwhy")):
            manifest, data = bundle_format.unpack(path)
            (folder / f"{number}.unpacked").write_bytes(json.dumps(manifest).encode() + b"\0" + data)
        paths = [*folder.rglob("*"), *TESTS.glob("*/samples/*"), *TESTS.glob("triage/logs/*")]
        for target, suffixes in SUFFIXES.items():
            (corpus / target).mkdir(parents=True)
            for path in paths:
                if path.suffix in suffixes and path.is_file() and path.stat().st_size <= LARGEST_INPUT:
                    content = path.read_bytes()
                    (corpus / target / hashlib.sha1(content).hexdigest()).write_bytes(content)


def fuzz(folder, target, seconds):
    log = folder / f"{target}.log"
    # The readers' own limits allow 2 GiB for a file and as much for its content.
    limits = [f"-max_total_time={seconds}", f"-max_len={LARGEST_INPUT}", "-timeout=60", "-rss_limit_mb=6000"]
    with log.open("w") as output:
        command = [folder / f"bin/fuzz_{target}", *limits, f"-artifact_prefix={folder}/failures/{target}-"]
        status = subprocess.run([*command, folder / "corpus" / target], stderr=output).returncode
    last_line = log.read_text(errors="replace").splitlines()[-1]
    print(f"{target}: {last_line if status == 0 else f'failed; see {log}'}", flush=True)
    return status == 0


def fuzz_compiler(build, seconds):
    """Each seed gives other kernels, whose compiled and interpreted runs must agree."""
    end, seed = time.monotonic() + int(seconds), 1
    while time.monotonic() < end:
        seed += 1
        command = [
            build / "tests/engine_tests",
            "--gtest_filter=*OnRandomKernels",
            f"--gtest_random_seed={seed}",
        ]
        if subprocess.run(command, stdout=subprocess.DEVNULL).returncode != 0:
            print(f"compiler: failed with seed {seed}", flush=True)
            return False
    print(f"compiler: {seed - 1} seeds", flush=True)
    return True


def main():
    build, folder = (Path(word).resolve() for word in sys.argv[1:3])
    seconds, targets = sys.argv[3], sys.argv[4:] or [*SUFFIXES, "compiler"]
    if not (folder / "corpus").exists():
        gather_seeds(build, folder / "corpus")
    (folder / "failures").mkdir(exist_ok=True)
    os.environ["CUWHY_THREADS"] = "1"
    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        runs = [
            pool.submit(fuzz_compiler, build, seconds)
            if target == "compiler"
            else pool.submit(fuzz, folder, target, seconds)
            for target in targets
        ]
    sys.exit(0 if all(run.result() for run in runs) else 1)


if __name__ == "__main__":
    main()
