"""Turns the launches of the engine's unit tests into questions for a device.

kernels.py ENGINE_TESTS prints them as JSON.
"""

from __future__ import annotations

import collections
import itertools
import json
import os
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Iterator

from driver import Question, encode

SUITES = (
    "Integer Bits Conversion Comparison Float Half Approximations VectorUnits Loads Atomics Variables "
    "Mma Movmatrix Stmatrix Ldmatrix Warp Scheduling Barriers Calls"
)
# PTX leaves what these compute undefined.
UNDEFINED = (
    "Mma.GivesTheSameBitsOnItsFastPath",  # The order and rounding of an inexact sum.
    "Scheduling.LanesMeetAgain*",  # Where diverged lanes meet again.
    "Atomics.MaySwap*",  # Bytes past an allocation.
)
LAUNCHES_OF_A_KERNEL = 3
OPERANDS_OF_A_LAUNCH = 256

# Edges as integers and as floats: zeros, subnormals, ones, ties, the largest, infinities and NaNs.
SPECIAL_VALUES = {
    "p": "0 1",
    "h": "0 1 F 10 3FF 3C00 3F80 4100 7BFF 7C00 7F80 7FFF 8000 BE00 FC00 FFFF",
    "r": "0 1 1F 20 7FFFFF 3F000000 3F800001 40200000 4F000000 7F7FFFFF 7F800000 7FFFFFFF 80000000 BFC00000 "
    "FF800000 FFFFFFFF",
    "d": "0 1 40 FFFFFFFF FFFFFFFFFFFFF 3FE0000000000000 3FF0000000000001 4004000000000000 43E0000000000000 "
    "7FEFFFFFFFFFFFFF 7FF0000000000000 7FFFFFFFFFFFFFFF 8000000000000000 BFF8000000000000 FFF0000000000000 "
    "FFFFFFFFFFFFFFFF",
}
OPERANDS = struct.Struct("<3Q")


def logged_launches(engine_tests: Path) -> Iterator[dict[str, Any]]:
    """In the form of tests/unit/engine/launch_log.h."""
    selection = ":".join(f"{suite}.*" for suite in SUITES.split()) + "-" + ":".join(UNDEFINED)
    with tempfile.NamedTemporaryFile() as log:
        subprocess.run(
            [str(engine_tests), f"--gtest_filter={selection}", "--gtest_brief=1"],
            env={**os.environ, "CUWHY_LAUNCH_LOG": log.name},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        for launch in map(json.loads, log):
            yield {**launch, "buffers": [log.read(size) for size in launch["sizes"]]}


def thinned(operands: list[Any]) -> list[Any]:
    # An odd stride, so that no operand is held at one value.
    return operands[:: -(-len(operands) // OPERANDS_OF_A_LAUNCH) | 1]


def question_of(launch: dict[str, Any]) -> Question:
    question = {key: launch[key] for key in ("code", "ptx", "blocks", "threads", "numbers")}
    return {**question, "buffers": [encode(buffer) for buffer in launch["buffers"]]}


def question_of_snippet(launches: list[dict[str, Any]]) -> Question:
    """A thread for each set of operands that the tests used, and for combinations of special values."""
    first = launches[0]
    values = [[int(word, 16) for word in SPECIAL_VALUES[width].split()] for width in first["widths"][1:]]
    operands = thinned(list(itertools.product(*values, *[[0]] * (3 - len(values)))))
    for buffer in dict.fromkeys(launch["buffers"][1] for launch in launches):
        operands += thinned(list(OPERANDS.iter_unpack(buffer)))
    packed = b"".join(OPERANDS.pack(*each) for each in dict.fromkeys(operands))
    blocks = -(-len(packed) // (OPERANDS.size * first["threads"]))
    count = blocks * first["threads"]
    buffers = [bytes(8 * count), packed.ljust(OPERANDS.size * count, b"\0"), b"", b""]
    return question_of({**first, "blocks": blocks, "numbers": [0, 0, OPERANDS.size, 0], "buffers": buffers})


def questions(engine_tests: Path) -> dict[str, Question]:
    by_kernel = collections.defaultdict(list)
    for launch in logged_launches(engine_tests):
        by_kernel[launch["ptx"]].append(launch)
    named = {}
    numbers: dict[str, Iterator[int]] = collections.defaultdict(lambda: itertools.count(1))
    for launches in by_kernel.values():
        test, code, widths = (launches[0][key] for key in ("test", "code", "widths"))
        if code:
            named[f"{code} ({widths})"] = question_of_snippet(launches)
            continue
        distinct = {json.dumps(question): question for question in map(question_of, launches)}
        for question in list(distinct.values())[:LAUNCHES_OF_A_KERNEL]:
            named[f"{test} {next(numbers[test])}"] = question
    return named


if __name__ == "__main__":
    json.dump(questions(Path(sys.argv[1])), sys.stdout)
