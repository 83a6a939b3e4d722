"""Runs under `cuwhy run` for refusals.py: notes, for each call, whether it fails."""

import argparse
import contextlib
import functools
import itertools
import json
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch.testing._internal.common_methods_invocations import OpInfo
from worker import chosen_operators, gradients

DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64"]
DTYPES += ["complex64", "complex128"]


def call(op: OpInfo, sample: Any) -> Any:
    return op(sample.input, *sample.args, **sample.kwargs)


def call_in_type(op: OpInfo, dtype: torch.dtype) -> None:
    needs_gradients = op.supports_autograd and dtype.is_floating_point
    # The first samples are often scalars, or empty.
    for sample in list(itertools.islice(op.sample_inputs("cuda", dtype, needs_gradients), 3))[-1:]:
        result = call(op, sample)
        if needs_gradients:
            gradients(result, (sample.input, sample.args, sample.kwargs))


def calls_of(op: OpInfo) -> Iterator[tuple[str, Callable[[], Any]]]:
    for name in DTYPES:
        yield f"{op.full_name} {name}", functools.partial(call_in_type, op, getattr(torch, name))
    # Some of them cannot be made in every build.
    with contextlib.suppress(Exception):
        for number, error in enumerate(op.error_inputs("cuda") if op.error_inputs_func else []):
            yield f"{op.full_name} error {number}", functools.partial(call, op, error.sample_input)


def outcome_of(make_call: Callable[[], Any]) -> str:
    torch.manual_seed(0)
    outcome = "passes"
    for step in (make_call, torch.cuda.synchronize):
        try:
            step()
        except Exception as error:
            outcome = "fails: " + " ".join(str(error).split())[:120]
    return outcome


def main() -> None:
    options = argparse.Namespace(**json.loads(sys.argv[1]))
    warnings.simplefilter("ignore")
    with open(options.results, "a+", buffering=1) as results:
        results.seek(0)
        done = dict(map(json.loads, results))
        for name, make_call in itertools.chain.from_iterable(map(calls_of, chosen_operators(options))):
            if name not in done:
                print(json.dumps([name, "crashes"]), file=results)
                print(json.dumps([name, outcome_of(make_call)]), file=results)
    Path(options.results + ".finished").touch()


if __name__ == "__main__":
    main()
