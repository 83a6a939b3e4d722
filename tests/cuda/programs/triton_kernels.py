import triton
import triton.language as tl


@triton.jit
def double_values(x, out, count, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    values = tl.load(x + at, mask=at < 100)
    tl.store(out + at, 2 * values, mask=at < count)  # store


@triton.autotune([triton.Config({}, num_warps=warps) for warps in (1, 4)], key=[])
@triton.jit
def multiply(a, b, out, size: tl.constexpr):
    at = tl.arange(0, size)[:, None] * size + tl.arange(0, size)[None, :]
    tl.store(out + at, tl.dot(tl.load(a + at), tl.load(b + at)))


@triton.jit
def shift_down(x, meets: tl.constexpr):
    at = tl.arange(0, 512)
    values = tl.load(x + at + 128)  # first side
    if meets:
        tl.debug_barrier()
    tl.store(x + at, values)  # second side
