"""Repeats one call of a PyTorch operator, with the inputs that `cuwhy record --capture` saved.

It needs PyTorch, a GPU, and the .bin file of the same name beside it. Each variant runs in a process of its
own, because a fault ends a process's use of the GPU. Name a variant to run only that one.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from typing import Any

CALL = "{}"

VARIANTS = {"as-it-was": {}, "without-benchmark": {"benchmark": False}, "without-cudnn": {"enabled": False}}


def tensor_of(saved: dict[str, Any], data: bytearray) -> Any:
    import torch

    dtype = getattr(torch, saved["dtype"])
    shape, piece, view = saved["shape"], saved["contents"], saved["view"]
    if piece["size"] == 0:
        return torch.empty(shape, dtype=dtype, device=device_of(saved["device"]))
    values = torch.frombuffer(data[piece["offset"] : piece["offset"] + piece["size"]], dtype=dtype)
    # Libraries choose their kernels by strides and alignment, so both are as they were.
    offset = view["offset"] % 512
    length = offset + 1 + sum((size - 1) * stride for size, stride in zip(shape, view["strides"]))
    storage = torch.zeros(length, dtype=dtype)
    distinct = [size if stride else 1 for size, stride in zip(shape, view["strides"])]
    storage.as_strided(distinct, view["strides"], offset).copy_(values.as_strided(distinct, saved["strides"]))
    return storage.to(device_of(saved["device"])).as_strided(shape, view["strides"], offset)


def device_of(name: str) -> str:
    return "cuda" if name.startswith("cuda") else name


def value_of(value: Any, data: bytearray) -> Any:
    import torch

    if isinstance(value, list):
        return [value_of(item, data) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "float":
        return float(content)
    if kind == "tensor":
        return tensor_of(content, data)
    if kind == "sparse":
        make = torch.sparse_coo_tensor if content["layout"] == "coo" else torch.sparse_csr_tensor
        return make(*value_of(content["parts"], data), content["shape"], check_invariants=False)
    if content.startswith("torch."):
        return getattr(torch, content[len("torch.") :])
    return torch.device(device_of(content)) if content.startswith(("cuda", "cpu")) else None


def repeat(variant: str) -> None:
    import torch

    call = json.loads(CALL)
    for name, value in {**call["settings"], **VARIANTS[variant]}.items():
        if name == "matmul_tf32":
            torch.backends.cuda.matmul.allow_tf32 = value
        else:
            setattr(torch.backends.cudnn, name, value)
    with open(os.path.splitext(__file__)[0] + ".bin", "rb") as file:
        data = bytearray(file.read())
    namespace, _, name = call["name"].partition("::")
    name, _, overload = name.partition(".")
    if namespace != "aten":
        __import__(namespace)
    operator = getattr(getattr(getattr(torch.ops, namespace), name), overload or "default")
    operator(**{name: value_of(value, data) for name, value in call["arguments"].items()})
    torch.cuda.synchronize()


def main() -> int:
    if sys.argv[1:]:
        if sys.argv[1] not in VARIANTS:
            sys.exit("the variants are " + ", ".join(VARIANTS))
        repeat(sys.argv[1])
        return 0
    failures = 0
    for variant in VARIANTS:
        status = subprocess.call([sys.executable, __file__, variant])
        print(f"{variant}: {'ran' if status == 0 else f'failed with status {status}'}", flush=True)
        failures += status != 0
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
