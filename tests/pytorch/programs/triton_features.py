"""Triton kernels that become other instructions on each architecture. `shift` races unless `fixed`."""

import sys

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def normalize(rows, BLOCK: tl.constexpr):
    at = rows + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    row = tl.load(at)
    tl.store(at, (row - tl.max(row)) / tl.sum(row * row))


@triton.jit
def two_products(a, b, out, depth, SIDE: tl.constexpr):
    first = tl.zeros((SIDE, SIDE), tl.float32)
    for start in range(0, depth, SIDE):
        first = tl.dot(a.load([0, start]), b.load([0, start]).T, first)
    last = b.load([0, 0])
    results = tl.make_tensor_descriptor(out, [SIDE - 4, SIDE], [SIDE, 1], [SIDE, SIDE])
    results.store([0, 0], tl.dot(first.to(last.dtype), last))


@triton.autotune([triton.Config({"BLOCK": size}) for size in (128, 256)], key=[])
@triton.jit
def clear(data, BLOCK: tl.constexpr):
    tl.store(data + tl.arange(0, BLOCK), 0)


@triton.jit
def shift(data, BLOCK: tl.constexpr, WAITS: tl.constexpr):
    at = data + tl.arange(0, BLOCK)
    values = tl.load(at + 128)
    if WAITS:
        tl.debug_barrier()
    tl.store(at, values)


torch.manual_seed(0)
if "shift" in sys.argv:
    shift[(1,)](torch.ones(640, device="cuda"), 512, "fixed" in sys.argv)
elif "tuned" in sys.argv:
    clear[(1,)](torch.ones(128, device="cuda"))
else:
    rows = torch.randn(8, 128)
    normalized = rows.cuda()
    normalize[(8,)](normalized, 128)
    torch.testing.assert_close(normalized.cpu(), (rows - rows.amax(1, True)) / rows.square().sum(1, True))

    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
    for side in (64, 128):
        a, b = torch.randint(-2, 3, (2, side, 2 * side)).half()
        out = torch.empty(side - 4, side, device="cuda")
        maps = [TensorDescriptor.from_tensor(each.cuda(), [side, side]) for each in (a, b)]
        two_products[(1,)](*maps, out, 2 * side, side, num_stages=2)
        assert torch.equal(out.cpu(), (a.float() @ b.float().T @ b[:, :side].float())[:-4])
torch.cuda.synchronize()
