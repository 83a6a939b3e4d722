"""The part that launches the engine's test kernels on the device, and compares the virtual one's results."""

from __future__ import annotations

import json
import struct
import sys
import tempfile
from pathlib import Path
from typing import Callable, Iterator

import kernels
from answers import Answers, Item
from driver import Question, decode
from machine import HERE, Machine, Outcome
from tolerances import agree

BATCH = 32


def launch(run: Callable[[list[object]], Outcome], questions: list[Question]) -> Iterator[list[str] | str]:
    """For each, its buffers or else what went wrong. A fault ends a process, and the next goes on."""
    while questions:
        with tempfile.NamedTemporaryFile("w") as file:
            json.dump(questions[:BATCH], file)
            file.flush()
            outcome = run([sys.executable, HERE / "driver.py", file.name])
        results = [json.loads(line) for line in outcome.stdout.splitlines()]
        if len(results) < len(questions[:BATCH]):
            failed_call = (line for line in outcome.stderr.splitlines() if " returned " in line)
            results.append(next(failed_call, str(outcome)))
        yield from results
        questions = questions[len(results) :]


def difference(question: Question, ours: list[str] | str, theirs: list[str] | str) -> str | None:
    if isinstance(ours, str):
        return f"on the virtual device, {ours}"
    if isinstance(theirs, str):
        return f"on the device, {theirs}"
    for number, before in enumerate(question["buffers"]):
        here, there = (decode(after[number] or before) for after in (ours, theirs))
        if question["code"] and number == 0:
            operands = kernels.OPERANDS.iter_unpack(decode(question["buffers"][1]))
            wrong = [
                f"of {', '.join(map(hex, each))} it is {x:#x} on the virtual device, and {y:#x} on the device"
                for each, (x,), (y,) in zip(operands, *(struct.iter_unpack("<Q", d) for d in (here, there)))
                if not agree(question["code"], each, x, y)
            ]
        else:
            wrong = [
                f"byte {at} of argument {number} is {x:#x} on the virtual device, and {y:#x} on the device"
                for at, (x, y) in enumerate(zip(here, there))
                if x != y
            ]
        if wrong:
            return f"{len(wrong)} differ: " + "\n".join(wrong[:8])
    return None


def differences(machine: Machine, items: list[Item]) -> Iterator[str | None]:
    questions = [item["question"] for item in items]
    for item, ours in zip(items, launch(machine.on_virtual_device, questions)):
        yield difference(item["question"], ours, item["answer"])


def load_questions(build: Path) -> dict[str, Question]:
    """A pack has them ready, in place of the unit tests."""
    packed = build / "kernels.json"
    return (
        json.loads(packed.read_text()) if packed.exists() else kernels.questions(build / "tests/engine_tests")
    )


def ask(machine: Machine, answers: Answers) -> None:
    named = {f"instructions/{name}": each for name, each in load_questions(machine.cuwhy.parents[1]).items()}
    wanted = {name: question for name, question in named.items() if answers.wants(name)}
    questions = list(wanted.values())
    on_device = launch(lambda command: machine.on_device(command, 60), questions)
    on_virtual_device = launch(machine.on_virtual_device, questions)
    for (name, question), theirs, ours in zip(wanted.items(), on_device, on_virtual_device):
        answers.add(
            name, {"question": question, "answer": theirs, "problem": difference(question, ours, theirs)}
        )
