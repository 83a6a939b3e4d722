"""Each case makes a NaN at the line that its name marks, and a later operator refuses it."""

import torch
import torch.nn.functional as F
from cases import collector, run_each

CASES, case = collector()


def ones(*shape):
    return torch.ones(*shape, device="cuda")


@case
def after_a_harmless_one():
    harmless = torch.zeros(2).cuda() / 0
    spread = (harmless.nan_to_num() - 1).sqrt()  # after_a_harmless_one
    F.binary_cross_entropy((spread * 2).add_(1).sigmoid()[:1], ones(1))


@case
def through_copies_and_products():
    values = (torch.randn(40, 50).cuda() - 9).log()  # through_copies_and_products
    moved = torch.cat([ones(1, 50), values.clone()]).t().contiguous()
    F.binary_cross_entropy((moved @ ones(41, 3)).double().sigmoid(), ones(50, 3).double())


@case
def in_half_precision():
    overflowed = (torch.rand(300).cuda() + 300).half().square()  # in_half_precision
    difference = overflowed - overflowed
    F.binary_cross_entropy(difference.flip(0).float().sigmoid(), ones(300))


@case
def from_a_constant_in_the_kernel():
    powers = (-ones(5)).pow(0.3)  # from_a_constant_in_the_kernel
    F.binary_cross_entropy(powers.sigmoid(), ones(5))


@case
def in_the_data():
    batch = torch.tensor([0.5, float("nan")]).cuda()  # in_the_data
    F.binary_cross_entropy(batch.sigmoid(), ones(2))


@case
def beside_bits_that_look_like_one():
    # As halves, the low bits of these are NaNs. So are negative integers as singles.
    values = (torch.arange(1 << 16, dtype=torch.int32) + 0x3F000000).view(torch.float32).cuda()
    ids = torch.tensor([-1, -2]).cuda()
    roots = torch.sqrt(-values[ids])  # beside_bits_that_look_like_one
    F.binary_cross_entropy(roots, ones(2))


@case
def in_the_backward_pass():
    weight = torch.zeros(3, device="cuda", requires_grad=True)
    loss = (weight.sqrt() * 0).sum()  # in_the_backward_pass
    loss.backward()
    F.binary_cross_entropy((weight.detach() - weight.grad).sigmoid(), ones(3))


def large(last):
    """Another thread than the first computes its last element."""
    values = ones(1 << 20)
    values[-1] = last
    return values


@case
def at_the_end_of_a_large_result():
    quotients = large(0) / large(0)  # at_the_end_of_a_large_result
    F.binary_cross_entropy(quotients[-4:].sigmoid(), ones(4))


@case
def in_place_in_a_large_tensor():
    values = large(1e30)
    values.mul_(1e30)  # in_place_in_a_large_tensor
    F.binary_cross_entropy(values.sub_(values.clone())[-4:].sigmoid(), ones(4))


@case
def in_a_product_of_small_factors():
    column = large(1e30)[-512:, None].clone()
    products = column @ column.t()  # in_a_product_of_small_factors
    F.binary_cross_entropy((products - products)[-1, -4:].sigmoid(), ones(4))


run_each(CASES)
