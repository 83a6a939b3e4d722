"""Prints a digest of what each of many stock operators gives, and whether code was generated for them."""

import hashlib
import json
from pathlib import Path

import torch
import torch.nn.functional as F

torch.manual_seed(0)
x, y = torch.randn(2, 300, 1000).cuda()
x[7, 7], x[8, 8] = float("nan"), float("inf")
image = torch.randn(4, 8, 56, 56).cuda()
scales = torch.randn(8).cuda()
ids = torch.randint(1000, x.shape).cuda()


def gradient(function, values):
    leaf = values.detach().requires_grad_()
    result = function(leaf)
    return torch.autograd.grad(result, leaf, result.detach())[0]


def generated_code():
    mappings = [line.split() for line in Path("/proc/self/maps").read_text().splitlines()]
    return {fields[0] for fields in mappings if fields[1] == "r-xp" and len(fields) == 5}


OPERATORS = {
    "gelu": lambda: F.gelu(x),
    "gelu of halves": lambda: F.gelu(x.half()).float(),
    "product of bfloats": lambda: (x.bfloat16() * y.bfloat16()).float(),
    "bias": lambda: x + y[0],
    "channel scales": lambda: image * scales.view(-1, 1, 1),
    "transpose": lambda: x.t().contiguous(),
    "sum": y.sum,
    "variance": lambda: x.var(1),
    "softmax": lambda: x.softmax(1),
    "layer norm": lambda: gradient(lambda leaf: F.layer_norm(leaf, (1000,), y[0], y[1]), x),
    "batch norm": lambda: gradient(lambda leaf: F.batch_norm(leaf, None, None, scales, scales, True), image),
    "max pool": lambda: gradient(lambda leaf: F.max_pool2d(leaf, 3, 2), image),
    "dropout": lambda: F.dropout(x),
    "gather": lambda: x.gather(1, ids),
    "running count": lambda: ids.view(-1).cumsum(0),
    "sort": lambda: y.view(-1).sort()[1],
    "upper triangle": x.triu,
}

before = generated_code()
digests = {name: hashlib.sha256(run().cpu().numpy().tobytes()).hexdigest() for name, run in OPERATORS.items()}
print(json.dumps({"digests": digests, "generated": generated_code() != before}))
