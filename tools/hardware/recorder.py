"""The parts that try `cuwhy record`: its self-test, the faults that it must name, and its cost."""

from __future__ import annotations

import functools
import math
import re
import statistics
import sys
from typing import Any

from answers import Answers, Item
from machine import HERE, Failure, Machine

WORKLOADS = HERE / "workloads.py"
# For each workload, a pattern for each fact about its first finding. No field names a library's function.
FAULTS = {
    "bad_label": {"code": "^bad-argument$", "kernel": "nll_loss", "value": "^9$"},
    "bad_address": {"error": "IllegalAddress", "kernel": "elementwise_kernel", "operator": "aten::neg"},
    "in_cublas": {"operator": "aten::mm", "message": "`cublas"},
    "in_cudnn": {"operator": "conv", "message": "`cudnn"},
    "in_a_graph": {"kernel": "index|gather"},
    "killed": {"kernel": "spin_kernel", "message": "had not finished"},
}
# The virtual device has no cuDNN, and does not run a kernel that nobody waits for.
ON_TEST_BED = {"in_cudnn": {"operator": "conv", "kernel": "im2col"}, "killed": {"operator": "aten::neg"}}
STEPS = ("resnet50", "gpt2", "graph_decode")
GOAL_PERCENT = {"record": 2, "record --guard": 15}
ROUNDS = 2


def self_test(machine: Machine, answers: Answers) -> None:
    def run(item: Item) -> None:
        outcome = machine.on_device([machine.cuwhy, "record", "--self-test"], 60)
        item["output"] = outcome.stderr
        if outcome.status != 0:
            item["problem"] = f"exit status {outcome.status}"

    answers.collect({"self-test": run}, at_once=1)


def python_command(machine: Machine, mode: str | None, script: object, name: str) -> list[object]:
    recorder = [machine.cuwhy, *mode.split(), "--report", "report.json", "--"] if mode else []
    return [*recorder, sys.executable, script, name, *(["small"] if machine.is_test_bed else [])]


def facts_of(finding: dict[str, Any]) -> dict[str, Any]:
    cause = (finding.get("causes") or [{}])[0]
    evidence = (cause.get("evidence") or [{}])[0]
    return {**finding, "line": finding.get("location", {}).get("line"), "value": evidence.get("value")}


def name_fault(machine: Machine, workload: str, item: Item) -> None:
    mark = "small_killed" if machine.is_test_bed and workload == "killed" else workload
    lines = enumerate(WORKLOADS.read_text().splitlines(), 1)
    line = next(number for number, text in lines if text.endswith(f"  # {mark}"))
    patterns = ({**FAULTS, **ON_TEST_BED} if machine.is_test_bed else FAULTS)[workload]
    outcome = machine.on_device(python_command(machine, "record", WORKLOADS, workload), 60)
    item["output"] = outcome.stderr[-4000:]
    facts = facts_of((outcome.report.get("findings") or [{}])[0])
    wrong = [
        f"its {key} is {facts.get(key)}, which does not match {pattern}"
        for key, pattern in {**patterns, "line": f"^{line}$"}.items()
        if not re.search(pattern, str(facts.get(key)))
    ]
    if wrong:
        item["problem"] = "; ".join(wrong)


def faults(machine: Machine, answers: Answers, at_once: int) -> None:
    jobs = {f"record/{name}": functools.partial(name_fault, machine, name) for name in FAULTS}
    answers.collect(jobs, at_once)


def is_whole(report: dict[str, Any]) -> bool:
    """Whether every mechanism was on. The guard may leave out some allocations."""
    return all(
        "allocations" in gap["name"] and "refused" not in gap["reason"] for gap in report.get("unchecked", [])
    )


def overhead(machine: Machine, step: str, mode: str, bare: list[list[float]], item: Item) -> None:
    """`bare` has the step's runs without cuwhy, which the modes share."""

    def timed(mode: str | None) -> list[float]:
        outcome = machine.on_device(python_command(machine, mode, HERE / "steps.py", step), 45)
        if outcome.status != 0 or not is_whole(outcome.report):
            raise Failure(f"{mode or 'the step alone'} failed or was incomplete: {outcome}")
        return [float(word) for word in outcome.stdout.split()]

    rounds = 1 if machine.is_test_bed else ROUNDS
    watched: list[list[float]] = []
    item.update(bare=bare, watched=watched)
    # In turns, so that a GPU that warms up slows both alike.
    for _ in range(rounds):
        watched.append(timed(mode))
        if len(bare) < rounds:
            bare.append(timed(None))
    results = [result for _, result in bare + watched]
    if not all(math.isclose(result, results[0], rel_tol=1e-2) for result in results):
        raise Failure(f"the first results differ: {results}")
    if machine.is_test_bed:
        item["figure"] = "it ran; times here say nothing of a GPU"
        return
    before, after = (statistics.median(seconds for seconds, _ in runs) for runs in (bare, watched))
    percent = 100 * (after / before - 1)
    item["figure"] = f"{before * 1e3:.2f} ms bare, {after * 1e3:.2f} ms watched: {percent:+.1f}%"
    if percent >= GOAL_PERCENT[mode]:
        raise Failure(f"the goal is under {GOAL_PERCENT[mode]}%")


def overheads(machine: Machine, answers: Answers) -> None:
    bare: dict[str, list[list[float]]] = {step: [] for step in STEPS}
    jobs = {
        f"overheads/{step}/{mode}": functools.partial(overhead, machine, step, mode, bare[step])
        for step in STEPS
        for mode in GOAL_PERCENT
    }
    answers.collect(jobs, at_once=1)
