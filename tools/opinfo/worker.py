"""Runs under `cuwhy run`: puts PyTorch's OpInfo samples through the CUDA device and the CPU, and compares.

Appends a line to the results file before and after each case, so that compare.py can tell which one crashed.
"""

import argparse
import itertools
import json
import os
import random
import re
import struct
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch.testing._internal.common_methods_invocations import OpInfo, op_db
from torch.utils._pytree import tree_leaves, tree_map

DTYPES = {"float32": torch.float32, "int64": torch.int64, "half": torch.float16}
DTYPES.update({name: getattr(torch, name) for name in ("bool", "bfloat16", "float64", "complex64")})
TOLERANCES = {torch.float32: 1e-3, torch.float16: 2e-2, torch.bfloat16: 5e-2, torch.complex64: 1e-3}
# The two devices draw different numbers, so only these operators' shapes and types are compared.
DRAWN = re.compile(
    r"^(rand.*|normal|uniform|bernoulli|multinomial|cauchy|exponential|geometric|log_normal|.*_lowrank)$"
    r"|dropout|rrelu|fractional_max_pool|multi_head_attention"
)
# The dispatcher's words for an operator that PyTorch has only for the CPU.
NOT_FOR_CUDA = "CUDA' backend. This could be because the operator doesn't exist"


class Journal:
    """This process's own journal in the session folder."""

    def read(self, suffix: str) -> bytes:
        folder = Path(os.environ["CUWHY_SESSION"], "journals")
        return b"".join(path.read_bytes() for path in folder.glob(f"*-{os.getpid()}{suffix}"))

    def launches(self) -> int:
        return struct.unpack_from("2Q", self.read(".tally"))[1]

    def errors(self) -> list[str]:
        """For each, its kernel or else its message."""
        entries = (json.loads(line).get("finding", {}) for line in self.read(".jsonl").splitlines())
        return [each.get("kernel") or each["message"] for each in entries if each.get("severity") == "error"]


