"""What PyTorch's own CUDA code decides of a call. It holds as kernels too. Needs --gpu-memory 1G."""

import math
import unittest

import torch
import torch.nn.functional as F
from cases import collector, run_each

CASES, case = collector()
raises = unittest.TestCase().assertRaisesRegex


def ones(*shape, dtype=None):
    return torch.ones(*shape, dtype=dtype).cuda()


@case
def launch_limits():
    F.fractional_max_pool2d(ones(65535, 1, 3, 3)[:2], 2, output_size=1)
    with raises(RuntimeError, "CUDA error: invalid"):
        F.fractional_max_pool2d(ones(65536, 1, 3, 3), 2, output_size=1)


@case
def unsupported_types():
    with raises(RuntimeError, "not implemented for 'Long'"):
        F.avg_pool2d(ones(1, 1, 2, 2, dtype=torch.int64), 2)


@case
def scalars_on_the_cpu():
    limit = torch.tensor(0.5)
    assert (ones(2) * limit).tolist() == [0.5, 0.5]
    with raises(RuntimeError, "same device"):
        ones(2).clamp(max=limit)


@case
def deterministic_mode_counts_after_a_call_was_accepted():
    F.nll_loss(ones(1, 2, 3, 3), ones(1, 3, 3).long())
    torch.use_deterministic_algorithms(True)
    try:
        with raises(RuntimeError, "deterministic implementation"):
            F.nll_loss(ones(1, 2, 3, 3), ones(1, 3, 3).long())
    finally:
        torch.use_deterministic_algorithms(False)


@case
def scratch_memory_counts_at_each_call():
    values = ones(1 << 15)
    for _ in range(2):
        torch.cuda.reset_peak_memory_stats()
        result = values.sort()
        assert torch.cuda.max_memory_allocated() > torch.cuda.memory_allocated()
        del result


@case
def strides_are_cudas():
    images = ones(2, 4, 3, 3).contiguous(memory_format=torch.channels_last)
    assert F.pad(images, (1, 1, 1, 1), mode="replicate").is_contiguous()


@case
def no_generator_moves_twice():
    def draw():
        torch.manual_seed(0)
        return F.dropout(torch.rand(37, device="cuda")).tolist(), torch.cuda.get_rng_state().tolist()

    assert draw() == draw()


@case
def nothing_is_updated_twice():
    counts, on_cpu = ones(5), torch.ones(())
    counts.add_(1)
    torch._foreach_add_([counts, on_cpu], 1)
    assert (counts[0].item(), on_cpu.item()) == (3, 2)


@case
def a_grown_output_keeps_its_neighbours():
    whole = torch.arange(4.0).cuda()
    with unittest.TestCase().assertWarnsRegex(UserWarning, "resized"):
        torch.neg(ones(7), out=whole[2:])
    assert whole.tolist() == [0, 1, -1, -1]


@case
def what_cuda_accepts_is_computed():
    assert ones(2).half().clamp(-1e9, 1e9).tolist() == [1, 1]
    assert torch.pow(2.0, ones(1) * 3).item() == 8
    mean, variance, weight = ones(4) * 0, ones(4), ones(4).bfloat16()
    result = F.batch_norm(
        ones(2, 4, 3).bfloat16(), mean, variance, weight, weight, training=True, momentum=0.5
    )
    assert (result.dtype, mean.tolist()) == (torch.bfloat16, [0.5] * 4)
    assert torch.linalg.svdvals(ones(1, 1) * 2, driver="gesvd").item() == 2


@case
def the_last_half_of_an_odd_number_takes_a_gradient():
    values = ones(5, 5).half().requires_grad_()
    values.gather(0, torch.arange(5).cuda()[None]).sum().backward()
    assert values.grad.diagonal().tolist() == [1] * 5


@case
def halves_are_summed_in_float32():
    table, ids = ones(2, 4).bfloat16().requires_grad_(), ones(1024).long()
    for rows in (F.embedding(ids, table), table[ids]):
        assert torch.autograd.grad(rows.sum(), table)[0][1].tolist() == [1024] * 4
    assert F.adaptive_avg_pool3d(ones(1, 8, 8, 8).bfloat16(), 1).item() == 1
    assert F.nll_loss(ones(1024, 2).half() * -100, ids).item() == 100


@case
def statistics_of_halves_are_float32():
    values, parameter = ones(3, 2).half().requires_grad_(), ones(2).half()
    statistics = parameter.clone(), parameter.clone()
    result, mean, _ = torch._native_batch_norm_legit(
        values, parameter, parameter, *statistics, True, 0.1, 1e-5
    )
    result.sum().backward()
    assert mean.dtype is torch.float32


@case
def casts_saturate():
    values = torch.tensor([math.nan, math.inf, -math.inf, 300.0]).cuda()
    assert values.int().tolist() == [0, 2**31 - 1, -(2**31), 300]
    assert values.long().tolist() == [-(2**63), 2**63 - 1, -(2**63), 300]
    assert values.byte().tolist() == [0, 255, 0, 44]
    assert values.short().tolist() == [0, -1, 0, 300]


@case
def half_transforms_need_a_power_of_two():
    assert torch.fft.rfft(ones(8).half()).dtype is torch.complex32
    with raises(RuntimeError, "powers of two"):
        torch.fft.rfft(ones(6).half())


@case
def an_rnn_in_eval_mode_has_no_backward_pass():
    lstm = torch.nn.LSTM(2, 2).cuda().eval()
    output = lstm(ones(3, 1, 2))[0]
    torch.autograd.grad(output.sum(), output)
    with raises(RuntimeError, "only be called in training mode"):
        output.sum().backward()
    with torch.backends.cudnn.flags(enabled=False):
        lstm(ones(3, 1, 2))[0].sum().backward()


run_each(CASES)
