"""step.py CUWHY PYTHON: the host time that `cuwhy record` adds to a step of GPT-2, over an idle runtime.

PYTHON has a release wheel of PyTorch, and transformers. One process of each kind stays alive, and they take
turns on one core, so that a machine whose speed drifts slows all alike. Equal processes differ by some
percent, by where their memory lies, so all is repeated with fresh ones.
"""

from __future__ import annotations

import json
import os
import site
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
REPEATS, WARM_UP, ROUNDS, STEPS_IN_A_TURN = 9, 3, 25, 4
STEPS = (WARM_UP + ROUNDS) * STEPS_IN_A_TURN
GOAL_PERCENT = 2.0
KINDS = {"bare": None, "markers and batches": ["--without", "rules"], "with the rules too": []}


def start_as_on_a_gpu() -> None:
    """Without the Python layer of `cuwhy run`, or the bare job would pay for hooks that `record` shares."""
    session = os.environ.pop("CUWHY_SESSION")
    site.main()
    os.environ["CUWHY_SESSION"] = session


def serve_steps() -> None:
    """Prints the processor time of a step for each line that it reads."""
    start_as_on_a_gpu()
    import torch
    from transformers import GPT2Config, GPT2LMHeadModel, logging

    logging.set_verbosity_error()
    with torch.device("cuda"):
        model = GPT2LMHeadModel(GPT2Config())
    optimizer = torch.optim.AdamW(model.parameters())
    batches = iter(torch.utils.data.DataLoader(torch.zeros(8 * STEPS, 1024).long(), batch_size=8))
    for _ in sys.stdin:
        start = time.process_time()
        ids = next(batches).cuda()
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(ids, labels=ids).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        print(time.process_time() - start, flush=True)


def build_idle_runtime(folder: str, python: str) -> str:
    ask = "import torch; print(torch.version.cuda.split('.')[0])"
    major = subprocess.check_output([python, "-c", ask], text=True).strip()
    versions = {
        "libcudart": "cuda*; __cuda*",
        "libcublasLt": "cublasLtMatmul",
        "libcublas": "cublasS*; cublasG*",
    }
    script = Path(folder, "versions")
    script.write_text(
        "".join(f"{name}.so.{major} {{ global: {names}; }};" for name, names in versions.items())
    )
    compiler = ["cc", "-O2", "-shared", "-fPIC", "-o"]
    work, driver = f"{folder}/idle_work.so", f"{folder}/idle_driver.so"
    subprocess.check_call([*compiler, work, str(HERE / "idle_work.c"), f"-Wl,--version-script={script}"])
    Path(folder, "driver").write_text("{ local: cuda*; __cuda*; };")
    flags = f"-Wl,-soname,libcuda.so.1,--version-script={folder}/driver"
    subprocess.check_call([*compiler, driver, str(HERE / "idle_cuda.c"), flags])
    return f"{work}:{driver}"


def start(
    cuwhy: str, python: str, idle: str, options: list[str] | None, report: str
) -> subprocess.Popen[str]:
    recorder = [] if options is None else [cuwhy, "record", "--report", report, *options, "--"]
    in_front = ["sh", "-c", f'LD_PRELOAD="{idle}:$LD_PRELOAD" exec "$@"', "sh"]
    machine = [cuwhy, "run", "--like-hardware", "--ops", "kernels", "--gpu-memory", "80GiB", "--"]
    command = [*machine, *in_front, *recorder, python, "-S", __file__, "--serve"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def time_step(process: subprocess.Popen[str]) -> float:
    assert process.stdin is not None and process.stdout is not None
    print(file=process.stdin, flush=True)
    return float(process.stdout.readline())


def take_turn(process: subprocess.Popen[str]) -> float:
    """The first step only brings the process back into the caches."""
    return statistics.median([time_step(process) for _ in range(STEPS_IN_A_TURN)][1:])


def time_kinds(cuwhy: str, python: str, idle: str, reports: list[str]) -> tuple[float, list[float]]:
    """The seconds of a bare step, and the percent that each other kind adds."""
    processes = [
        start(cuwhy, python, idle, options, report)
        for options, report in zip(KINDS.values(), reports, strict=True)
    ]
    rounds = [[take_turn(each) for each in processes] for _ in range(WARM_UP + ROUNDS)][WARM_UP:]
    for process in processes:
        process.communicate()
    percents = [100 * statistics.median(each[kind] / each[0] - 1 for each in rounds) for kind in (1, 2)]
    return statistics.median(each[0] for each in rounds), percents


def main(cuwhy: str, python: str) -> None:
    os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1", OMP_NUM_THREADS="1")
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as folder:
        idle, reports = build_idle_runtime(folder, python), [f"{folder}/{kind}.json" for kind in KINDS]
        seconds, repeats = zip(
            *(time_kinds(cuwhy, python, idle, reports) for _ in range(REPEATS)), strict=True
        )
        recorded = json.loads(Path(reports[-1]).read_text())
    assert recorded["unchecked"] == [], recorded
    launches = (recorded["coverage"]["launches"] + recorded["coverage"]["library_calls"]) / STEPS
    print(f"bare: {1e3 * statistics.median(seconds):.1f} ms a step, {launches:.0f} launches")
    for title, percents in zip(list(KINDS)[1:], zip(*repeats, strict=True), strict=True):
        print(f"{title}: {statistics.median(percents):+.1f}% ({min(percents):+.1f} to {max(percents):+.1f})")
    is_met = statistics.median(each[-1] for each in repeats) < GOAL_PERCENT
    print(f"the goal of {GOAL_PERCENT:.0f}% is {'met' if is_met else 'MISSED'}")


if __name__ == "__main__":
    if sys.argv[1:] == ["--serve"]:
        serve_steps()
    else:
        main(*sys.argv[1:])