def on_cpu(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return cpu_copy(value.detach()).requires_grad_(value.requires_grad)
    if isinstance(value, torch.device) or (isinstance(value, str) and value.startswith("cuda")):
        return "cpu"
    return value


def cpu_copy(tensor: torch.Tensor) -> torch.Tensor:
    """With its whole storage, which the as_strided family looks at."""
    if not tensor.is_cuda or tensor.layout is not torch.strided or tensor.is_conj() or tensor.is_neg():
        return tensor.to("cpu", copy=True)
    copy = torch.empty(0, dtype=tensor.dtype)
    return copy.set_(tensor.untyped_storage().cpu(), tensor.storage_offset(), tensor.shape, tensor.stride())


def cast(tree: Any, source: torch.dtype, target: torch.dtype) -> Any:
    def convert(value: Any) -> Any:
        if isinstance(value, torch.Tensor) and value.dtype is source:
            return value.to(target)
        return target if value is source else value

    return tree_map(convert, tree)


def call(op: Any, arguments: Any, **more: Any) -> Any:
    first, args, kwargs = arguments
    return op(first, *args, **kwargs, **more)


def assert_same(
    actual: Any, expected: Any, dtype: torch.dtype, values: bool = True, types: bool = True
) -> None:
    actual, expected = tree_leaves(actual), tree_leaves(expected)
    assert len(actual) == len(expected), "the numbers of results differ"
    tolerance = TOLERANCES.get(dtype, 1e-4)
    for ours, theirs in zip(actual, expected, strict=True):
        if not isinstance(theirs, torch.Tensor):
            assert ours == theirs or not values, f"{ours} is not {theirs}"
            continue
        # The values of `empty` and its like were never written, and the init check would say so.
        ours = (
            ours.cpu() if values or ours.layout is not torch.strided else torch.zeros_like(ours, device="cpu")
        )
        if theirs.layout is not torch.strided:
            assert ours.layout is theirs.layout, "the layouts differ"
            ours, theirs = ours.to_dense(), theirs.to_dense()
        if not values:
            ours, theirs = torch.zeros_like(ours), torch.zeros_like(theirs)
        if not types or ours.dtype is torch.complex32:
            wide = torch.complex64 if ours.is_complex() else torch.float32
            ours, theirs = ours.to(wide), theirs.to(ours.dtype).to(wide)
        inexact = ours.is_floating_point() or ours.is_complex()
        limit = tolerance * inexact
        torch.testing.assert_close(ours, theirs, rtol=limit, atol=limit, equal_nan=True)


def gradients(result: Any, arguments: Any) -> Any:
    inputs = [leaf for leaf in tree_leaves(arguments) if getattr(leaf, "requires_grad", False)]
    outputs = [leaf for leaf in tree_leaves(result) if getattr(leaf, "requires_grad", False)]
    outputs = [leaf for leaf in outputs if leaf.layout is torch.strided and not leaf.is_complex()]
    if not outputs:
        return []
    weights = [torch.linspace(0.5, 1.5, out.numel()).view(out.shape).to(out) for out in outputs]
    return torch.autograd.grad(outputs, inputs, weights, allow_unused=True)


def check_out(op: OpInfo, arguments: Any, cpu_arguments: Any, expected: Any, dtype: torch.dtype) -> None:
    """Empty outputs must be resized and filled, wherever the CPU's are."""

    def outputs(device: str) -> Any:
        empty = [torch.empty(0, dtype=leaf.dtype, device=device) for leaf in tree_leaves(expected)]
        return empty[0] if isinstance(expected, torch.Tensor) else tuple(empty)

    if not all(getattr(leaf, "layout", None) is torch.strided for leaf in tree_leaves(expected)):
        return
    try:
        call(op, cpu_arguments, out=(wanted := outputs("cpu")))
    except (RuntimeError, TypeError):
        return
    try:
        call(op, arguments, out=(actual := outputs("cuda")))
    except NotImplementedError as error:
        if NOT_FOR_CUDA not in str(error):
            raise
    else:
        assert_same(actual, wanted, dtype)


def check_in_place(op: OpInfo, arguments: Any, cpu_arguments: Any, dtype: torch.dtype) -> None:
    def updated(first: Any, *rest: Any) -> Any:
        copy = first.clone()
        call(op.inplace_variant, (copy, *rest))
        return copy

    try:
        wanted = updated(*cpu_arguments)
    except (AttributeError, RuntimeError, TypeError):
        return
    assert_same(updated(*arguments), wanted, dtype)


def compare(op: OpInfo, sample: Any, dtype: torch.dtype, thorough: bool) -> bool:
    """Returns whether the CPU could give an answer."""
    arguments = (sample.input, sample.args, sample.kwargs)
    cpu_arguments = tree_map(on_cpu, arguments)
    is_widened = not op.supports_dtype(dtype, "cpu")
    try:
        expected = call(op, cast(cpu_arguments, dtype, torch.float32) if is_widened else cpu_arguments)
    except Exception:
        return False
    actual = call(op, arguments)
    torch.cuda.synchronize()
    is_defined = not (DRAWN.search(op.name) or sample.kwargs.get("dropout_p") or "empty" in op.name)
    try:
        assert_same(actual, expected, dtype, values=is_defined, types=not is_widened)
    except AssertionError:
        if dtype not in (torch.float16, torch.bfloat16):
            raise
        # The CPU sums some halves in half, so its own float32 answer counts too.
        assert_same(actual, expected, dtype, values=False, types=not is_widened)
        assert_same(actual, call(op, cast(cpu_arguments, dtype, torch.float32)), dtype, types=False)
        return True
    if thorough and is_defined and not is_widened:
        if op.supports_autograd and dtype is torch.float32:
            assert_same(gradients(actual, arguments), gradients(expected, cpu_arguments), dtype)
        if op.supports_out:
            with torch.no_grad():
                check_out(op, arguments, cpu_arguments, expected, dtype)
        if op.inplace_variant is not None and not sample.broadcasts_input:
            with torch.no_grad():
                check_in_place(op, arguments, cpu_arguments, dtype)
    return True


def accepts(op: OpInfo, dtype: torch.dtype) -> bool:
    """Whether every sample runs, for a type that CUDA has no kernel for."""
    try:
        for sample in itertools.islice(op.sample_inputs("cuda", dtype), 50):
            call(op, (sample.input, sample.args, sample.kwargs))
    except Exception:
        return False
    return True


def run_case(op: OpInfo, dtype: torch.dtype, options: argparse.Namespace) -> tuple[str, str]:
    if not op.supports_dtype(dtype, "cuda"):
        return ("accepts", "CUDA refuses this type") if accepts(op, dtype) else ("refuses", "")
    needs_gradients = options.thorough and op.supports_autograd and dtype is torch.float32
    torch.manual_seed(0)
    samples = op.sample_inputs("cuda", dtype, requires_grad=needs_gradients)
    # The first samples are often scalars, so a small choice passes over every other one.
    step = 2 if options.samples < 10 else 1
    chosen = itertools.islice(samples, 0, step * options.samples, step)
    compared = sum(compare(op, sample, dtype, options.thorough) for sample in chosen)
    return ("agrees", "") if compared else ("no reference", "the CPU runs none of its samples")


def chosen_operators(options: argparse.Namespace) -> list[OpInfo]:
    operators = [op for op in op_db if re.search(options.match, op.full_name)]
    if options.operators:
        operators = random.Random(options.seed).sample(operators, min(options.operators, len(operators)))
    return operators


def cases(options: argparse.Namespace) -> Iterator[tuple[OpInfo, str]]:
    for op, name in itertools.product(chosen_operators(options), options.dtypes):
        if op.supports_dtype(DTYPES[name], "cuda") or (
            options.thorough and op.supports_dtype(DTYPES[name], "cpu")
        ):
            yield op, name


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("options", type=lambda text: argparse.Namespace(**json.loads(text)))
    options = parser.parse_args().options
    warnings.simplefilter("ignore")
    torch.empty(1, device="cuda")
    journal = Journal()
    with open(options.results, "a+", buffering=1) as results:
        results.seek(0)
        done = {(entry["operator"], entry["dtype"]) for entry in map(json.loads, results)}
        for op, name in cases(options):
            if (op.full_name, name) in done:
                continue
            entry = {"operator": op.full_name, "dtype": name}
            print(json.dumps({**entry, "outcome": "crashes", "detail": ""}), file=results)
            launches, errors, start = journal.launches(), len(journal.errors()), time.monotonic()
            try:
                outcome, detail = run_case(op, DTYPES[name], options)
            except Exception as error:
                outcome = "differs" if isinstance(error, AssertionError) else "fails"
                outcome = "refuses" if NOT_FOR_CUDA in str(error) else outcome
                detail = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
            entry["errors"] = journal.errors()[errors:]
            cost = {"launches": journal.launches() - launches, "seconds": round(time.monotonic() - start, 2)}
            print(json.dumps({**entry, "outcome": outcome, "detail": detail, **cost}), file=results)
    Path(options.results + ".finished").touch()


if __name__ == "__main__":
    main()
